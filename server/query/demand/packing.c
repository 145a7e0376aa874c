#include "server/query/demand/packing.h"

#include "cache/order.h"

/* Further kinds of generic resource on one node never run out. */
#define ROOM_GRES 8

/* Bounds the work for a queue in which every job has a shape of its own. */
#define ROOM_VISITS 2000000
#define LEAST_ROOM_VISITS 16

/* What is left on each of some nodes of one type. */
struct room {
    uint64_t nodes;
    uint64_t cpus, memory_mb;
    uint64_t gres[ROOM_GRES]; /* in the order of the type's first node */
};

struct packing {
    struct node_type *types;
    GHashTable *partition_types;
    guint visits; /* rooms that one load may try in one type */
};

/* Equal parts of a load, each for one node. */
struct pieces {
    const struct load *load;
    uint32_t cpus;
    uint64_t left;
    uint64_t per_node; /* at most, since a job's nodes must differ */
};

static struct room room_of(const struct node *node, bool idle)
{
    const Facts__Node *is = node->is;
    bool tracked = !idle && facts_now()->cluster->allocates_memory;
    struct room room = {
        .nodes = 1,
        .cpus = less_or_zero(is->cpus, idle ? 0 : is->allocated_cpus),
        .memory_mb = less_or_zero(is->memory_mb, tracked ? is->allocated_memory_mb : 0),
    };
    for (uint32_t g = 0; g < MIN(node->gres_count, ROOM_GRES); g++)
        room.gres[g] = less_or_zero(node->gres[g].total, idle ? 0 : node->gres[g].used);
    return room;
}

static void count_node(struct node_type *type, const struct node *node)
{
    const Facts__Node *is = node->is;
    bool up = is->availability == FACTS__AVAILABILITY__UP;
    bool booting = is->availability == FACTS__AVAILABILITY__BOOTING;
    bool powered_down = is->availability == FACTS__AVAILABILITY__POWERED_DOWN;
    if (!type->first)
        *type = (struct node_type){node, .rooms = g_array_new(false, false, sizeof(struct room))};
    type->nodes++;
    type->idle += up && !is->allocated_cpus;
    type->booting += booting;
    type->powered_down += powered_down;
    type->can_grow |= powered_down || is->availability == FACTS__AVAILABILITY__FUTURE;
    if (!(up || booting) || is->reserved)
        return;
    struct room room = room_of(node, false);
    if (!is->allocated_cpus)
        type->spare++;
    else if (room.cpus)
        g_array_append_val(type->rooms, room);
}

struct packing *packing_new(void)
{
    const struct facts *facts = facts_now();
    struct packing *packing = g_new0(struct packing, 1);
    packing->types = g_new0(struct node_type, facts->type_count);
    packing->partition_types =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (size_t i = 0; i < facts->cluster->n_nodes; i++)
        count_node(&packing->types[facts->nodes[i].type], &facts->nodes[i]);
    return packing;
}

void packing_free(struct packing *packing)
{
    for (uint32_t i = 0; i < facts_now()->type_count; i++)
        g_array_unref(packing->types[i].rooms);
    g_hash_table_unref(packing->partition_types);
    g_free(packing->types);
    g_free(packing);
}

/* Nodes that Slurm can power up, then those without GPUs and the like, then the smallest. */
static gint best_to_add_first(gconstpointer a, gconstpointer b)
{
    const struct node_type *one = *(void *const *)a, *other = *(void *const *)b;
    int order = ORDER(other->can_grow, one->can_grow);
    if (!order)
        order = ORDER(one->first->gres_count, other->first->gres_count);
    if (!order)
        order = ORDER(one->first->is->cpus, other->first->is->cpus);
    return order ? order : ORDER(one->first->is->memory_mb, other->first->is->memory_mb);
}

const GPtrArray *packing_types(struct packing *packing, const Facts__Partition *partition)
{
    GPtrArray *types = g_hash_table_lookup(packing->partition_types, partition);
    if (types)
        return types;
    types = g_ptr_array_new();
    for (size_t n = 0; n < partition->n_nodes; n++) {
        const struct node *node = &facts_now()->nodes[partition->nodes[n]];
        if (packing->types[node->type].first == node)
            g_ptr_array_add(types, &packing->types[node->type]);
    }
    g_ptr_array_sort(types, best_to_add_first);
    g_hash_table_insert(packing->partition_types, (void *)partition, types);
    return types;
}

static bool type_suits(const struct load *load, const struct node_type *type, uint32_t cpus)
{
    struct share need = request_share(&load->request, load->partition, type->first, cpus);
    struct share capacity = node_capacity(&load->request, load->partition, type->first);
    return share_times(&capacity, &need) &&
           features_match(load->request.features, type->first->is->features);
}

bool packing_shape(struct packing *packing, const Facts__Partition *partition,
                   const struct request *request, struct load *load)
{
    const GPtrArray *types = packing_types(packing, partition);
    for (guint i = 0; i < types->len; i++) {
        struct node_type *type = types->pdata[i];
        uint32_t nodes = request_nodes_like(request, partition, type->first);
        *load = (struct load){
            .partition = partition,
            .request = request_spread(request, nodes),
            .type = type,
            .node_cpus = MAX(divide_up(request->cpus, nodes), request->min_node_cpus),
        };
        if (type_suits(load, type, load->node_cpus))
            return true;
    }
    return false;
}

