/* Which other sites' pages may read our replies. */
#ifndef SLURM_STATUS_HTTP_ORIGINS_H
#define SLURM_STATUS_HTTP_ORIGINS_H

#include <event2/http.h>
#include <glib.h>
#include <stdbool.h>

/* Rewrites each entry as a browser would send it. `origins` is NULL-terminated, or NULL. */
bool origins_normalise(char **origins, GError **error);

/* Adds the headers that let a listed origin read the reply, or pass a preflight. */
void origins_allow(char *const *origins, struct evhttp_request *request);

#endif
