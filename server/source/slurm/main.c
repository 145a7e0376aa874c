#include "server/source/slurm/roles.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    const char *role = argc == 2 ? argv[1] : "";
    signal(SIGPIPE, SIG_IGN);
    /* Signals for the whole process group are the daemon's to act on. It then closes our socket. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    if (strcmp(role, "supervise") == 0)
        return supervise(argv[0]);
    if (strcmp(role, "slurmctld") == 0 || strcmp(role, "slurmdbd") == 0)
        return work();
    if (strcmp(role, "standing") == 0)
        return report_standing();
    fputs("slurm-statusd-worker is started by slurm-statusd\n", stderr);
    return 2;
}
