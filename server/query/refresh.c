#include "server/query/refresh.h"

#include "server/access/access.h"
#include "server/source/source.h"

/* Left for the reply to travel. */
#define DEADLINE_MARGIN (50 * MSEC)

struct refresh {
    struct need need; /* first, so that it leads here */
    struct call *call;
    refreshed_f *then;
};

static usec_t allowed_age(const struct call *call, const PB(MaxAge) *max_age)
{
    return max_age ? max_age->ms * MSEC : call->service->ttl;
}

static bool sees(const void *view, const struct job *job)
{
    return view_sees(view, job);
}

struct viewpoint refresh_viewpoint(const struct call *call, const PB(MaxAge) *max_age)
{
    return (struct viewpoint){call->arrived, call->arrived - allowed_age(call, max_age),
                              call->view->sees_all_jobs ? NULL : sees, call->view,
                              call->view->provisional};
}

static void on_met(struct need *need)
{
    struct refresh *state = (struct refresh *)need;
    if (need->outbid && need->lacks & LACK_FRESHNESS)
        source_note_outbid(state->call->service, need->asker);
    if (!state->call->ended)
        state->then(state->call, !(need->lacks & LACK_PROOF));
}

void refresh(struct call *call, const struct reading *reading, refreshed_f *then)
{
    if (!call->refresh)
        call->refresh = call_alloc(call, sizeof *call->refresh);
    struct need need = {
        .viewpoint = refresh_viewpoint(call, reading->max_age),
        .deadline = call->method->closed ? FOREVER : call->deadline - DEADLINE_MARGIN,
        .asker = call->view->uid,
        .refs = reading->refs,
        .ref_count = reading->ref_count,
        .users = reading->users,
        .user_count = reading->user_count,
        .all_jobs = reading->all_jobs,
        .confirm_finals = reading->confirm_finals,
        .controller_only = reading->controller_only,
        .met = on_met,
    };
    /* A stream's later refreshes are about now. */
    usec_t since = reading->since         ? reading->since
                   : call->method->closed ? clock_now()
                                          : call->arrived;
    need.viewpoint.fresh_after += since - need.viewpoint.since;
    need.viewpoint.since = since;
    *call->refresh = (struct refresh){need, call, then};
    source_wait(call->service, &call->refresh->need);
}

usec_t refresh_scope_verified(const struct call *call)
{
    return call->refresh ? need_scope_verified(call->service->store, &call->refresh->need)
                         : FOREVER;
}

void refresh_cancel(struct call *call)
{
    if (call->refresh)
        source_cancel(call->service, &call->refresh->need);
}

void refresh_fail(struct call *call)
{
    const char *error = call->service->cluster.health[SLURMCTLD].error;
    call_fail(call, CALL_UNAVAILABLE, "cannot tell now: %s",
              *error ? error : "the controller has not confirmed in time that no job is missing");
}

PB(Freshness) refresh_freshness(const struct call *call, usec_t verified, const PB(MaxAge) *max_age)
{
    PB(Freshness) freshness = PB_INIT(FRESHNESS);
    usec_t now = clock_now();
    usec_t allowed = allowed_age(call, max_age);
    freshness.age_ms = (uint32_t)CLAMP((now - verified) / MSEC, 0, UINT32_MAX);
    freshness.controller_error = call->service->cluster.health[SLURMCTLD].error;
    freshness.stale =
        verified < (call->method->closed ? now - 2 * allowed : call->arrived - allowed);
    return freshness;
}
