#include "server/query/ids.h"

/* Bounds the work and memory of one request's ranges: the sum of their highest task numbers and of
 * the tasks that they name. */
#define MOST_RANGE_SPAN 16000000

static uint64_t span_of_range(const struct job_ref *ref)
{
    const char *at = ref->tasks;
    uint64_t named = 0;
    uint32_t highest = 0;
    for (struct task_run run; task_run_next(&at, ref->tasks + ref->tasks_length, &run);) {
        named += (run.last - run.first) / run.step + 1;
        highest = MAX(highest, run.last);
    }
    return MAX(named, highest);
}

bool ids_are_few_enough(struct call *call, size_t count)
{
    if (count > MOST_IDS)
        call_fail(call, CALL_RESOURCE_EXHAUSTED, "%zu ids are more than the limit of %d a request",
                  count, MOST_IDS);
    return count <= MOST_IDS;
}

bool ids_parse(struct call *call, char *const *texts, size_t count, struct ids *ids)
{
    if (!ids_are_few_enough(call, count))
        return false;
    *ids = (struct ids){texts, call_alloc(call, count * sizeof *ids->refs), count};
    uint64_t span = 0;
    for (size_t i = 0; i < count; i++) {
        struct job_ref *ref = &ids->refs[i];
        if (job_ref_parse(texts[i], ref))
            *ref = (struct job_ref){0};
        ids->name_clusters |= ref->cluster != NULL;
        span += ref->form == JOB_REF_TASKS ? span_of_range(ref) : 0;
    }
    if (span > MOST_RANGE_SPAN)
        call_fail(call, CALL_RESOURCE_EXHAUSTED,
                  "the ranges span more than the limit of %d array tasks a request",
                  MOST_RANGE_SPAN);
    return span <= MOST_RANGE_SPAN;
}

bool ids_check_cluster(struct ids *ids, const struct cluster *cluster)
{
    if (!ids->name_clusters || !*cluster->name)
        return !ids->name_clusters;
    for (size_t i = 0; i < ids->count; i++)
        if (ids->refs[i].cluster && g_ascii_strcasecmp(ids->refs[i].cluster, cluster->name) != 0)
            ids->refs[i].id = 0;
    return true;
}

char *ids_problem(const struct ids *ids, size_t index, const struct cluster *cluster)
{
    struct job_ref ref;
    const char *problem = job_ref_parse(ids->texts[index], &ref);
    if (problem)
        return g_strdup(problem);
    return g_strdup_printf("this proxy serves the cluster '%s', not '%.64s'", cluster->name,
                           ref.cluster);
}
