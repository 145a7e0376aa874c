/* Who follows what, indexed so that a change reaches only its own subscribers. */
#ifndef SLURM_STATUS_SUBSCRIPTIONS_H
#define SLURM_STATUS_SUBSCRIPTIONS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum topic {
    TOPIC_ID,
    TOPIC_USER,
    TOPIC_ALL, /* its only key is 0 */
    TOPICS,
};

/* Embedded in its subscriber. `notify` must not subscribe or unsubscribe. */
struct subscription {
    void (*notify)(struct subscription *subscription);
    struct subscription *previous, *next;
    enum topic topic;
    uint32_t key;
};

struct subscriptions {
    GHashTable *topics[TOPICS]; /* key to the first subscription */
    uint64_t added;             /* rises with each new key */
};

void subscriptions_init(struct subscriptions *all);
void subscriptions_clear(struct subscriptions *all);
void subscribe(struct subscriptions *all, struct subscription *subscription, enum topic topic,
               uint32_t key);
void unsubscribe(struct subscriptions *all, struct subscription *subscription);
bool subscribed(const struct subscriptions *all, enum topic topic, uint32_t key);
void subscriptions_notify(const struct subscriptions *all, enum topic topic, uint32_t key);

#endif
