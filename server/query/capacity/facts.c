#include "server/query/capacity/facts.h"

#include "server/module.h"
#include "server/pool.h"
#include "server/source/ask.h"

/* Reading nodes takes the controller's node write lock, so the more there are, the longer an
 * answer serves. */
#define SHORTEST_AGE (250 * MSEC)
#define AGE_PER_RECORD (2 * MSEC)
#define LONGEST_AGE (10 * SECOND)
#define STALE_AGE (30 * SECOND)

static struct facts facts;

/* What an answer was unpacked from, and the tables that lead into it. */
static struct {
    GBytes *bytes;
    usec_t asked;
    GPtrArray *pool;
    GHashTable *nodes, *partitions;
} cluster;

static struct {
    GBytes *bytes;
    usec_t asked;
    GHashTable *qos, *associations;
} limits;

struct waiter {
    struct service *service;
    uid_t asker;
    enum facts_age age;
    void (*then)(void *);
    void *context;
};

static void forget_cluster(void)
{
    if (!facts.cluster)
        return;
    facts__cluster__free_unpacked(g_steal_pointer(&facts.cluster), NULL);
    g_clear_pointer(&cluster.bytes, g_bytes_unref);
    g_clear_pointer(&cluster.pool, g_ptr_array_unref);
    g_clear_pointer(&cluster.nodes, g_hash_table_unref);
    g_clear_pointer(&cluster.partitions, g_hash_table_unref);
}

static void forget_limits(void)
{
    if (!facts.limits)
        return;
    facts__limits__free_unpacked(g_steal_pointer(&facts.limits), NULL);
    g_clear_pointer(&limits.bytes, g_bytes_unref);
    g_clear_pointer(&limits.qos, g_hash_table_unref);
    g_clear_pointer(&limits.associations, g_hash_table_unref);
}

static struct node_gres *find_gres(struct node *node, const struct counted *item)
{
    for (uint32_t i = 0; i < node->gres_count; i++)
        if (node->gres[i].name == item->name && node->gres[i].type == item->type)
            return &node->gres[i];
    return NULL;
}

static void read_gres(struct node *node)
{
    struct counted item;
    for (const char *at = node->is->gres; counted_next(&at, &item);) {
        struct node_gres *gres = find_gres(node, &item);
        if (!gres) {
            node->gres = pool_grow(cluster.pool, node->gres, node->gres_count, sizeof *gres);
            gres = &node->gres[node->gres_count++];
            *gres = (struct node_gres){.name = item.name, .type = item.type};
        }
        gres->total += item.count;
    }
    for (const char *at = node->is->gres_used; node->gres_count && counted_next(&at, &item);) {
        struct node_gres *gres = find_gres(node, &item);
        if (gres)
            gres->used += item.count;
    }
}

static void free_string(void *string)
{
    g_string_free(string, true);
}

static void assign_types(void)
{
    g_autoptr(GPtrArray) traits = g_ptr_array_new_with_free_func(free_string);
    for (size_t i = 0; i < facts.cluster->n_nodes; i++) {
        const struct node *node = &facts.nodes[i];
        GString *text = g_string_new(node->is->features);
        g_string_append_printf(text, " %u %u %" G_GUINT64_FORMAT, node->is->cpus,
                               node->is->cpu_unit, node->is->memory_mb);
        for (const struct node_gres *gres = node->gres; gres != node->gres + node->gres_count;
             gres++)
            g_string_append_printf(text, " %s:%s:%" G_GUINT64_FORMAT, gres->name,
                                   gres->type ? gres->type : "", gres->total);
        g_ptr_array_add(traits, text);
    }
    for (size_t i = 0; i < facts.cluster->n_partitions; i++) {
        const Facts__Partition *partition = facts.cluster->partitions[i];
        for (size_t n = 0; n < partition->n_nodes; n++)
            g_string_append(g_string_append_c(traits->pdata[partition->nodes[n]], '\n'),
                            partition->name);
    }
    g_autoptr(GHashTable) first_with = g_hash_table_new(g_str_hash, g_str_equal);
    facts.type_count = 0;
    for (size_t i = 0; i < facts.cluster->n_nodes; i++) {
        const GString *text = traits->pdata[i];
        const struct node *first = g_hash_table_lookup(first_with, text->str);
        if (!first)
            g_hash_table_insert(first_with, text->str, &facts.nodes[i]);
        facts.nodes[i].type = first ? first->type : facts.type_count++;
    }
}

static bool indexes_below(const uint32_t *indexes, size_t count, size_t bound)
{
    for (size_t i = 0; i < count; i++)
        if (indexes[i] >= bound)
            return false;
    return true;
}

/* On a relay the answer has come over the network. */
static bool well_formed(const Facts__Cluster *message)
{
    for (size_t i = 0; i < message->n_partitions; i++) {
        const Facts__Partition *partition = message->partitions[i];
        if (!indexes_below(partition->nodes, partition->n_nodes, message->n_nodes))
            return false;
    }
    for (size_t i = 0; i < message->n_reservations; i++) {
        const Facts__Reservation *reservation = message->reservations[i];
        if (!indexes_below(reservation->nodes, reservation->n_nodes, message->n_nodes))
            return false;
    }
    return true;
}

