/* The parts of `slurm-statusd --check`, which tests a set-up and changes nothing. */
#ifndef SLURM_STATUS_CHECK_H
#define SLURM_STATUS_CHECK_H

#include "server/service.h"

enum finding {
    FINE,
    DOUBTFUL, /* the daemon runs, but probably not as intended */
    BROKEN,
};

/* Prints one line. Unless all is fine, the text says how to mend it. */
void check_report(enum finding finding, const char *subject, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Whether access(2) would succeed for the account that the daemon runs as. */
bool check_account_may(const struct service *service, const char *path, int mode);

void check_certificates(const struct service *service);
void check_munge(const struct service *service);
void check_slurm(struct service *service);
void check_upstream(struct service *service);

#endif
