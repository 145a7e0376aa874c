/* `scontrol show job` and `scontrol show config`, answered by the proxy. */
#include "client/dropin/scontrol.h"

#include "client/dropin/job_order.h"
#include "client/dropin/output.h"
#include "client/dropin/tasks.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct scontrol_options {
    const char *clusters;
    bool all_partitions, one_line, local;
    struct job_ref job; /* id 0 for all */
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
static void narrow(struct job_family *family, struct job_ref ref)
{
    if (ref.form == JOB_REF_WHOLE)
        return;
    for (struct listed_job *row = family->items; row < family->items + family->count; row++) {
        PB(Job) *job = row->job;

        if (ref.form == JOB_REF_TASK && tasks_contain(job->tasks, ref.index)) {
            job->kind = PB_ENUM(JOB_KIND, ARRAY_TASK);
            job->index = ref.index;
            row->tasks = NULL;
        }
        if ((ref.form == JOB_REF_TASK ? job_is_task(job) : job_is_component(job)) &&
            job->index == ref.index) {
            *family = (struct job_family){row, 1};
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

static void print_family(struct job_family family, void *context)
{
    const struct scontrol_options *options = context;

    narrow(&family, options->job);
    for (const struct listed_job *row = family.items; row < family.items + family.count; row++) {
        size_t start = out_length();

        scontrol_print_job(row, options->one_line);
        job_order_add(row, start);
    }
}

static void show_jobs(struct scontrol_options *options)
{
    PB(ListJobsRequest) request = PB_INIT(LIST_JOBS_REQUEST);
    PB(JobFilter) filter = PB_INIT(JOB_FILTER);
    bool names_one_job = options->job.id != 0;

    dropin_need_tested_release("the layout of a job");
    if (dropin_cluster()->federated && !options->local && !options->clusters)
        dropin_pass_on("the cluster is in a federation");
    filter.all_partitions = options->all_partitions;
    request.filter = names_one_job ? NULL : &filter;
    request.job_ids = &options->job.id;
    request.n_job_ids = names_one_job;
    job_list_need("*");
    job_list_fetch(&request, names_one_job, print_family, options);
    if (job_order_print() == 0)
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
    if (id)
        options.job = job_list_read_id(id);

    if (config && options.clusters)
        dropin_pass_on("`show config` names a cluster");
    dropin_connect(options.clusters);
    if (config)
        scontrol_show_config();
    else
        show_jobs(&options);
    dropin_exit(0);
}