static void adopt_cluster(GBytes *bytes)
{
    gsize size;
    const uint8_t *data = g_bytes_get_data(bytes, &size);
    forget_cluster();
    facts.version++;
    facts.cluster = facts__cluster__unpack(NULL, size, data);
    if (!facts.cluster || !well_formed(facts.cluster)) {
        forget_cluster();
        return;
    }
    cluster.bytes = g_bytes_ref(bytes);
    cluster.pool = pool_new();
    cluster.nodes = g_hash_table_new(g_str_hash, g_str_equal);
    cluster.partitions = g_hash_table_new(g_str_hash, g_str_equal);
    facts.nodes = POOL_ARRAY(cluster.pool, struct node, facts.cluster->n_nodes);
    for (size_t i = 0; i < facts.cluster->n_nodes; i++) {
        facts.nodes[i].is = facts.cluster->nodes[i];
        read_gres(&facts.nodes[i]);
        g_hash_table_insert(cluster.nodes, facts.cluster->nodes[i]->name, &facts.nodes[i]);
    }
    for (size_t i = 0; i < facts.cluster->n_partitions; i++)
        g_hash_table_insert(cluster.partitions, facts.cluster->partitions[i]->name,
                            facts.cluster->partitions[i]);
    assign_types();
}

static void adopt_limits(GBytes *bytes)
{
    gsize size;
    const uint8_t *data = g_bytes_get_data(bytes, &size);
    forget_limits();
    facts.version++;
    facts.limits = facts__limits__unpack(NULL, size, data);
    if (!facts.limits)
        return;
    limits.bytes = g_bytes_ref(bytes);
    limits.qos = g_hash_table_new(g_str_hash, g_str_equal);
    limits.associations = g_hash_table_new(g_int_hash, g_int_equal);
    for (size_t i = 0; i < facts.limits->n_qos; i++)
        g_hash_table_insert(limits.qos, facts.limits->qos[i]->name, facts.limits->qos[i]);
    for (size_t i = 0; i < facts.limits->n_associations; i++)
        g_hash_table_insert(limits.associations, &facts.limits->associations[i]->id,
                            facts.limits->associations[i]);
}

static bool is_news(const struct answer *answer, GBytes *known, usec_t *asked)
{
    g_strlcpy(facts.error, answer->error && !answer->refused ? answer->error : "",
              sizeof facts.error);
    if (!answer->bytes || answer->asked <= *asked)
        return false;
    *asked = answer->asked;
    return !known || !g_bytes_equal(known, answer->bytes);
}

static void ask(struct waiter *waiter, const char *operation, size_t records, answer_f *then)
{
    usec_t age = waiter->service->mode == MODE_PERSONAL
                     ? LONGEST_AGE
                     : MIN(SHORTEST_AGE + (usec_t)records * AGE_PER_RECORD, LONGEST_AGE);
    const struct question question = {
        .daemon = SLURMCTLD,
        .operation = operation,
        .max_age = age * waiter->age / 100,
        .asker = waiter->asker,
    };
    source_ask(waiter->service, &question, then, waiter);
}

static void finish(struct waiter *waiter)
{
    facts.asked = facts.limits ? MIN(cluster.asked, limits.asked) : cluster.asked;
    waiter->then(waiter->context);
    g_free(waiter);
}

static void limits_answered(const struct answer *answer, void *waiter)
{
    if (is_news(answer, limits.bytes, &limits.asked))
        adopt_limits(answer->bytes);
    finish(waiter);
}

static void cluster_answered(const struct answer *answer, void *context)
{
    struct waiter *waiter = context;
    if (is_news(answer, cluster.bytes, &cluster.asked))
        adopt_cluster(answer->bytes);
    bool enforced = facts.cluster && facts.cluster->enforces_limits;
    if (!enforced)
        forget_limits();
    if (!enforced || answer->error) {
        finish(waiter);
        return;
    }
    ask(waiter, "limits", facts.limits ? facts.limits->n_associations : 0, limits_answered);
}

void facts_refresh(struct service *service, uid_t asker, enum facts_age age, void (*then)(void *),
                   void *context)
{
    struct waiter *waiter = g_new(struct waiter, 1);
    *waiter = (struct waiter){service, asker, age, then, context};
    ask(waiter, "cluster_facts", facts.cluster ? facts.cluster->n_nodes : 0, cluster_answered);
}

const struct facts *facts_now(void)
{
    return &facts;
}

bool facts_complete(void)
{
    return facts.cluster && (facts.limits || !facts.cluster->enforces_limits);
}

bool facts_stale(void)
{
    return *facts.error || clock_now() - facts.asked > STALE_AGE;
}

const struct node *facts_node(const char *name)
{
    return facts.cluster ? g_hash_table_lookup(cluster.nodes, name) : NULL;
}

const Facts__Partition *facts_partition(const char *name)
{
    return facts.cluster ? g_hash_table_lookup(cluster.partitions, name) : NULL;
}

const Facts__Reservation *facts_reservation(const char *name)
{
    for (size_t i = 0; facts.cluster && i < facts.cluster->n_reservations; i++)
        if (strcmp(facts.cluster->reservations[i]->name, name) == 0)
            return facts.cluster->reservations[i];
    return NULL;
}

const Facts__License *facts_license(const char *name)
{
    for (size_t i = 0; facts.cluster && i < facts.cluster->n_licenses; i++)
        if (strcmp(facts.cluster->licenses[i]->name, name) == 0)
            return facts.cluster->licenses[i];
    return NULL;
}

const Facts__Qos *facts_qos(const char *name)
{
    return facts.limits ? g_hash_table_lookup(limits.qos, name) : NULL;
}

const Facts__Association *facts_association(uint32_t id)
{
    return facts.limits ? g_hash_table_lookup(limits.associations, &id) : NULL;
}

static void stop(struct service *service)
{
    (void)service;
    forget_cluster();
    forget_limits();
}

static const struct module facts_module = {.name = "facts", .rank = RANK_QUERY, .stop = stop};
REGISTER_MODULE(facts_module)
