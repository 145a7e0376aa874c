/* squeue's --nodelist. */
#include "client/dropin/hosts.h"
#include "client/dropin/squeue.h"

#define NAMED_MAX 65536

struct node_filter {
    struct words names; /* sorted */
    bool *seen;         /* for each name */
    bool matched;
};

static void add_name(const char *name, void *context)
{
    struct node_filter *filter = context;

    if (filter->names.count == NAMED_MAX)
        dropin_pass_on("more than %d nodes are named", NAMED_MAX);
    words_split(&filter->names, name);
}

static void look_up(const char *name, void *context)
{
    struct node_filter *filter = context;
    char **found = words_find(filter->names, name);

    if (found)
        filter->seen[found - filter->names.items] = filter->matched = true;
}

struct node_filter *node_filter_new(const char *host_list)
{
    struct node_filter *filter = dropin_alloc(1, sizeof *filter);

    hosts_each(host_list, add_name, filter);
    if (filter->names.count == 0)
        dropin_pass_on("a list is empty");
    words_sort(filter->names);
    filter->seen = dropin_alloc(filter->names.count, sizeof *filter->seen);
    job_list_need("nodes");
    return filter;
}

bool node_filter_matches(struct node_filter *filter, const char *host_list)
{
    filter->matched = false;
    hosts_each(host_list, look_up, filter);
    return filter->matched;
}

void node_filter_check(const struct node_filter *filter)
{
    /* Only Slurm can tell an idle node from a host name or a mistake. */
    for (size_t i = 0; i < filter->names.count; i++) {
        if (!filter->seen[i])
            dropin_pass_on("no job shows that `%s` is a node", filter->names.items[i]);
    }
}
