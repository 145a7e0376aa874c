/* squeue, answered by the proxy. */
#include "client/dropin/squeue.h"

#include "client/dropin/job_order.h"
#include "client/dropin/output.h"
#include "client/dropin/tasks.h"

#include <string.h>
#include <time.h>

static void print_date(void)
{
    time_t now = present_moment();
    struct tm local;
    char date[64];

    if (localtime_r(&now, &local) && strftime(date, sizeof date, "%a %b %d %T %Y\n", &local))
        out_text(date);
}

static void print_each_task(const struct listed_job *range, bool whole)
{
    PB(Job) task = *range->job;
    struct listed_job row = {.job = &task};

    if (!whole && strstr(range->tasks, "..."))
        dropin_pass_on("SQUEUE_ARRAY is set and a list of tasks is cut short");
    task.kind = PB_ENUM(JOB_KIND, ARRAY_TASK);
    for (struct task_cursor cursor = {.rest = task.tasks}; tasks_next(&cursor);) {
        /* squeue leaves out the end of a range that has a step. */
        if (cursor.run.step > 1 && cursor.task == cursor.run.last)
            continue;
        task.index = cursor.task;
        squeue_print_job(&row);
    }
}

static void print_chosen(const struct listed_job *row, const struct squeue_options *options)
{
    size_t start = out_length();

    if (options->each_task && row->tasks)
        print_each_task(row, options->whole_ranges);
    else
        squeue_print_job(row);
    job_order_add(row, start);
}

int main(int argc, char **argv)
{
    dropin_begin("squeue", argc, argv);
    struct squeue_options options = squeue_read_options(argc, argv);
    const struct dropin_cluster *cluster = dropin_connect(options.clusters);

    if (cluster->federated && !options.local && !options.clusters)
        dropin_pass_on("the cluster is in a federation");
    if (options.only_state && cluster->release < SLURM_RELEASE(24, 11))
        dropin_pass_on("--only-job-state is not known for this release");
    squeue_plan_layout(&options);
    job_order_plan(options.sort);

    if (options.long_listing && !options.no_header)
        print_date();
    if (options.clusters && !options.no_header)
        out_printf("CLUSTER: %s\n", cluster->name);
    squeue_select(&options, print_chosen);
    if (!options.no_header)
        squeue_print_header();
    job_order_print();
    dropin_exit(0);
}
