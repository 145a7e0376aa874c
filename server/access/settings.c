#include "server/access/settings.h"

#define HOUR (3600 * SECOND)
#define DAY (24 * HOUR)

struct access_settings access_settings = {
    .tls_lifetime = 90 * DAY,
    .cert_lifetime = 365 * DAY,
    .token_lifetime = DAY,
    .rights_interval = 60 * SECOND,
    .overall = {[STREAMS] = 50000, [CALLS] = 50000, [REQUEST_BYTES] = 256 << 20},
    .per_user = {[STREAMS] = 4096, [CALLS] = 4096, [REQUEST_BYTES] = 32 << 20},
};

#define AT(member) (&access_settings.member)
#define LIMIT(name, member, help)                                                                  \
    {                                                                                              \
        name, SETTING_COUNT, AT(member), "N", help, 1, INT64_C(1) << 40                            \
    }

const struct setting access_setting_table[] = {
    {"tls-cert", SETTING_TEXT, AT(tls_cert), "FILE",
     "The server's certificate chain (default: a generated one)"},
    {"tls-key", SETTING_TEXT, AT(tls_key), "FILE", "The key of --tls-cert"},
    {"tls-client-ca", SETTING_TEXT, AT(tls_client_ca), "FILE",
     "The CA whose certificates name users (default: the generated one)"},
    {"tls-name", SETTING_LIST, AT(tls_names), "NAMES",
     "More host names and addresses for the generated certificate"},
    {"tls-lifetime", SETTING_DURATION, AT(tls_lifetime), "DURATION",
     "How long each generated server certificate is valid (default: 90d)", 6 * SECOND, 365 * DAY},
    {"issue-cert", SETTING_TEXT, AT(issue_cert), "NAME",
     "Make a client certificate for a user, relay or portal, and exit"},
    {"cert-out", SETTING_TEXT, AT(cert_out), "PREFIX",
     "Where --issue-cert writes: PREFIX.pem and PREFIX.key"},
    {"cert-lifetime", SETTING_DURATION, AT(cert_lifetime), "DURATION",
     "How long the certificate from --issue-cert is valid (default: 365d)", SECOND, 3650 * DAY},
    {"relays", SETTING_LIST, AT(relays), "NAMES", "Certificates that may mirror everyone's jobs"},
    {"portals", SETTING_LIST, AT(portals), "NAMES",
     "Certificates that may act for any user, without operators' rights"},
    {"operator-portals", SETTING_LIST, AT(operator_portals), "NAMES",
     "Certificates that may act for any user, with operators' rights"},
    {"token-key", SETTING_TEXT, AT(token_key), "FILE",
     "The Ed25519 key that signs tokens (default: a generated one)"},
    {"token-lifetime", SETTING_DURATION, AT(token_lifetime), "DURATION",
     "The longest that a token may be valid (default: 24h)", SECOND, 365 * DAY},
    {"munge-socket", SETTING_TEXT, AT(munge_socket), "PATH",
     "munged's socket (default: as AuthInfo in slurm.conf says)"},
    {"rights-interval", SETTING_DURATION, AT(rights_interval), "DURATION",
     "How often Slurm's privacy rules and operators are read (default: 60s)", SECOND, HOUR},
    {"public-accounting", SETTING_SWITCH, AT(public_accounting), NULL,
     "slurmdbd.conf has no PrivateData=jobs (needed from Slurm 26.05, which does not tell)"},
    {"accounting-coordinators", SETTING_SWITCH, AT(accounting_coordinators), NULL,
     "slurmdbd.conf has no DisableCoordDBD (likewise)"},
    LIMIT("max-streams", overall[STREAMS], "Most open streams (default: 50000)"),
    LIMIT("max-streams-per-user", per_user[STREAMS], "Most for one user (default: 4096)"),
    LIMIT("max-calls", overall[CALLS], "Most unanswered calls (default: 50000)"),
    LIMIT("max-calls-per-user", per_user[CALLS], "Most for one user (default: 4096)"),
    LIMIT("max-request-bytes", overall[REQUEST_BYTES],
          "Most bytes in the requests of open streams and calls (default: 256 MiB)"),
    LIMIT("max-request-bytes-per-user", per_user[REQUEST_BYTES],
          "Most for one user (default: 32 MiB)"),
    {0},
};
