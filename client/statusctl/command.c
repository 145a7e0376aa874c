/* What the commands share: the client, deadlines and ways to fail. */
#include "client/statusctl/command.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/statusctl/output.h"

static void complain_with(const char *format, va_list arguments)
{
    char line[2048];
    vsnprintf(line, sizeof line, format, arguments);
    fflush(stdout);
    fputs("statusctl: ", stderr);
    put_text(stderr, line, SIZE_MAX);
    fputc('\n', stderr);
}

void complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain_with(format, arguments);
    va_end(arguments);
}

void finish(int exit_code)
{
    if (fflush(stdout) != 0 || ferror(stdout)) {
        complain("cannot write the output: %m");
        exit_code = EXIT_CANNOT_TELL;
    }
    _exit(exit_code);
}

void die(int exit_code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain_with(format, arguments);
    va_end(arguments);
    finish(exit_code);
}

void die_of(const struct slurmstatus_error *error)
{
    int exit_code = EXIT_CANNOT_TELL;
    if (error->code == SLURMSTATUS_INVALID || error->code == SLURMSTATUS_NOT_SERVED)
        exit_code = EXIT_USAGE;
    else if (error->code == SLURMSTATUS_NOT_FOUND)
        exit_code = EXIT_NO_SUCH_JOB;
    else if (error->code == SLURMSTATUS_TIMEOUT && common.timeout_ms)
        exit_code = EXIT_TIMEOUT;
    die(exit_code, "%s", error->message);
}

void *must(void *pointer)
{
    if (!pointer)
        die(EXIT_CANNOT_TELL, "out of memory");
    return pointer;
}

void strings_add(struct strings *list, char *item)
{
    /* The capacity is the next power of two. */
    if ((list->count & (list->count - 1)) == 0)
        list->items = must(reallocarray(list->items, list->count * 2 + 1, sizeof *list->items));
    list->items[list->count++] = item;
}

int64_t command_deadline(int64_t default_ms)
{
    static int64_t timeout_at;
    if (!common.timeout_ms)
        return default_ms ? ss_now() + default_ms : SS_NEVER;
    if (!timeout_at)
        timeout_at = ss_now() + common.timeout_ms;
    return timeout_at;
}

struct slurmstatus *command_client(void)
{
    static struct slurmstatus *client;
    struct slurmstatus_options options = {.address = common.address, .cluster = common.cluster};
    struct slurmstatus_error error;
    if (!client && !(client = slurmstatus_open(&options, &error)))
        die_of(&error);
    return client;
}

void *command_call(const char *cluster, const char *method, const void *request,
                   const ProtobufCMessageDescriptor *reply)
{
    struct slurmstatus_error error;
    int64_t deadline = command_deadline(SS_DEFAULT_TIMEOUT_MS);
    struct ss_route *route = ss_route(command_client(), cluster, deadline, &error);
    void *message = route ? ss_call(route, method, request, reply, deadline, &error) : NULL;
    if (!message)
        die_of(&error);
    return message;
}

static double unit_ms(const char *unit, size_t length)
{
    static const struct {
        const char *names;
        double ms;
    } units[] = {
        {" ms ", 1},
        {" s sec second seconds ", 1e3},
        {" m min minute minutes ", 60e3},
        {" h hour hours ", 3600e3},
        {" d day days ", 86400e3},
        {" w week weeks ", 7 * 86400e3},
    };
    char word[16];
    snprintf(word, sizeof word, " %.*s ", (int)length, unit);
    for (size_t i = 0; i < sizeof units / sizeof *units; i++)
        if (strstr(units[i].names, word))
            return units[i].ms;
    return 0;
}

bool parse_duration(const char *text, int64_t *ms)
{
    double sum = 0;
    const char *at = text;
    do {
        char *end;
        bool is_first = at == text;
        double number = strtod(at, &end);
        if (end == at || (size_t)(end - at) != strspn(at, "0123456789."))
            return false;
        size_t length = strspn(end, "abcdefghijklmnopqrstuvwxyz");
        double unit = !length && is_first ? 1e3 : unit_ms(end, length);
        if (unit == 0)
            return false;
        sum += number * unit;
        at = end + length;
    } while (*at);
    if (sum > 1e15)
        return false;
    *ms = sum > 0 && sum < 1 ? 1 : (int64_t)sum;
    return true;
}
