/* `scontrol show job` and `scontrol show config`, answered by the proxy. */
#include "client/dropin/scontrol.h"

#include "client/dropin/output.h"
#include "client/dropin/tasks.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct scontrol_options {
    const char *clusters;
    bool all_partitions, one_line, local;
};

static struct scontrol_options read_options(int argc, char **argv)
{
    enum {
        HIDE = 256,
        LOCAL,
        NOT_SERVED
    };
    /* Those that are not served keep an abbreviation as ambiguous as in Slurm. */
    static const struct option long_options[] = {
        {"all", no_argument, NULL, 'a'},
        {"autocomplete", required_argument, NULL, NOT_SERVED},
        {"cluster", required_argument, NULL, 'M'},
        {"clusters", required_argument, NULL, 'M'},
        {"help", no_argument, NULL, NOT_SERVED},
        {"hide", no_argument, NULL, HIDE},
        {"local", no_argument, NULL, LOCAL},
        {"oneliner", no_argument, NULL, 'o'},
        {0},
    };
    static const char *const variables[] = {"SCONTROL_ALL", "SCONTROL_LOCAL", NULL};
    struct scontrol_options options = {
        .clusters = getenv("SLURM_CLUSTERS"),
        .all_partitions = getenv("SCONTROL_ALL") != NULL,
        .local = getenv("SCONTROL_LOCAL") != NULL,
    };

    dropin_check_environment("SCONTROL_", variables);
    for (int option; (option = getopt_long(argc, argv, "aM:o", long_options, NULL)) != -1;) {
        if (option == 'a' || option == HIDE)
            options.all_partitions = option == 'a';
        else if (option == 'M')
            options.clusters = optarg;
        else if (option == 'o')
            options.one_line = true;
        else if (option == LOCAL)
            options.local = true;
        else
            dropin_pass_on("an option near `%s` is not served", argv[optind - (optind > 1)]);
    }
    return options;
}

/* Leaves the one task or component that `ref` names, if it names one. */
static void narrow(struct job_list *list, struct job_ref ref)
{
    if (ref.form == JOB_REF_WHOLE)
        return;
    for (struct listed_job *row = list->items; row < list->items + list->count; row++) {
        PB(Job) *job = row->job;

        if (ref.form == JOB_REF_TASK && tasks_contain(job->tasks, ref.index)) {
            job->kind = PB_ENUM(JOB_KIND, ARRAY_TASK);
            job->index = ref.index;
            row->tasks = NULL;
        }
        if ((ref.form == JOB_REF_TASK ? job_is_task(job) : job_is_component(job)) &&
            job->index == ref.index) {
            *list = (struct job_list){row, 1};
            return;
        }
    }
    if (ref.form == JOB_REF_COMPONENT)
        dropin_pass_on("job %u has no component %u", ref.id, ref.index);
    const char *complaint = dropin_format("Job %u_%u not found\n", ref.id, ref.index);
    if (dropin_release() >= SLURM_RELEASE(26, 5))
        dropin_warn(complaint);
    else
        out_text(complaint);
    dropin_exit(1);
}

static int by_position(const void *left, const void *right)
{
    return COMPARE(((const struct listed_job *)left)->position,
                   ((const struct listed_job *)right)->position);
}

static void show_jobs(const struct scontrol_options *options, struct job_ref ref)
{
    PB(ListJobsRequest) request = PB_INIT(LIST_JOBS_REQUEST);
    PB(JobFilter) filter = PB_INIT(JOB_FILTER);
    struct record_style style = {.one_line = options->one_line};
    bool any_wckey = false;

    dropin_need_tested_release("the layout of a job");
    if (dropin_cluster()->federated && !options->local && !options->clusters)
        dropin_pass_on("the cluster is in a federation");
    filter.all_partitions = options->all_partitions;
    request.filter = ref.id ? NULL : &filter;
    request.job_ids = &ref.id;
    request.n_job_ids = ref.id != 0;
    job_list_need("*");
    struct job_list list = job_list_fetch(&request, ref.id != 0);
    narrow(&list, ref);
    qsort(list.items, list.count, sizeof *list.items, by_position);

    /* Where keys are tracked, every job has one. */
    for (size_t i = 0; i < list.count; i++)
        any_wckey |= text_is_set(list.items[i].job->wckey);
    style.with_wckey = any_wckey && scontrol_tracks_wckeys();
    for (size_t i = 0; i < list.count; i++)
        scontrol_print_job(&list.items[i], style);
    if (list.count == 0)
        out_text("No jobs in the system\n");
}

static bool abbreviates(const char *word, const char *whole, size_t shortest)
{
    return strlen(word) >= shortest && strncasecmp(word, whole, strlen(word)) == 0;
}

int main(int argc, char **argv)
{
    dropin_begin("scontrol", argc, argv);
    struct scontrol_options options = read_options(argc, argv);
    char **words = argv + optind;
    int count = argc - optind;

    if (count < 2 || count > 3 || !abbreviates(words[0], "show", 3))
        dropin_pass_on("only `show job` and `show config` are served");
    char *id = dropin_format("%s", words[1]);
    const char *entity = strsep(&id, "=");
    bool config = count == 2 && !id && abbreviates(entity, "config", 3);
    bool jobs =
        (count == 2 || !id) && (abbreviates(entity, "jobs", 3) || abbreviates(entity, "jobid", 3));
    if (!config && !jobs)
        dropin_pass_on("only `show job` and `show config` are served");
    if (count == 3)
        id = words[2];
    struct job_ref ref = id ? job_list_read_id(id) : (struct job_ref){.form = JOB_REF_WHOLE};

    if (config && options.clusters)
        dropin_pass_on("`show config` names a cluster");
    dropin_connect(options.clusters);
    if (config)
        scontrol_show_config();
    else
        show_jobs(&options, ref);
    dropin_exit(0);
}
