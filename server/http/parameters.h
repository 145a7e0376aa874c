/* Turns a query string into a request message, by the message's descriptor.
 *
 * A parameter is named after a field, and a list also after its singular: `ids` or `id`. The
 * fields of a nested message are named as if they were the request's (`partition`), or after both
 * (`max_age_ms`). A list takes the parameter several times, or values separated by commas. */
#ifndef SLURM_STATUS_HTTP_PARAMETERS_H
#define SLURM_STATUS_HTTP_PARAMETERS_H

#include "proto/pb.h"

#include <glib.h>
#include <stdbool.h>

/* Appends the packed fields to `packed`. `query` is still percent-encoded, or NULL. */
bool parameters_pack(const ProtobufCMessageDescriptor *request, const char *query,
                     GByteArray *packed, GError **error);

#endif
