#include "server/query/capacity/request.h"

#include <string.h>

static void add_gres(struct request *request, const char *list, uint64_t times, bool by_node)
{
    struct counted item;
    for (const char *at = list; request->gres_count < REQUEST_GRES && counted_next(&at, &item);) {
        if (!item.count || strcmp(item.name, "cpu") == 0 || strchr(item.name, '/'))
            continue;
        bool known = false;
        for (uint32_t i = 0; i < request->gres_count; i++)
            known |= request->gres[i].name == item.name && request->gres[i].type == item.type;
        if (known)
            continue;
        item.count *= times;
        request->gres_in_all[request->gres_count] = by_node ? 0 : item.count;
        request->gres[request->gres_count++] = item;
    }
}

static uint64_t per_gpu(const char *list)
{
    struct counted item;
    return counted_next(&list, &item) ? item.count : 0;
}

uint64_t request_gpus(const struct request *request)
{
    uint64_t count = 0;
    for (uint32_t i = 0; i < request->gres_count; i++)
        if (strcmp(request->gres[i].name, "gpu") == 0)
            count += request->gres[i].count;
    return count;
}

struct request request_spread(const struct request *request, uint32_t nodes)
{
    struct request spread = *request;
    spread.nodes = nodes;
    for (uint32_t i = 0; i < request->gres_count; i++)
        if (request->gres_in_all[i])
            spread.gres[i].count = divide_up(request->gres_in_all[i], nodes);
    return spread;
}

uint32_t least_nodes(const PB(Job) *job)
{
    uint64_t nodes = job->start_time ? 0 : tres_count(job->tres_requested, "node");
    if (!nodes)
        return MAX(job->node_count, 1);
    return job->tasks_per_node ? MAX(nodes, divide_up(job->task_count, job->tasks_per_node))
                               : nodes;
}

struct request request_of(const PB(Job) *job)
{
    struct request request = {
        .nodes = least_nodes(job),
        .max_nodes = job->max_nodes,
        .min_node_cpus = MAX(job->min_cpus_per_node, 1),
        .memory_mb = job->memory_mb,
        .memory_per_cpu = job->memory_per_cpu,
        .memory_per_gpu_mb = per_gpu(job->memory_per_tres),
        .exclusive = strcmp(job->exclusive, "NODE") == 0,
        .features = job->features,
    };
    add_gres(&request, job->tres_per_node, 1, true);
    add_gres(&request, job->tres_per_socket, MAX(job->sockets_per_node, 1), true);
    add_gres(&request, job->tres_per_job, 1, false);
    add_gres(&request, job->tres_per_task, MAX(job->task_count, 1), false);
    request = request_spread(&request, request.nodes);

    uint64_t for_gpus = per_gpu(job->cpus_per_tres) * request_gpus(&request);
    request.min_node_cpus = MAX(request.min_node_cpus, MIN(for_gpus, UINT16_MAX));
    request.cpus = MAX(job->cpus, request.min_node_cpus * request.nodes);
    /* Newer releases set the most nodes to the number of tasks. */
    request.scatters =
        request.nodes == 1 &&
        (!request.max_nodes || (uint64_t)request.max_nodes * request.min_node_cpus >= request.cpus);
    return request;
}

bool request_is_exclusive(const struct request *request, const Facts__Partition *partition)
{
    return request->exclusive || partition->exclusive || facts_now()->cluster->whole_nodes;
}

static uint64_t usable_cpus(const Facts__Partition *partition, const struct node *node)
{
    uint32_t cap = partition->max_cpus_per_node;
    return cap ? MIN(cap, node->is->cpus) : node->is->cpus;
}

static uint64_t memory_needed(const struct request *request, const struct node *node, uint64_t cpus)
{
    if (request->memory_per_gpu_mb)
        return request->memory_per_gpu_mb * request_gpus(request);
    if (!request->memory_mb)
        return facts_now()->cluster->allocates_memory ? node->is->memory_mb : 0;
    return request->memory_per_cpu ? request->memory_mb * cpus : request->memory_mb;
}

struct share request_share(const struct request *request, const Facts__Partition *partition,
                           const struct node *node, uint32_t cpus)
{
    struct share share = {0};
    uint64_t unit = MAX(node->is->cpu_unit, 1);
    share.of[SHARE_CPUS] = divide_up(cpus, unit) * unit;
    share.of[SHARE_MEMORY] = memory_needed(request, node, share.of[SHARE_CPUS]);
    if (request_is_exclusive(request, partition))
        share.of[SHARE_CPUS] = MAX(share.of[SHARE_CPUS], usable_cpus(partition, node));
    for (uint32_t i = 0; i < request->gres_count; i++)
        share.of[SHARE_GRES + i] = request->gres[i].count;
    return share;
}

static void count_gres(const struct request *request, const struct node *node, bool used,
                       struct share *share)
{
    for (uint32_t i = 0; i < request->gres_count; i++)
        for (uint32_t g = 0; g < node->gres_count; g++)
            if (gres_serves(&node->gres[g], &request->gres[i]))
                share->of[SHARE_GRES + i] += used ? node->gres[g].used : node->gres[g].total;
}

struct share node_capacity(const struct request *request, const Facts__Partition *partition,
                           const struct node *node)
{
    struct share share = {{usable_cpus(partition, node), node->is->memory_mb}};
    count_gres(request, node, false, &share);
    return share;
}

struct share node_allocated(const struct request *request, const struct node *node)
{
    bool tracked = facts_now()->cluster->allocates_memory;
    struct share share = {{node->is->allocated_cpus, tracked ? node->is->allocated_memory_mb : 0}};
    count_gres(request, node, true, &share);
    return share;
}

uint32_t request_nodes_like(const struct request *request, const Facts__Partition *partition,
                            const struct node *node)
{
    struct share capacity = node_capacity(request, partition, node);
    uint64_t pieces = request_cpus_in(request, &capacity) / request->min_node_cpus;
    uint64_t nodes = request->nodes;
    if (pieces)
        nodes = MAX(nodes, divide_up(request->cpus, pieces * request->min_node_cpus));
    for (uint32_t i = 0; i < request->gres_count; i++)
        if (capacity.of[SHARE_GRES + i])
            nodes = MAX(nodes, divide_up(request->gres_in_all[i], capacity.of[SHARE_GRES + i]));
    return MIN(nodes, request->max_nodes ? MAX(request->max_nodes, request->nodes) : UINT32_MAX);
}

uint64_t request_cpus_in(const struct request *request, const struct share *room)
{
    if (!request->memory_per_cpu || !request->memory_mb || request->memory_per_gpu_mb)
        return room->of[SHARE_CPUS];
    return MIN(room->of[SHARE_CPUS], room->of[SHARE_MEMORY] / request->memory_mb);
}

uint64_t share_times(const struct share *room, const struct share *need)
{
    uint64_t times = UINT32_MAX;
    for (size_t i = 0; i < SHARE_SIZE && times; i++)
        if (need->of[i])
            times = MIN(times, room->of[i] / need->of[i]);
    return times;
}
