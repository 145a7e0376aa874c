#include "client/statusctl/steps.h"

#include <stdlib.h>
#include <string.h>

#include "client/lib/batch.h"
#include "client/statusctl/table.h"
#include "proto/job_id.h"
#include "slurmstatus/v1/accounting.pb-c.h"

static struct ss_batches batches;
static PB(GetAccountingResponse) **replies; /* for each batch, sorted by family() */

static uint32_t family(const PB(AccountedJob) *job)
{
    return job->parent_id ? job->parent_id : job->job_id;
}

static int by_family(const void *a, const void *b)
{
    const PB(AccountedJob) *one = *(void *const *)a, *other = *(void *const *)b;
    if (family(one) != family(other))
        return family(one) < family(other) ? -1 : 1;
    return (one->index > other->index) - (one->index < other->index);
}

/* Accounting takes no range of tasks, so the whole array stands for one. */
static char *accounting_id(const char *id)
{
    size_t length = strcspn(id, "[;");
    return must(strndup(id, id[length] == '[' ? length - 1 : length));
}

void steps_load(struct strings ids)
{
    struct slurmstatus_error error;
    if (ss_batches_make(&batches, command_client(), ids.items, ids.count,
                        command_deadline(SS_DEFAULT_TIMEOUT_MS), &error) < 0)
        die_of(&error);
    replies = must(calloc(batches.count + 1, sizeof *replies));
    for (size_t i = 0; i < batches.count; i++) {
        const struct ss_batch *batch = &batches.items[i];
        if (!batch->route)
            continue;
        struct strings bare = {0};
        for (size_t id = 0; id < batch->count; id++)
            strings_add(&bare, accounting_id(batch->ids[id]));
        PB(GetAccountingRequest) request = PB_INIT(GET_ACCOUNTING_REQUEST);
        request.ids = bare.items;
        request.n_ids = bare.count;
        request.with_steps = true;
        request.max_age = command_max_age();
        replies[i] = command_call(batch->cluster, SS_METHOD("AccountingService", "GetAccounting"),
                                  &request, &PB_FN(get_accounting_response__descriptor));
        if (replies[i]->n_jobs)
            qsort(replies[i]->jobs, replies[i]->n_jobs, sizeof *replies[i]->jobs, by_family);
    }
}

static bool is_named(const struct job_ref *ref, const PB(AccountedJob) *job)
{
    if (ref->form != JOB_REF_TASKS)
        return ref->form == JOB_REF_WHOLE || job->index == ref->index;
    return task_runs_contain(ref->tasks, ref->tasks + ref->tasks_length, job->index);
}

typedef void job_f(const PB(AccountedJob) *job, void *context);

static void each_in_reply(const PB(GetAccountingResponse) *reply, const struct job_ref *ref,
                          job_f *visit, void *context)
{
    size_t low = 0;
    for (size_t high = reply->n_jobs; low < high;) {
        size_t middle = (low + high) / 2;
        if (family(reply->jobs[middle]) < ref->id)
            low = middle + 1;
        else
            high = middle;
    }
    size_t at = low;
    for (; at < reply->n_jobs && family(reply->jobs[at]) == ref->id; at++)
        if (is_named(ref, reply->jobs[at]))
            visit(reply->jobs[at], context);
    /* A task can also be named by its own number. */
    for (size_t i = 0; at == low && ref->form == JOB_REF_WHOLE && i < reply->n_jobs; i++)
        if (reply->jobs[i]->job_id == ref->id)
            visit(reply->jobs[i], context);
}

static void each_job_named(const char *id, job_f *visit, void *context)
{
    struct job_ref ref;
    if (job_ref_parse(id, &ref))
        return;
    for (size_t i = 0; i < batches.count; i++) {
        const char *cluster = batches.items[i].cluster;
        if (replies[i] && strcmp(cluster ? cluster : "", ref.cluster ? ref.cluster : "") == 0)
            each_in_reply(replies[i], &ref, visit, context);
    }
}

static void put_steps(const PB(AccountedJob) *job, void *context)
{
    struct strbuf *out = context;
    for (size_t i = 0; i < job->n_steps; i++) {
        strbuf_add(out, out->data[out->size - 1] == '[' ? "{\"job\":" : ",{\"job\":");
        pbjson_string(out, job->id);
        strbuf_add(out, ",");
        pbjson_members(out, job->steps[i], NULL);
        strbuf_add(out, "}");
    }
}

void steps_json(struct strbuf *out, const char *id)
{
    strbuf_add(out, ",\"steps\":[");
    each_job_named(id, put_steps, out);
    strbuf_add(out, "]");
}

static void add_rows(const PB(AccountedJob) *job, void *table)
{
    for (size_t i = 0; i < job->n_steps; i++) {
        const PB(AccountedStep) *step = job->steps[i];
        const PB(Usage) *usage = step->usage;
        uint64_t cpu_us = usage ? usage->user_cpu_us + usage->system_cpu_us : 0;
        table_cell(table, "%s.%s", job->id, step->step);
        table_cell(table, "%s", step->state_name);
        table_cell(table, "%s", step->name);
        table_cell(table, "%u:%u", step->exit_code, step->signal);
        table_cell(table, "%s", format_duration(step->elapsed_seconds).text);
        table_cell(table, "%s", format_duration((int64_t)(cpu_us / 1000000)).text);
        table_cell(table, "%s",
                   usage && usage->measured ? format_bytes(usage->max_rss_bytes).text : "");
    }
}

void steps_print_table(struct strings ids)
{
    struct table *table = table_new("STEP\tSTATE\tNAME\t>EXIT\t>ELAPSED\t>CPU\t>PEAK_MEMORY");
    for (size_t i = 0; i < ids.count; i++)
        each_job_named(ids.items[i], add_rows, table);
    putchar('\n');
    table_print(table);
}
