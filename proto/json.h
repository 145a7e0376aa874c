/* Writes protobuf-c messages as JSON, the same way for statusctl and for HTTP.
 *
 * Members have their .proto names and are present even at their default, except for unset messages
 * and the unset members of a oneof. 64-bit integers are numbers, bytes are hexadecimal, and enums
 * are names without the type's prefix, with UNKNOWN for UNSPECIFIED. Control characters are
 * escaped, so the text is one line and safe on a terminal. Strings must be valid UTF-8. */
#ifndef SLURM_STATUS_JSON_H
#define SLURM_STATUS_JSON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/pb.h"
#include "proto/strbuf.h"
#include "slurmstatus/v1/jobs.pb-c.h"

/* Which fields of a Job to write, one bit for each field number. NULL stands for the default. */
struct pbjson_fields {
    uint64_t chosen[8];
};

/* Reads `names` as GetJobsRequest.fields. Returns NULL, or the first name that Job lacks. */
const char *pbjson_fields_choose(struct pbjson_fields *fields, char *const *names, size_t count);

/* Appends a message as an object. `fields` applies to every Job in it. A JobResult is flat: `key`,
 * `outcome`, `message` and `matched` if set, its job's members, and `parts` if any. Without a job
 * it has `id` (the key), `state` (UNKNOWN) and `final` (false). */
void pbjson_message(struct strbuf *out, const void *message, const struct pbjson_fields *fields);

/* The same without the braces, for a caller that adds members. */
void pbjson_members(struct strbuf *out, const void *message, const struct pbjson_fields *fields);

/* Appends the value of one field of `message`. */
void pbjson_field(struct strbuf *out, const void *message, const ProtobufCFieldDescriptor *field);

/* Appends `text` in quotes. NULL counts as empty. */
void pbjson_string(struct strbuf *out, const char *text);

#endif
