#include "server/query/why/inquiry.h"

#include "server/query/capacity/request.h"

#include <time.h>

PB(Finding) *add_finding(struct inquiry *inquiry, PB(Cause) cause, const char *format, ...)
{
    PB(Finding) *finding = pool_message(inquiry->pool, &PB_FN(finding__descriptor));
    va_list arguments;
    va_start(arguments, format);
    finding->text = pool_keep(inquiry->pool, g_strdup_vprintf(format, arguments));
    va_end(arguments);
    finding->cause = cause;
    return POOL_APPEND(inquiry->pool, &inquiry->answer, findings, finding);
}

void add_caveat(struct inquiry *inquiry, const char *text)
{
    POOL_APPEND(inquiry->pool, &inquiry->answer, caveats, (char *)text);
}

PB(Evidence) *new_evidence(struct inquiry *inquiry, const PB(Evidence) *values)
{
    PB(Evidence) *evidence = pool_message(inquiry->pool, &PB_FN(evidence__descriptor));
    evidence->name = values->name;
    evidence->scope = values->scope ? values->scope : "";
    evidence->unit = values->unit ? values->unit : "";
    evidence->needed = values->needed;
    evidence->used = values->used;
    evidence->limit = values->limit;
    evidence->available = less_or_zero(values->limit, values->used);
    return evidence;
}

char *say_number(struct inquiry *inquiry, uint64_t number)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" G_GUINT64_FORMAT, number);
    for (gssize at = (gssize)text->len - 3; at > 0; at -= 3)
        g_string_insert_c(text, at, ',');
    return pool_keep(inquiry->pool, g_string_free(text, false));
}

char *say_time(struct inquiry *inquiry, int64_t time)
{
    struct tm local;
    char text[64] = "an unknown time";
    if (localtime_r(&(time_t){time}, &local))
        strftime(text, sizeof text, "%FT%T%z", &local);
    return SAY(inquiry, "%s", text);
}

const char *say_state(PB(JobState) state)
{
    const ProtobufCEnumValue *value =
        protobuf_c_enum_descriptor_get_value(&PB_FN(job_state__descriptor), (int)state);
    return value && state ? value->name + strlen("JOB_STATE_") : "gone";
}
