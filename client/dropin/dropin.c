/* The life of a drop-in's process: how it ends, or becomes the real program. */
#include "client/dropin/dropin.h"

#include "client/dropin/output.h"

#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* As env(1) uses them. */
#define EXIT_OWN_FAULT 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/* Lists the files already run for this call, so that a second copy of a drop-in, or a wrapper
 * script that leads back to one, cannot start a loop. */
#define TRIED_VARIABLE "SLURM_STATUS_TRIED"

static const char *program;
static char **arguments;
static bool explain, strict;
static const char *warnings = "";

/* As the caller left them: the RPC library may change both. */
static sigset_t signal_mask;
static struct sigaction on_broken_pipe;

static _Noreturn void out_of_memory(void)
{
    fprintf(stderr, "%s: out of memory\n", program);
    _exit(EXIT_FAILURE);
}

void *dropin_alloc(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);

    if (!memory)
        out_of_memory();
    return memory;
}

void *dropin_resize(void *array, size_t count, size_t size)
{
    void *memory = reallocarray(array, count ? count : 1, size);

    if (!memory)
        out_of_memory();
    return memory;
}

char *dropin_format(const char *format, ...)
{
    va_list values;
    char *text;

    va_start(values, format);
    int length = vasprintf(&text, format, values);
    va_end(values);
    if (length < 0)
        out_of_memory();
    return text;
}

void dropin_begin(const char *name, int argc, char **argv)
{
    const char *mode = getenv("SLURM_STATUS_DROPIN");

    program = name;
    arguments = dropin_alloc((size_t)argc + 2, sizeof *arguments);
    memcpy(arguments, argv, (size_t)argc * sizeof *arguments);
    arguments[0] = (char *)name;
    opterr = 0;
    pthread_sigmask(SIG_SETMASK, NULL, &signal_mask);
    sigaction(SIGPIPE, NULL, &on_broken_pipe);
    if (!mode || !*mode)
        return;
    explain = strcmp(mode, "explain") == 0;
    strict = strcmp(mode, "strict") == 0;
    if (!explain && !strict) {
        fprintf(stderr, "%s: SLURM_STATUS_DROPIN must be `explain` or `strict`\n", program);
        _exit(EXIT_OWN_FAULT);
    }
}

static void restore_signals(void)
{
    sigaction(SIGPIPE, &on_broken_pipe, NULL);
    pthread_sigmask(SIG_SETMASK, &signal_mask, NULL);
}

/* Notes an executable file as tried. False if it was already, or is no such file. */
static bool try_once(const char *path)
{
    const char *tried = getenv(TRIED_VARIABLE);
    struct stat file;

    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || access(path, X_OK) != 0)
        return false;
    char *identity = dropin_format("[%jx:%jx]", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    if (tried && strstr(tried, identity))
        return false;
    if (setenv(TRIED_VARIABLE, dropin_format("%s%s", tried ? tried : "", identity), 1) != 0)
        out_of_memory();
    return true;
}

static const char *find_real_program(void)
{
    const char *chosen = getenv("SLURM_STATUS_SLURM_BIN");
    const char *path = getenv("PATH");
    char *folders = chosen && *chosen
                        ? dropin_format("%s", chosen)
                        : dropin_format("%s:/usr/local/bin:/usr/bin", path ? path : "");

    try_once("/proc/self/exe");
    for (const char *folder; (folder = strsep(&folders, ":"));) {
        char *candidate = dropin_format("%s/%s", folder, program);

        if (*folder && try_once(candidate))
            return candidate;
    }
    return NULL;
}

void dropin_pass_on(const char *why, ...)
{
    char reason[1024];
    va_list values;

    va_start(values, why);
    vsnprintf(reason, sizeof reason, why, values);
    va_end(values);
    if (strict) {
        fprintf(stderr, "slurm-status: %s: not served: %s\n", program, reason);
        _exit(EXIT_OWN_FAULT);
    }
    const char *real = find_real_program();
    if (!real) {
        fprintf(stderr,
                "slurm-status: %s: not served: %s\n"
                "slurm-status: Slurm's own %s was not found; name its folder in "
                "SLURM_STATUS_SLURM_BIN\n",
                program, reason, program);
        _exit(EXIT_NOT_FOUND);
    }
    if (explain)
        fprintf(stderr, "slurm-status: %s: passed on to %s: %s\n", program, real, reason);
    restore_signals();
    execv(real, arguments);
    fprintf(stderr, "slurm-status: cannot run %s: %s\n", real, strerror(errno));
    _exit(EXIT_CANNOT_RUN);
}

static bool is_listed(const char *const *names, const char *name, size_t length)
{
    for (; *names; names++) {
        if (strlen(*names) == length && strncmp(*names, name, length) == 0)
            return true;
    }
    return false;
}

void dropin_check_environment(const char *prefix, const char *const *known)
{
    for (char **entry = environ; *entry; entry++) {
        size_t length = strcspn(*entry, "=");

        if (strncmp(*entry, prefix, strlen(prefix)) == 0 && !is_listed(known, *entry, length))
            dropin_pass_on("%.*s is set", (int)length, *entry);
    }
    if (getenv("SLURM_DEBUG_FLAGS"))
        dropin_pass_on("SLURM_DEBUG_FLAGS is set");
}

void dropin_warn(const char *text)
{
    warnings = dropin_format("%s%s", warnings, text);
}

static _Noreturn void end_served(int status)
{
    if (explain)
        fprintf(stderr, "slurm-status: %s: served\n", program);
    _exit(status);
}

void dropin_exit(int status)
{
    restore_signals();
    fputs(warnings, stderr);
    if (!out_flush()) {
        fprintf(stderr, "%s: write error: %s\n", program, strerror(errno));
        status = EXIT_FAILURE;
    }
    end_served(status);
}

void dropin_fail(const char *format, ...)
{
    va_list values;

    fputs(warnings, stderr);
    va_start(values, format);
    vfprintf(stderr, format, values);
    va_end(values);
    end_served(EXIT_FAILURE);
}
