/* squeue's --nodelist. */
#include "client/dropin/hosts.h"
#include "client/dropin/squeue.h"

#include <stdlib.h>
#include <string.h>

#define NAMED_MAX 65536

struct node_filter {
    struct words names; /* sorted */
    bool *seen;         /* for each name */
    bool matched;
};

static int by_name(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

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
    char **found = bsearch(&name, filter->names.items, filter->names.count, sizeof name, by_name);

    if (found)
        filter->seen[found - filter->names.items] = filter->matched = true;
}

void squeue_keep_on_nodes(struct job_list list, const char *nodes)
{
    struct node_filter filter = {0};

    hosts_each(nodes, add_name, &filter);
    if (filter.names.count == 0)
        dropin_pass_on("a list is empty");
    qsort(filter.names.items, filter.names.count, sizeof(char *), by_name);
    filter.seen = dropin_alloc(filter.names.count, sizeof *filter.seen);
    for (struct listed_job *row = list.items; row < list.items + list.count; row++) {
        filter.matched = false;
        hosts_each(row->job->nodes, look_up, &filter);
        if (!filter.matched)
            row->job = NULL;
    }
    /* Only Slurm can tell an idle node from a host name or a mistake. */
    for (size_t i = 0; i < filter.names.count; i++) {
        if (!filter.seen[i])
            dropin_pass_on("no job shows that `%s` is a node", filter.names.items[i]);
    }
}
