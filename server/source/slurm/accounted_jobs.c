/* Operations that look up jobs which the controller has purged. */
#include "cache/family.h"
#include "cache/order.h"
#include "server/source/slurm/accounting.h"
#include "server/source/slurm/accounting_message.h"
#include "server/source/slurm/records.h"
#include "server/source/slurm/values.h"

static void write_row(struct work *work, const struct place *place,
                      const void *context G_GNUC_UNUSED)
{
    const slurmdb_job_rec_t *row = place->record;
    struct job_scratch scratch;
    char canceller[16];
    PB(Job) job = PB_INIT(JOB);
    job_describe(&job, &scratch, place, row->state, (uint32_t)row->exitcode, row->derived_ec);
    job.restarts = compat_row_restarts(row);
    job.name = work_text(work, row->jobname);
    job.uid = accounted_owner(row);
    job.user = user_name(job.uid);
    job.account = work_text(work, row->account);
    job.partition = work_text(work, row->partition);
    job.nodes = work_text(work, g_strcmp0(row->nodes, "None assigned") ? row->nodes : NULL);
    job.submit_time = row->submit;
    job.start_time = time_if_set(row->start);
    job.end_time = time_if_set(row->end);
    job.time_limit_minutes = count32(row->timelimit);
    job.mcs_label = work_text(work, row->mcs_label);
    if (job.state == PB_ENUM(JOB_STATE, CANCELLED) && row->requid < NO_VAL) {
        g_snprintf(canceller, sizeof canceller, "%u", row->requid);
        job.cancelled_by = canceller;
    }
    g_autoptr(TaskSet) tasks =
        place->part == PART_RANGE ? taskset_of_mask(row->array_task_str) : NULL;
    record_pack(work, place, &job, tasks);
}

static void add_place(GArray *places, const slurmdb_job_rec_t *row)
{
    struct place place = place_of(row, row->jobid, row->array_job_id, row->array_task_id,
                                  row->het_job_id, row->het_job_offset);
    g_array_append_val(places, place);
}

static int by_age(const void *first, const void *second)
{
    const slurmdb_job_rec_t *a = ((const struct place *)first)->record;
    const slurmdb_job_rec_t *b = ((const struct place *)second)->record;
    return a->submit != b->submit ? ORDER(a->submit, b->submit) : ORDER(a->db_index, b->db_index);
}

/* An id may have been used before: only rows like a family's newest belong to it. */
static void keep_wanted(GArray *places, GHashTable *asked, const JobsRequest *request,
                        GArray *parents)
{
    g_autoptr(GHashTable) newest = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) all = g_array_copy(places);
    g_array_sort(all, by_age);
    g_array_set_size(places, 0);
    for (guint i = 0; i < all->len; i++) {
        struct place *place = &g_array_index(all, struct place, i);
        g_hash_table_insert(newest, GUINT_TO_POINTER(place->family), place);
    }
    for (guint i = 0; i < all->len; i++) {
        const struct place *place = &g_array_index(all, struct place, i);
        const struct place *model = g_hash_table_lookup(newest, GUINT_TO_POINTER(place->family));
        uint32_t uid = accounted_owner(place->record);
        if (uid != accounted_owner(model->record) ||
            shape_of_kind(place->kind) != shape_of_kind(model->kind) ||
            (request->own_only && uid != request->uid))
            continue;
        if (g_hash_table_contains(asked, GUINT_TO_POINTER(place->family)))
            g_array_append_vals(places, place, 1);
        else if (place == model && parents)
            g_array_append_val(parents, place->family);
    }
}

/* The number of a task or component gives only its own row, so its parent is noted instead. */
static int load_families(struct work *work, const JobsRequest *request, const uint32_t *ids,
                         size_t count, GArray *parents)
{
    slurmdb_job_cond_t condition = {.flags = JOBCOND_FLAG_NO_TRUNC | JOBCOND_FLAG_NO_STEP};
    struct xlist *rows = NULL;
    int code = count ? accounting_query(work, &condition, ids, count, &rows) : 0;
    if (!rows)
        return code;
    g_autoptr(GHashTable) asked = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(struct place));
    for (size_t i = 0; i < count; i++)
        g_hash_table_add(asked, GUINT_TO_POINTER(ids[i]));
    FOR_EACH_IN_LIST (slurmdb_job_rec_t, row, rows)
        add_place(places, row);
    keep_wanted(places, asked, request, parents);
    families_write(work, places, &(struct family_writer){NULL, write_row});
    slurm_list_destroy(rows);
    return 0;
}

static int load_accounted(struct work *work)
{
    g_autoptr(JobsRequest) request = jobs_request_unpack(work);
    g_autoptr(GArray) parents = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    int code =
        request ? load_families(work, request, request->ids, request->n_ids, parents) : EINVAL;
    return code ? code
                : load_families(work, request, (uint32_t *)(void *)parents->data, parents->len,
                                NULL);
}

/* Reaches the database too, by asking for an id that no job can have. */
static int probe(struct work *work)
{
    return load_families(work, &(JobsRequest){0}, &(uint32_t){0xfffffff0}, 1, NULL);
}

static const struct operation accounted_operation = {"accounted_jobs", load_accounted};
static const struct operation probe_operation = {"accounting_probe", probe};
REGISTER_OPERATION(accounted_operation)
REGISTER_OPERATION(probe_operation)
