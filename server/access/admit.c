/* Lets a call in, keeps it waiting until it is known what its caller may see, or turns it down. */
#include "server/access/state.h"

#include <event2/event.h>
#include <inttypes.h>

#define RETRY_INTERVAL (100 * MSEC)

struct admission {
    struct call *call;
    void (*admitted)(struct call *call);
    struct identity identity;
    struct caller *caller; /* set once the call is counted against them */
    int64_t bytes;
    usec_t patience;
    GList link; /* in `waiting` if it has data */
};

static enum resource kind_of(const struct call *call)
{
    return call->method->closed ? STREAMS : CALLS;
}

static enum verdict count_call(struct access *access, struct admission *admission,
                               struct refusal *refusal)
{
    struct caller *caller = caller_get(access, admission->identity.uid);
    enum resource kind = kind_of(admission->call);
    int64_t limit;
    caller->requests++;
    const char *reached = caller_take(access, caller, kind, 1, &limit);
    if (!reached &&
        (reached = caller_take(access, caller, REQUEST_BYTES, admission->bytes, &limit)))
        caller_take(access, caller, kind, -1, NULL);
    if (reached)
        return refuse(refusal, CALL_RESOURCE_EXHAUSTED, "the limit %s (%" PRId64 ") is reached",
                      reached, limit);
    admission->caller = caller;
    return VERDICT_YES;
}

static enum verdict decide(struct access *access, struct admission *admission,
                           struct refusal *refusal)
{
    struct call *call = admission->call;
    const struct identity *identity = &admission->identity;
    if (!admission->caller) {
        enum verdict verdict = identify(access, &call->credentials, &admission->identity, refusal);
        if (verdict == VERDICT_LATER &&
            (access->waiting.length >= access_settings.per_user[CALLS] ||
             clock_now() > admission->patience))
            return VERDICT_NO;
        if (verdict == VERDICT_YES)
            verdict = count_call(access, admission, refusal);
        if (verdict != VERDICT_YES)
            return verdict;
    }
    struct caller *caller = admission->caller;
    const struct view *view = caller_view(access, caller, identity->role);
    /* Past its patience a call goes on with a narrower view, and so do those after it. */
    if (!caller->person.name && caller->looking_up &&
        clock_now() < caller->looked_up + DIRECTORY_PATIENCE)
        return VERDICT_LATER;
    if (view->provisional &&
        (feed_is_awaited(access, FEED_CONTROLLER) || feed_is_awaited(access, FEED_ACCOUNTING)))
        return VERDICT_LATER;
    call->view = view_ref(view);
    return VERDICT_YES;
}

static void retry_later(void *context)
{
    struct access *access = context;
    pthread_mutex_lock(&access->lock);
    access->retry_posted = false;
    pthread_mutex_unlock(&access->lock);
    if (!evtimer_pending(access->retry, NULL))
        timer_set(access->retry, RETRY_INTERVAL);
}

/* Takes the lock held, and releases it. */
static void try_admission(struct access *access, struct admission *admission)
{
    struct refusal refusal;
    enum verdict verdict = decide(access, admission, &refusal);
    bool post = verdict == VERDICT_LATER && !access->retry_posted;
    if (verdict == VERDICT_LATER) {
        admission->link.data = admission;
        g_queue_push_tail_link(&access->waiting, &admission->link);
        access->retry_posted = true;
    }
    pthread_mutex_unlock(&access->lock);
    if (post)
        service_post(access->service, retry_later, access);
    else if (verdict == VERDICT_YES)
        admission->admitted(admission->call);
    else if (verdict == VERDICT_NO)
        call_fail(admission->call, refusal.status, "%s", refusal.text);
}

void access_admit(struct call *call, void (*admitted)(struct call *call))
{
    struct access *access = call->service->access;
    struct admission *admission = call->admission = call_alloc(call, sizeof *admission);
    admission->call = call;
    admission->admitted = admitted;
    admission->patience = call->arrived + DIRECTORY_PATIENCE;
    admission->bytes = call->request_size;
    pthread_mutex_lock(&access->lock);
    try_admission(access, admission);
}

void admissions_retry(struct access *access)
{
    pthread_mutex_lock(&access->lock);
    for (unsigned left = access->waiting.length; left > 0 && access->waiting.head; left--) {
        GList *link = g_queue_pop_head_link(&access->waiting);
        try_admission(access, g_steal_pointer(&link->data));
        pthread_mutex_lock(&access->lock);
    }
    pthread_mutex_unlock(&access->lock);
}

void access_release(struct call *call)
{
    struct admission *admission = g_steal_pointer(&call->admission);
    if (!admission)
        return;
    struct access *access = call->service->access;
    pthread_mutex_lock(&access->lock);
    if (admission->link.data)
        g_queue_unlink(&access->waiting, &admission->link);
    if (admission->caller) {
        caller_take(access, admission->caller, kind_of(call), -1, NULL);
        caller_take(access, admission->caller, REQUEST_BYTES, -admission->bytes, NULL);
    }
    pthread_mutex_unlock(&access->lock);
    g_clear_pointer(&call->view, view_unref);
}

const struct identity *admission_identity(const struct call *call)
{
    return &((const struct admission *)call->admission)->identity;
}

static void review_stream(struct call *call, void *context)
{
    struct access *access = context;
    const struct admission *admission = call->admission;
    if (!admission || !call->view)
        return;
    if (time(NULL) >= admission->identity.expiry) {
        call_fail(call, CALL_UNAUTHENTICATED, "the credential of this stream has expired");
        return;
    }
    pthread_mutex_lock(&access->lock);
    uint64_t current =
        caller_view(access, admission->caller, admission->identity.role)->fingerprint;
    pthread_mutex_unlock(&access->lock);
    if (current != call->view->fingerprint)
        call_fail(call, CALL_UNAVAILABLE, "what you may see has changed: open the stream again");
}

void admissions_review(struct access *access)
{
    calls_each_stream(review_stream, access);
}
