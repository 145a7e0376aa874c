#include <stdarg.h>
#include <stdio.h>

#include "client/lib/client.h"

int ss_fail(struct slurmstatus_error *error, enum slurmstatus_code code, const char *format, ...)
{
    /* An argument may be the message that this one replaces. */
    struct slurmstatus_error made = {.code = code};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.message, sizeof made.message, format, arguments);
    va_end(arguments);
    *error = made;
    return -1;
}

int ss_out_of_memory(struct slurmstatus_error *error)
{
    return ss_fail(error, SLURMSTATUS_INTERNAL, "out of memory");
}
