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
#include "slurmstatus/v1/jobs.pb-c.h"

/* Output, not NUL-terminated. Start with {0}, set `size` to 0 to reuse it, and free() `data`.
 * Running out of memory aborts. */
struct json {
    char *data;
    size_t size, capacity;
};

/* Which fields of a Job to write, one bit for each field number. NULL stands for the default. */
struct json_fields {
    uint64_t chosen[8];
};

/* Reads `names` as GetJobsRequest.fields. Returns NULL, or the first name that Job lacks. */
const char *json_fields_choose(struct json_fields *fields, char *const *names, size_t count);

/* Appends a message as an object. `fields` applies to every Job in it. A JobResult is flat: `key`,
 * `outcome`, `message` and `matched` if set, its job's members, and `parts` if any. Without a job
 * it has `id` (the key), `state` (UNKNOWN) and `final` (false). */
void json_message(struct json *out, const void *message, const struct json_fields *fields);

/* The same without the braces, for a caller that adds members. */
void json_members(struct json *out, const void *message, const struct json_fields *fields);

/* Appends the value of one field of `message`. */
void json_field(struct json *out, const void *message, const ProtobufCFieldDescriptor *field);

void json_raw(struct json *out, const char *text);
void json_string(struct json *out, const char *text);
void json_integer(struct json *out, int64_t value);

/* The name of an enum's value, as it is written: "PENDING". Static. */
const char *json_enum_name(const ProtobufCEnumDescriptor *type, int value);

/* The value with that name, in any case, or -1. */
int json_enum_value(const ProtobufCEnumDescriptor *type, const char *name);

#endif
