#include "cache/subscriptions.h"

void subscriptions_init(struct subscriptions *all)
{
    for (int topic = 0; topic < TOPICS; topic++)
        all->topics[topic] = g_hash_table_new(NULL, NULL);
}

void subscriptions_clear(struct subscriptions *all)
{
    for (int topic = 0; topic < TOPICS; topic++)
        g_hash_table_destroy(all->topics[topic]);
}

static struct subscription *first(const struct subscriptions *all, enum topic topic, uint32_t key)
{
    return g_hash_table_lookup(all->topics[topic], GUINT_TO_POINTER(key));
}

void subscribe(struct subscriptions *all, struct subscription *subscription, enum topic topic,
               uint32_t key)
{
    subscription->topic = topic;
    subscription->key = key;
    subscription->previous = NULL;
    subscription->next = first(all, topic, key);
    if (subscription->next)
        subscription->next->previous = subscription;
    else
        all->added++;
    g_hash_table_insert(all->topics[topic], GUINT_TO_POINTER(key), subscription);
}

void unsubscribe(struct subscriptions *all, struct subscription *subscription)
{
    GHashTable *topic = all->topics[subscription->topic];
    void *key = GUINT_TO_POINTER(subscription->key);
    if (subscription->next)
        subscription->next->previous = subscription->previous;
    if (subscription->previous)
        subscription->previous->next = subscription->next;
    else if (subscription->next)
        g_hash_table_insert(topic, key, subscription->next);
    else
        g_hash_table_remove(topic, key);
}

bool subscribed(const struct subscriptions *all, enum topic topic, uint32_t key)
{
    return first(all, topic, key) != NULL;
}

void subscriptions_notify(const struct subscriptions *all, enum topic topic, uint32_t key)
{
    for (struct subscription *each = first(all, topic, key); each; each = each->next)
        each->notify(each);
}
