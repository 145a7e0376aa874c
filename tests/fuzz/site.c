/* The clients' site file, and the lines of slurm.conf that they read. */
#include "client/lib/site.h"
#include "client/lib/rpc.h"
#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("site", MFD_CLOEXEC);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    ssize_t written = write(fd, data, size);
    assert(written == (ssize_t)size);
    setenv("SLURM_STATUS_CONFIG", path, 1);

    struct slurmstatus_error error = {0};
    struct ss_site *site = ss_site_read(&error);
    assert(site || *error.message);
    ss_site_free(site);

    /* An Include line would have it open whatever file the input names. */
    g_autofree char *text = g_ascii_strdown((const char *)data, size);
    char value[16];
    if (!memchr(data, 0, size) && !strstr(text, "include") &&
        ss_slurm_conf_value(path, "ClusterName", value, sizeof value))
        assert(strlen(value) < sizeof value);
    close(fd);
    return 0;
}
