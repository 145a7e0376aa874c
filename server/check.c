#include "server/check.h"

#include "server/account.h"
#include "server/module.h"
#include "server/paths.h"

#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static bool wanted;
static bool broken;

void check_report(enum finding finding, const char *subject, const char *format, ...)
{
    static const char *const verdicts[] = {"ok", "warning", "FAILED"};
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    for (char *at = text; *at; at++)
        if (g_ascii_iscntrl(*at))
            *at = ' ';
    printf("%-8s %-13s %s\n", verdicts[finding], subject, text);
    fflush(stdout);
    broken |= finding == BROKEN;
}

bool check_account_may(const struct service *service, const char *path, int mode)
{
    if (geteuid() == service->uid)
        return access(path, mode) == 0;
    pid_t child = fork();
    if (child == 0)
        _exit(!account_become(service, NULL) || access(path, mode));
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static void check_privileges(const struct service *service)
{
    const struct passwd *account = getpwuid(service->uid);
    g_autofree char *name =
        account ? g_strdup(account->pw_name) : g_strdup_printf("uid %u", service->uid);
    if (service->mode == MODE_PERSONAL)
        check_report(FINE, "privileges",
                     "a personal proxy for %s; to serve everyone, start it as root, SlurmUser or "
                     "an operator",
                     name);
    else if (service->uid == 0 || g_str_equal(name, "nobody"))
        check_report(DOUBTFUL, "privileges",
                     "clients are served as %s, which is not this service's alone; run "
                     "`useradd --system " SITE_ACCOUNT "` and give no other --user",
                     name);
    else
        check_report(FINE, "privileges", "clients are served as %s%s", name,
                     account ? "" : ", which no account has");
}

/* The folder itself, or the one in which it would be made. */
static char *nearest_existing(const char *path)
{
    char *at = g_strdup(path);
    while (access(at, F_OK) != 0 && strlen(at) > 1) {
        g_autofree char *below = at;
        at = g_path_get_dirname(below);
    }
    return at;
}

static bool check_folder(const char *subject, const char *path, const char *flag)
{
    g_autofree char *found = nearest_existing(path);
    if (!g_file_test(found, G_FILE_TEST_IS_DIR))
        check_report(BROKEN, subject, "%s is not a folder; give another %s", found, flag);
    else if (access(found, W_OK | X_OK) != 0)
        check_report(BROKEN, subject, "cannot write in %s; mend its owner or give another %s",
                     found, flag);
    else
        return true;
    return false;
}

static void check_state_dir(const struct service *service)
{
    const char *path = service->state_dir;
    if (!check_folder("state folder", path, "--state-dir"))
        return;
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *above = nearest_existing(parent);
    struct stat found;
    if (stat(path, &found) == 0 && found.st_mode & (S_IWOTH | S_ISVTX))
        check_report(found.st_mode & S_ISVTX ? BROKEN : DOUBTFUL, "state folder",
                     "any user can replace the keys in %s; give --state-dir a folder of its own, "
                     "with mode 0755",
                     path);
    else if (!check_account_may(service, above, X_OK))
        check_report(BROKEN, "state folder",
                     "the service's account cannot enter %s; give another --state-dir", above);
    else
        check_report(FINE, "state folder", "%s", path);
}

static void check_socket(const struct service *service)
{
    g_autofree char *folder = g_path_get_dirname(service->socket_path);
    size_t room = sizeof((struct sockaddr_un){0}).sun_path - sizeof HOOK_SUFFIX;
    if (strlen(service->socket_path) > room)
        check_report(BROKEN, "socket", "%s is longer than %zu bytes; give a shorter --socket",
                     service->socket_path, room);
    else if (check_folder("socket", folder, "--socket"))
        check_report(FINE, "socket", "%s", service->socket_path);
}

static int run_checks(struct service *service)
{
    if (!wanted)
        return -1;
    /* A fault in a setting has ended the program by now. */
    check_report(FINE, "config", "every setting is understood");
    check_privileges(service);
    check_state_dir(service);
    check_socket(service);
    check_certificates(service);
    check_munge(service);
    if (service->mode == MODE_RELAY)
        check_upstream(service);
    else
        check_slurm(service);
    return broken ? EXIT_FAILURE : EXIT_SUCCESS;
}

static const struct setting settings[] = {
    {"check", SETTING_SWITCH, &wanted, NULL,
     "Test the config, privileges, certificates, MUNGE and Slurm, and exit"},
    {0},
};

/* Last, so that every module that needs TLS has said so. */
static const struct module check_module = {
    .name = "check", .rank = RANK_TRANSPORT + 1, .settings = settings, .command = run_checks};
REGISTER_MODULE(check_module)
