#include "server/process.h"

#include "server/account.h"
#include "server/address.h"
#include "server/log.h"
#include "server/module.h"
#include "server/paths.h"
#include "server/source/supervisor.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define LISTENERS 3     /* the unix socket, the gRPC port and the HTTP port */
#define OTHER_FILES 256 /* for all but admitted connections */

static struct {
    const char *socket, *state_dir, *listen, *upstream, *user, *mode;
    usec_t ttl;
    int64_t budget;
} given = {.ttl = SECOND, .budget = 5};

static const struct setting settings[] = {
    {"socket", SETTING_TEXT, &given.socket, "PATH", "Unix socket (default: " SITE_SOCKET ")"},
    {"state-dir", SETTING_TEXT, &given.state_dir, "DIR",
     "Folder for keys and the journal (default: " SITE_STATE_DIR ")"},
    {"listen", SETTING_TEXT, &given.listen, "HOST:PORT", "Also serve gRPC over TLS here"},
    {"upstream", SETTING_TEXT, &given.upstream, "ADDRESS",
     "Be a relay: mirror the proxy at HOST:PORT or unix:PATH instead of calling Slurm"},
    {"mode", SETTING_TEXT, &given.mode, "site|personal",
     "Serve everyone, or only yourself (default: site for root, SlurmUser and operators)"},
    {"user", SETTING_TEXT, &given.user, "NAME",
     "Account to run as when started by root (default: " SITE_ACCOUNT ", else an unused uid)"},
    {"ttl", SETTING_DURATION, &given.ttl, "DURATION", "How old a state may be (default: 1s)",
     100 * MSEC, 3600 * SECOND},
    {"budget", SETTING_COUNT, &given.budget, "PERCENT",
     "Share of one slurmctld core that the proxy may use (default: 5)", 1, 100},
    {0},
};

static const struct module process_module = {.name = "process", .settings = settings};
REGISTER_MODULE(process_module)

static bool choose_mode(struct service *service, GError **error)
{
    bool site = g_strcmp0(given.mode, "site") == 0;
    bool personal = g_strcmp0(given.mode, "personal") == 0;
    if (given.mode && !site && !personal)
        return fail(error, "--mode: '%s' is neither site nor personal", given.mode);
    if (given.upstream && personal)
        return fail(error, "a relay serves everyone: drop --mode personal or --upstream");
    service->mode = given.upstream ? MODE_RELAY : personal ? MODE_PERSONAL : MODE_SITE;
    if (service->mode != MODE_SITE || geteuid() == 0)
        return true;
    enum standing standing = supervisor_standing();
    if (site && standing == STANDING_ORDINARY)
        return fail(error, "--mode site needs root, SlurmUser or a Slurm operator, because Slurm "
                           "may hide jobs from anyone else");
    if (!site && standing != STANDING_PRIVILEGED)
        service->mode = MODE_PERSONAL;
    if (!site && standing == STANDING_UNKNOWN)
        log_warning("Slurm did not say whether this account is an operator, so only its own jobs "
                    "are served; an operator can give --mode site");
    return true;
}

static bool choose_account(struct service *service, GError **error)
{
    service->uid = geteuid();
    service->gid = getegid();
    return service->uid != 0 || service->mode == MODE_PERSONAL ||
           account_choose(service, given.user, error);
}

static const char *keep(char *text)
{
    const char *kept = g_intern_string(text);
    g_free(text);
    return kept;
}

bool process_configure(struct service *service, GError **error)
{
    g_autofree char *host =
        given.listen ? address_split(given.listen, &service->listen_port) : NULL;
    if (given.listen && !host)
        return fail(error, "--listen: '%s' is not HOST:PORT, such as 0.0.0.0:7443", given.listen);
    if (!choose_mode(service, error) || !choose_account(service, error))
        return false;
    service->socket_path = SITE_SOCKET;
    service->state_dir = SITE_STATE_DIR;
    if (service->mode == MODE_PERSONAL) {
        const char *runtime = g_getenv("XDG_RUNTIME_DIR");
        service->socket_path =
            keep(runtime && *runtime
                     ? g_strdup_printf("%s/slurm-status/" SOCKET_NAME, runtime)
                     : g_strdup_printf("/tmp/slurm-status-%u/" SOCKET_NAME, service->uid));
        /* Not the home folder, which is often on NFS and shared between login nodes. */
        service->state_dir = keep(g_path_get_dirname(service->socket_path));
    }
    if (given.socket)
        service->socket_path = keep(g_canonicalize_filename(given.socket, NULL));
    if (given.state_dir)
        service->state_dir = keep(g_canonicalize_filename(given.state_dir, NULL));
    service->listen = given.listen;
    service->upstream = given.upstream;
    service->ttl = given.ttl;
    service->budget = (double)given.budget / 100;
    return true;
}

