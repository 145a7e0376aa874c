/* The settings of the access module. They do not change once read. */
#ifndef SLURM_STATUS_ACCESS_SETTINGS_H
#define SLURM_STATUS_ACCESS_SETTINGS_H

#include "server/module.h"

/* What callers hold, each limited overall and per user. */
enum resource {
    STREAMS,
    CALLS,
    REQUEST_BYTES,
    RESOURCES,
};

struct access_settings {
    char *tls_cert, *tls_key, *tls_client_ca;
    char **tls_names;
    usec_t tls_lifetime;
    char *issue_cert, *cert_out;
    usec_t cert_lifetime;
    char **relays, **portals, **operator_portals;
    char *token_key;
    usec_t token_lifetime;
    char *munge_socket;
    usec_t rights_interval;
    bool public_accounting, accounting_coordinators;
    int64_t overall[RESOURCES], per_user[RESOURCES];
};

extern struct access_settings access_settings;
extern const struct setting access_setting_table[];

#endif
