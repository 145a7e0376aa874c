#include "server/source/backend.h"

#include "server/log.h"
#include "server/module.h"
#include "server/source/memo.h"

#include <event2/event.h>
#include <string.h>

#define OUTBID_FOR (500 * MSEC)

static int64_t remembered_jobs = 200000;

static void on_turn(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *context)
{
    struct source *source = context;
    struct waiting *waiting = &source->waiting;
    usec_t wake = FOREVER;
    source->woken = false;
    if (source->changed || waiting->next_expiry <= clock_now()) {
        source->changed = false;
        waiting_review(waiting, clock_now());
    }
    memos_expire(source->memos, clock_now(), &wake);
    if (!source->service->stopping)
        source->backend->advance(source, clock_now(), &wake);
    if (waiting->needs.length)
        wake = MIN(wake, waiting->next_expiry);
    /* Setting the timer would cancel a turn that a callback above has asked for. */
    if (wake < FOREVER && !source->woken)
        timer_set(source->turn, wake - clock_now());
}

void source_wake(struct service *service)
{
    struct source *source = service->source;
    if (!source->woken)
        event_active(source->turn, EV_TIMEOUT, 0);
    source->woken = true;
}

void source_begin_change(struct source *source)
{
    pthread_rwlock_wrlock(&source->service->lock);
}

void source_end_change(struct source *source)
{
    pthread_rwlock_unlock(&source->service->lock);
}

void source_wait(struct service *service, struct need *need)
{
    if (service->stopping)
        need->deadline = 0;
    source_wake(service);
    waiting_add(&service->source->waiting, need, clock_now());
}

void source_cancel(struct service *service, struct need *need)
{
    waiting_remove(&service->source->waiting, need);
}

static void on_gathered(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *context)
{
    struct source *source = context;
    pthread_mutex_lock(&source->wanted_lock);
    for (guint i = 0; i < source->wanted->len; i++)
        source->backend->want(source, g_array_index(source->wanted, uint32_t, i));
    g_array_set_size(source->wanted, 0);
    pthread_mutex_unlock(&source->wanted_lock);
    source_wake(source->service);
}

/* Readers' wishes are gathered for a moment, so that they do not wake the loop one by one. */
static void start_gathering(void *context)
{
    struct source *source = context;
    timer_set(source->gathered, 10 * MSEC);
}

void source_want(struct service *service, const struct family *family)
{
    struct source *source = service->source;
    atomic_bool *wanted = &((struct family *)family)->wanted;
    if (atomic_load_explicit(wanted, memory_order_relaxed) || atomic_exchange(wanted, true))
        return;
    pthread_mutex_lock(&source->wanted_lock);
    bool first = source->wanted->len == 0;
    g_array_append_val(source->wanted, family->id);
    pthread_mutex_unlock(&source->wanted_lock);
    if (first)
        service_post(service, start_gathering, source);
}

bool source_is_outbid(const struct service *service, uint32_t asker, usec_t now)
{
    return now < service->source->outbid_until[asker % OUTBID_SLOTS] ||
           *service->cluster.health[SLURMCTLD].error;
}

void source_note_outbid(struct service *service, uint32_t asker)
{
    service->source->outbid_until[asker % OUTBID_SLOTS] = clock_now() + OUTBID_FOR;
}

bool source_is_troubled(const struct service *service)
{
    usec_t stalled = service->source->waiting.stalled[SLURMCTLD];
    return *service->cluster.health[SLURMCTLD].error || (stalled && stalled < clock_now());
}

void source_set_facts(struct source *source, const Source__Facts *facts)
{
    struct cluster *cluster = &source->service->cluster;
    if (!*cluster->name && *facts->cluster)
        log_info("serving the cluster %s, which runs Slurm %s %s accounting", facts->cluster,
                 facts->slurm_version, facts->has_accounting ? "with" : "without");
    g_strlcpy(cluster->name, facts->cluster, sizeof cluster->name);
    g_strlcpy(cluster->slurm_version, facts->slurm_version, sizeof cluster->slurm_version);
    cluster->min_job_age = facts->min_job_age * SECOND;
    cluster->slurm_uid = facts->slurm_uid;
    cluster->has_accounting = facts->has_accounting;
    cluster->federated = facts->federated;
}

void source_set_health(struct source *source, enum slurm_daemon daemon, const char *error)
{
    struct daemon_health *health = &source->service->cluster.health[daemon];
    if (*error && strcmp(error, health->error) != 0)
        log_warning("cannot reach %s: %s", slurm_daemon_name(daemon), error);
    else if (!*error && *health->error)
        log_info("%s answers again", slurm_daemon_name(daemon));
    g_strlcpy(health->error, error, sizeof health->error);
}

void source_shut_down(struct service *service)
{
    struct source *source = service->source;
    for (GList *link = source->waiting.needs.head; link; link = link->next)
        ((struct need *)link->data)->deadline = 0;
    waiting_review(&source->waiting, clock_now());
    memos_expire(source->memos, FOREVER, &(usec_t){0});
}

static bool prepare(struct service *service, GError **error)
{
    struct source *source = service->source = g_new0(struct source, 1);
    service->store = store_new(&service->cluster, (size_t)remembered_jobs);
    source->service = service;
    source->backend = service->mode == MODE_RELAY ? &relay_backend : &direct_backend;
    source->waiting.store = service->store;
    source->memos = memos_new();
    source->turn = evtimer_new(service->loop, on_turn, source);
    source->gathered = evtimer_new(service->loop, on_gathered, source);
    source->wanted = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    pthread_mutex_init(&source->wanted_lock, NULL);
    return source->backend->prepare(source, error);
}

static bool start(struct service *service, GError **error G_GNUC_UNUSED)
{
    source_wake(service);
    if (service->source->backend->start)
        service->source->backend->start(service->source);
    return true;
}

static void reload(struct service *service)
{
    if (service->source->backend->reload)
        service->source->backend->reload(service->source);
}

static void stop(struct service *service)
{
    struct source *source = service->source;
    source->backend->stop(source);
    memos_free(source->memos);
    event_free(source->turn);
    event_free(source->gathered);
    g_array_unref(source->wanted);
    g_free(source);
    store_free(service->store);
}

static const struct setting settings[] = {
    {"remembered-jobs", SETTING_COUNT, &remembered_jobs, "COUNT",
     "Purged jobs to keep in memory, and as many unknown ids (default: 200000)", 100000, 100000000},
    {0},
};

static const struct module source_module = {
    .name = "source",
    .rank = RANK_SOURCE,
    .settings = settings,
    .prepare = prepare,
    .start = start,
    .reload = reload,
    .stop = stop,
};
REGISTER_MODULE(source_module)
