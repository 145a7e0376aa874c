#include "proto/job_state.h"

#include <strings.h>

#define SPELLING(name, code) {#name, code, PB_ENUM(JOB_STATE, name)},

const char *job_state_name(PB(JobState) state)
{
    return pb_enum_name(&PB_FN(job_state__descriptor), state);
}

PB(JobState) job_state_parse(const char *text)
{
    static const struct {
        const char *name, *code;
        PB(JobState) state;
    } spellings[] = {EACH_JOB_STATE(SPELLING)};
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++)
        if (strcasecmp(text, spellings[i].name) == 0 || strcasecmp(text, spellings[i].code) == 0)
            return spellings[i].state;
    return PB_ENUM(JOB_STATE, UNSPECIFIED);
}
