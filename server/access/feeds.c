/* Keeps Slurm's visibility rules current, and on a relay the origin's token key. After a failure
 * the last answer stays in force: an outage must not make jobs vanish. */
#include "server/access/state.h"
#include "server/log.h"
#include "server/source/ask.h"

#define FIRST_PATIENCE (8 * SECOND)
#define RETRY_INTERVAL (5 * SECOND)

static const struct {
    enum slurm_daemon daemon;
    const char *operation, *subject;
} sources[FEEDS] = {
    [FEED_CONTROLLER] = {SLURMCTLD, "rights", "slurmctld's privacy rules"},
    [FEED_ACCOUNTING] = {SLURMDBD, "accounting_rights", "slurmdbd's privacy rules"},
    [FEED_ORIGIN_KEY] = {SLURMCTLD, "token_key", "the origin's token key"},
};

static bool is_needed(const struct access *access, enum feed_name name)
{
    enum service_mode mode = access->service->mode;
    if (name == FEED_ACCOUNTING)
        return access->rules.controller && access->rules.controller->has_accounting;
    return name == FEED_ORIGIN_KEY ? mode == MODE_RELAY : mode != MODE_PERSONAL;
}

bool feed_is_awaited(const struct access *access, enum feed_name name)
{
    return !access->feeds[name].tried && is_needed(access, name) &&
           clock_now() < access->rules_patience;
}

/* Replaces what came from the feed. Without bytes, or with bad ones, nothing is left. */
static void adopt(struct access *access, enum feed_name name, GBytes *bytes)
{
    size_t size = 0;
    const uint8_t *data = bytes ? g_bytes_get_data(bytes, &size) : NULL;
    struct rules *rules = &access->rules;
    switch (name) {
    case FEED_CONTROLLER:
        rights__controller__free_unpacked(rules->controller, NULL);
        rules->controller = bytes ? rights__controller__unpack(NULL, size, data) : NULL;
        break;
    case FEED_ACCOUNTING:
        rights__accounting__free_unpacked(rules->accounting, NULL);
        rules->accounting = bytes ? rights__accounting__unpack(NULL, size, data) : NULL;
        if (rules->accounting && rules->accounting->privacy_unreported) {
            rules->accounting->private_jobs = !access_settings.public_accounting;
            rules->accounting->coordinators_disabled = !access_settings.accounting_coordinators;
        }
        break;
    default:
        EVP_PKEY_free(access->origin_key);
        access->origin_key =
            data ? EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, data, size) : NULL;
        g_hash_table_remove_all(access->tokens);
    }
    callers_forget_views(access);
    g_clear_pointer(&access->feeds[name].bytes, g_bytes_unref);
    access->feeds[name].bytes = bytes ? g_bytes_ref(bytes) : NULL;
}

static void answered(const struct answer *answer, void *context)
{
    struct feed *feed = context;
    struct access *access = feed->access;
    bool changed = answer->bytes && !(feed->bytes && g_bytes_equal(feed->bytes, answer->bytes));
    pthread_mutex_lock(&access->lock);
    if (changed)
        adopt(access, feed->name, answer->bytes);
    /* A relay's first questions fail at once while it is still connecting. */
    feed->tried = feed->bytes || access->service->mode != MODE_RELAY;
    pthread_mutex_unlock(&access->lock);

    if (answer->error && !feed->failing && feed->tried)
        log_warning("cannot load %s, so %s: %s", sources[feed->name].subject,
                    feed->bytes ? "the last ones stay in force" : "users see only their own jobs",
                    answer->error);
    feed->failing = answer->error != NULL;
    feed->asking = false;
    usec_t interval = access_settings.rights_interval;
    usec_t pause = !feed->bytes ? SECOND / 2 : feed->failing ? RETRY_INTERVAL : interval;
    feed->due = clock_now() + MIN(pause, interval);
    if (changed) {
        feeds_refresh(access, false);
        admissions_review(access);
    }
    admissions_retry(access);
}

void feeds_refresh(struct access *access, bool now)
{
    /* A relay takes what its origin has, so that more relays make no more calls to Slurm. */
    usec_t interval = access_settings.rights_interval;
    usec_t max_age = access->service->mode == MODE_RELAY ? 2 * interval + SECOND : interval / 2;
    for (enum feed_name name = 0; name < FEEDS; name++) {
        struct feed *feed = &access->feeds[name];
        if (feed->asking || !is_needed(access, name) || (!now && clock_now() < feed->due))
            continue;
        feed->asking = true;
        struct question question = {
            .daemon = sources[name].daemon,
            .operation = sources[name].operation,
            .max_age = now ? 1 : max_age,
            .asker = access->service->uid,
        };
        source_ask(access->service, &question, answered, feed);
    }
}

void feeds_start(struct access *access)
{
    for (enum feed_name name = 0; name < FEEDS; name++)
        access->feeds[name] = (struct feed){access, name};
    access->rules_patience = clock_now() + FIRST_PATIENCE;
}

void feeds_stop(struct access *access)
{
    for (enum feed_name name = 0; name < FEEDS; name++)
        adopt(access, name, NULL);
}
