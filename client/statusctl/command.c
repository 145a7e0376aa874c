/* What the commands share: the client, deadlines and ways to fail. */
#include "client/statusctl/command.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/statusctl/output.h"

static void complain_with(const char *format, va_list arguments)
{
    char line[2048];
    vsnprintf(line, sizeof line, format, arguments);
    fflush(stdout);
    fputs("statusctl: ", stderr);
    put_text(stderr, line, SIZE_MAX);
    fputc('\n', stderr);
}

void complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain_with(format, arguments);
    va_end(arguments);
}

void finish(int exit_code)
{
    if (fflush(stdout) != 0 || ferror(stdout)) {
        complain("cannot write the output: %m");
        exit_code = EXIT_CANNOT_TELL;
    }
    _exit(exit_code);
}

void die(int exit_code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain_with(format, arguments);
    va_end(arguments);
    finish(exit_code);
}

void die_of(const struct slurmstatus_error *error)
{
    int exit_code = EXIT_CANNOT_TELL;
    if (error->code == SLURMSTATUS_INVALID || error->code == SLURMSTATUS_NOT_SERVED)
        exit_code = EXIT_USAGE;
    else if (error->code == SLURMSTATUS_NOT_FOUND)
        exit_code = EXIT_NO_SUCH_JOB;
    else if (error->code == SLURMSTATUS_TIMEOUT && common.timeout_ms)
        exit_code = EXIT_TIMEOUT;
    die(exit_code, "%s", error->message);
}

void *must(void *pointer)
{
    if (!pointer)
        die(EXIT_CANNOT_TELL, "out of memory");
    return pointer;
}

void strings_add(struct strings *list, char *item)
{
    /* The capacity is the next power of two. */
    if ((list->count & (list->count - 1)) == 0)
        list->items = must(reallocarray(list->items, list->count * 2 + 1, sizeof *list->items));
    list->items[list->count++] = item;
}

int64_t command_deadline(int64_t default_ms)
{
    static int64_t timeout_at;
    if (!common.timeout_ms)
        return default_ms ? ss_now() + default_ms : SS_NEVER;
    if (!timeout_at)
        timeout_at = ss_now() + common.timeout_ms;
    return timeout_at;
}

PB(MaxAge) *command_max_age(void)
{
    static PB(MaxAge) age = PB_INIT(MAX_AGE);
    age.ms = common.max_age_ms < UINT32_MAX ? (uint32_t)common.max_age_ms : UINT32_MAX;
    return common.max_age_ms < 0 ? NULL : &age;
}

struct slurmstatus *command_client(void)
{
    static struct slurmstatus *client;
    struct slurmstatus_options options = {.address = common.address, .cluster = common.cluster};
    struct slurmstatus_error error;
    if (!client && !(client = slurmstatus_open(&options, &error)))
        die_of(&error);
    return client;
}

void *command_call(const char *cluster, const char *method, const void *request,
                   const ProtobufCMessageDescriptor *reply)
{
    struct slurmstatus_error error;
    int64_t deadline = command_deadline(SS_DEFAULT_TIMEOUT_MS);
    struct ss_route *route = ss_route(command_client(), cluster, deadline, &error);
    void *message = route ? ss_call(route, method, request, reply, deadline, &error) : NULL;
    if (!message)
        die_of(&error);
    return message;
}

const PB(GetStatusResponse) *command_status(void)
{
    PB(GetStatusRequest) request = PB_INIT(GET_STATUS_REQUEST);
    return command_call(NULL, SS_METHOD("StatusService", "GetStatus"), &request,
                        &PB_FN(get_status_response__descriptor));
}