/* Returns a descriptor of the folder, or -1. */
static int open_folder(const struct service *service, const char *path, const char *flag,
                       GError **error)
{
    int fd = -1;
    struct stat found;
    if (g_mkdir_with_parents(path, service->mode == MODE_PERSONAL ? 0700 : 0755) != 0 ||
        (fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 || fstat(fd, &found) != 0) {
        fail(error, "cannot use the folder %s: %s; choose another with %s", path, g_strerror(errno),
             flag);
    } else if (service->mode == MODE_PERSONAL && found.st_uid != service->uid &&
               found.st_uid != 0) {
        fail(error, "the folder %s belongs to another user; choose one of yours with %s", path,
             flag);
    } else {
        return fd;
    }
    if (fd >= 0)
        close(fd);
    return -1;
}

/* Under root. The former owner's journal goes along, as when the account is made later. */
static bool give_folder(const struct service *service, int fd, const char *path, GError **error)
{
    struct stat folder, file;
    if (geteuid() != 0 || fstat(fd, &folder) != 0 || folder.st_uid == service->uid)
        return true;
    DIR *entries = opendir(path);
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (g_str_has_prefix(entry->d_name, JOURNAL_NAME) &&
            fstatat(fd, entry->d_name, &file, AT_SYMLINK_NOFOLLOW) == 0 &&
            file.st_uid == folder.st_uid && file.st_nlink == 1 &&
            fchownat(fd, entry->d_name, service->uid, service->gid, AT_SYMLINK_NOFOLLOW) != 0)
            log_warning("cannot give %s to the service's account: %s", entry->d_name,
                        g_strerror(errno));
    if (entries)
        closedir(entries);
    return fchown(fd, service->uid, service->gid) == 0 ||
           fail(error, "cannot give %s to the service's account: %s", path, g_strerror(errno));
}

bool process_make_folders(struct service *service, GError **error)
{
    g_autofree char *socket_dir = g_path_get_dirname(service->socket_path);
    umask(022);
    int fd = open_folder(service, socket_dir, "--socket", error);
    if (fd < 0)
        return false;
    /* Clients trust the site's socket if its server owns the folder. */
    bool ready = !g_str_equal(service->socket_path, SITE_SOCKET) ||
                 give_folder(service, fd, socket_dir, error);
    close(fd);
    if (!ready)
        return false;
    /* This one stays open, to hold the lock. */
    fd = open_folder(service, service->state_dir, "--state-dir", error);
    struct stat found;
    if (fd < 0 || fstat(fd, &found) != 0)
        return false;
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail(error, "another slurm-statusd is using %s; stop it or give --state-dir",
                    service->state_dir);
    if (found.st_mode & S_ISVTX)
        return fail(error, "%s is shared by all users; give --state-dir a folder of its own",
                    service->state_dir);
    return give_folder(service, fd, service->state_dir, error);
}

static bool fill_address(struct sockaddr_un *address, const char *path)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    return g_strlcpy(address->sun_path, path, sizeof address->sun_path) < sizeof address->sun_path;
}

static bool is_abandoned(const struct sockaddr_un *address, int type)
{
    struct stat found;
    int probe = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (probe < 0)
        return false;
    bool refused = connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 &&
                   errno == ECONNREFUSED;
    close(probe);
    return refused && lstat(address->sun_path, &found) == 0 && S_ISSOCK(found.st_mode);
}

int process_bind(const char *path, int type, GError **error)
{
    struct sockaddr_un address;
    if (!fill_address(&address, path)) {
        fail(error, "the socket path %s is too long; give a shorter --socket", path);
        return -1;
    }
    if (is_abandoned(&address, type))
        unlink(path);
    int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    mode_t mask = umask(0111);
    bool bound = fd >= 0 && bind(fd, (const struct sockaddr *)&address, sizeof address) == 0;
    umask(mask);
    if (bound)
        return fd;
    fail(error, "cannot listen on %s: %s; stop whatever uses it or give another --socket", path,
         g_strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

bool process_drop_privileges(const struct service *service, GError **error)
{
    if (geteuid() != 0 || service->uid == 0)
        return true;
    if (!account_become(service, error))
        return false;
    if (access(service->state_dir, W_OK | X_OK) != 0)
        return fail(error, "the service's account cannot reach %s: %s; give another --state-dir",
                    service->state_dir, g_strerror(errno));
    return true;
}

int64_t process_fit_connections(const char *setting, int64_t wanted)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return wanted;
    int64_t share = MAX(((int64_t)MIN(files.rlim_cur, INT_MAX) - OTHER_FILES) / LISTENERS, 1);
    if (share < wanted)
        log_info("%s is lowered to %" PRId64 " to fit the limit on open files (ulimit -Hn)",
                 setting, share);
    return MIN(share, wanted);
}

void process_notify(const char *state)
{
    const char *path = g_getenv("NOTIFY_SOCKET");
    struct sockaddr_un address;
    if (!path || !fill_address(&address, path))
        return;
    if (*path == '@')
        address.sun_path[0] = '\0';
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    sendto(fd, state, strlen(state), 0, (const struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path)));
    close(fd);
}
