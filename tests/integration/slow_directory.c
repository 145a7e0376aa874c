/* Preloaded into the daemon: a user directory that hangs on one uid, and on names that start with
 * "slow", for as long as the file $SLOW_FILE exists. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void hang(void)
{
    const char *file = getenv("SLOW_FILE");
    while (file && access(file, F_OK) == 0)
        usleep(20000);
}

int getpwuid_r(uid_t uid, struct passwd *entry, char *buffer, size_t size, struct passwd **found)
{
    const char *slow = getenv("SLOW_UID");
    if (slow && uid == strtoul(slow, NULL, 10))
        hang();
    __typeof__(getpwuid_r) *real = dlsym(RTLD_NEXT, "getpwuid_r");
    return real(uid, entry, buffer, size, found);
}

int getpwnam_r(const char *name, struct passwd *entry, char *buffer, size_t size,
               struct passwd **found)
{
    if (strncmp(name, "slow", 4) == 0)
        hang();
    __typeof__(getpwnam_r) *real = dlsym(RTLD_NEXT, "getpwnam_r");
    return real(name, entry, buffer, size, found);
}
