/* The server's TLS identity: given in files and read again, or generated and renewed. */
#ifndef SLURM_STATUS_TLS_H
#define SLURM_STATUS_TLS_H

#include "server/access/access.h"

struct tls;

/* Whether this daemon serves TLS at all. */
bool tls_wanted(const struct service *service);

struct tls *tls_open(const struct service *service, GError **error);
void tls_close(struct tls *tls);

/* Call every second. Takes up changed files every so often, or at once with `now`; on failure it
 * logs the cause and keeps the identity that it has. */
void tls_refresh(struct tls *tls, bool now);

/* As access_tls_identity(). */
bool tls_copy_identity(struct tls *tls, unsigned *generation, struct tls_identity *identity);

/* Whether a connection that is still open may have been shown the certificate with this digest. */
bool tls_has_served(const struct tls *tls, const char *sha256);

/* Reads and checks the files that the settings name. Clear `identity` even on failure. */
bool tls_read_given(struct tls_identity *identity, GError **error);

/* Does the work of --issue-cert. */
bool tls_issue_certificate(const struct service *service, GError **error);

#endif