static uint64_t pieces_in(const struct pieces *pieces, const struct node *model,
                          const struct room *room, const struct share *need)
{
    const struct request *request = &pieces->load->request;
    uint32_t cap = pieces->load->partition->max_cpus_per_node;
    struct share left = {{cap ? MIN(cap, room->cpus) : room->cpus, room->memory_mb}};
    for (uint32_t i = 0; i < request->gres_count; i++)
        for (uint32_t g = 0; g < model->gres_count; g++)
            if (gres_serves(&model->gres[g], &request->gres[i]))
                left.of[SHARE_GRES + i] += g < ROOM_GRES ? room->gres[g] : model->gres[g].total;
    return MIN(share_times(&left, need), pieces->per_node);
}

/* Records what is left of `nodes` such rooms once each has taken `count` pieces. */
static void add_leftover(struct node_type *type, const struct request *request, struct room room,
                         const struct share *need, uint64_t nodes, uint64_t count)
{
    room.nodes = nodes;
    room.cpus -= count * need->of[SHARE_CPUS];
    if (facts_now()->cluster->allocates_memory)
        room.memory_mb -= count * need->of[SHARE_MEMORY];
    for (uint32_t i = 0; i < request->gres_count; i++) {
        uint64_t wanted = count * need->of[SHARE_GRES + i];
        for (uint32_t g = 0; g < MIN(type->first->gres_count, ROOM_GRES); g++) {
            bool serves = gres_serves(&type->first->gres[g], &request->gres[i]);
            uint64_t taken = serves ? MIN(wanted, room.gres[g]) : 0;
            room.gres[g] -= taken;
            wanted -= taken;
        }
    }
    if (nodes && room.cpus)
        g_array_append_val(type->rooms, room);
}

/* Returns how many of the room's nodes it used. */
static uint64_t fill(struct pieces *pieces, struct node_type *type, struct room room,
                     const struct share *need)
{
    uint64_t each = pieces_in(pieces, type->first, &room, need);
    if (!each)
        return 0;
    uint64_t full = MIN(room.nodes, pieces->left / each);
    uint64_t rest = full < room.nodes ? pieces->left - full * each : 0;
    add_leftover(type, &pieces->load->request, room, need, full, each);
    add_leftover(type, &pieces->load->request, room, need, rest != 0, rest);
    pieces->left -= full * each + rest;
    return full + (rest != 0);
}

static struct share piece_share(const struct pieces *pieces, const struct node_type *type)
{
    const struct load *load = pieces->load;
    return request_share(&load->request, load->partition, type->first, pieces->cpus);
}

static uint64_t fill_empty(struct pieces *pieces, struct node_type *type, uint64_t nodes)
{
    struct share need = piece_share(pieces, type);
    struct room room = room_of(type->first, true);
    room.nodes = nodes;
    return fill(pieces, type, room, &need);
}

static void fill_existing(const struct packing *packing, struct pieces *pieces,
                          struct node_type *type)
{
    struct share need = piece_share(pieces, type);
    guint last = less_or_zero(type->rooms->len, packing->visits);
    for (guint i = type->rooms->len; i > last && pieces->left; i--) {
        uint64_t used = fill(pieces, type, g_array_index(type->rooms, struct room, i - 1), &need);
        if (!(g_array_index(type->rooms, struct room, i - 1).nodes -= used))
            g_array_remove_index_fast(type->rooms, i - 1);
    }
    type->spare -= fill_empty(pieces, type, type->spare);
}

static struct pieces cut_up(const struct load *load)
{
    const struct request *request = &load->request;
    bool memory_follows = request->memory_per_cpu || !facts_now()->cluster->allocates_memory;
    /* Slurm scatters the tasks of such a job wherever CPUs are free. */
    if (request->scatters && !request->gres_count && memory_follows &&
        !request_is_exclusive(request, load->partition)) {
        uint32_t unit = MAX(load->type->first->is->cpu_unit, 1);
        uint32_t cpus = divide_up(request->min_node_cpus, unit) * unit;
        return (struct pieces){load, cpus, load->jobs * divide_up(request->cpus, cpus), UINT64_MAX};
    }
    return (struct pieces){load, load->node_cpus, load->jobs * request->nodes, load->jobs};
}

static gint largest_first(gconstpointer a, gconstpointer b)
{
    const struct load *one = *(void *const *)a, *other = *(void *const *)b;
    return ORDER(other->size, one->size);
}

/* The largest share of a node that the load takes of any resource. */
static double size_of(const struct load *load)
{
    const struct node *node = load->type->first;
    struct share need = request_share(&load->request, load->partition, node, load->node_cpus);
    struct share capacity = node_capacity(&load->request, load->partition, node);
    double size = 0;
    for (size_t i = 0; i < SHARE_SIZE; i++)
        if (capacity.of[i])
            size = MAX(size, (double)need.of[i] / (double)capacity.of[i]);
    return size;
}

void packing_place(struct packing *packing, GPtrArray *loads)
{
    for (guint i = 0; i < loads->len; i++)
        ((struct load *)loads->pdata[i])->size = size_of(loads->pdata[i]);
    g_ptr_array_sort(loads, largest_first);
    packing->visits = MAX(ROOM_VISITS / MAX(loads->len, 1), LEAST_ROOM_VISITS);
    for (guint i = 0; i < loads->len; i++) {
        struct load *load = loads->pdata[i];
        struct pieces pieces = cut_up(load);
        const GPtrArray *types = packing_types(packing, load->partition);
        for (guint t = 0; t < types->len && pieces.left; t++)
            if (type_suits(load, types->pdata[t], pieces.cpus))
                fill_existing(packing, &pieces, types->pdata[t]);
        load->added_nodes = fill_empty(&pieces, load->type, UINT64_MAX);
    }
}
