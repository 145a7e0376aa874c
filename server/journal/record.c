#include "server/journal/record.h"

#include "proto/pb.h"
#include "slurmstatus/v1/accounting.pb-c.h"

struct run {
    int64_t job_id, submit, eligible, started, ended, tasks;
    const char *id, *name;
    int64_t uid, observed;
    const char *user, *account, *partition, *mcs_label;
};

static int64_t class_of(struct db *db, const struct run *run)
{
    static const char *const find_or_add[] = {
        "SELECT id FROM class WHERE uid = ? AND user = ? AND account = ? AND partition_name = ?"
        " AND mcs_label = ? AND observed = ?",
        "INSERT INTO class VALUES(NULL, ?, ?, ?, ?, ?, ?)",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(find_or_add); i++) {
        int64_t id =
            db_run(db, db_query(db, find_or_add[i], "itttti", run->uid, run->user, run->account,
                                run->partition, run->mcs_label, run->observed));
        if (id)
            return id;
    }
    return db_run(db, db_query(db, "SELECT last_insert_rowid()", ""));
}

static void put_run(struct db *db, const struct run *run)
{
    db_run(db, db_query(db, "INSERT OR REPLACE INTO run VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?)",
                        "iiiiiiitt", run->job_id, run->submit, run->eligible, run->started,
                        run->ended, class_of(db, run), run->tasks, run->id, run->name));
    /* A job is in one state at a time, so each run is over when the next is submitted. */
#define NEXT_SUBMIT                                                                                \
    "(SELECT min(submit) FROM run AS n WHERE n.job_id = ?1 AND n.submit > run.submit)"
    db_run(db, db_query(db,
                        "UPDATE run SET ended = " NEXT_SUBMIT
                        " WHERE job_id = ?1 AND ended > " NEXT_SUBMIT,
                        "i", run->job_id));
}

static void put_accounted(struct db *db, const PB(AccountedJob) *job)
{
    if (strcmp(job->state_name, "REVOKED") == 0)
        return; /* it ran on another member of the federation */
    put_run(db, &(struct run){
                    .job_id = job->job_id,
                    .submit = job->submit_time,
                    .eligible = job->eligible_time,
                    /* Some releases give a job that never ran a start equal to its end. */
                    .started = *job->nodes ? job->start_time : 0,
                    .ended = job->end_time ? job->end_time : OPEN_END,
                    .tasks = job->task_count,
                    .id = job->id,
                    .name = job->name,
                    .uid = job->uid,
                    .user = job->user,
                    .account = job->account,
                    .partition = job->partition,
                    .mcs_label = "",
                });
}

void record_accounted(struct db *db, struct span response)
{
    for (struct wire_field field; wire_next(&response, &field);) {
        PB(AccountedJob) *job =
            PB_FN(accounted_job__unpack)(NULL, field.bytes.size, field.bytes.data);
        if (job)
            put_accounted(db, job);
        PB_FN(accounted_job__free_unpacked)(job, NULL);
    }
}

static void put_reason(struct db *db, const PB(Job) *job, int64_t time)
{
    db_run(db, db_query(db,
                        "INSERT OR REPLACE INTO reason SELECT ?1, ?2, ?3 WHERE ?3 != coalesce("
                        " (SELECT reason FROM reason WHERE job_id = ?1 AND seen >= ?4"
                        "  ORDER BY seen DESC LIMIT 1), '')",
                        "iiti", (int64_t)job->job_id, time, job->reason, job->submit_time));
}

static void put_suspension(struct db *db, const PB(Job) *job, const struct observation *seen)
{
    int64_t job_id = job->job_id;
    int64_t turned = job->suspend_time ? job->suspend_time : seen->time;
    if (job->state == PB_ENUM(JOB_STATE, RUNNING) && !job->suspend_time)
        return;
    db_run(db,
           db_query(db, "UPDATE suspension SET ended = ? WHERE job_id = ? AND ended = open_end()",
                    "ii", job->end_time ? job->end_time : turned, job_id));
    if (job->state == PB_ENUM(JOB_STATE, SUSPENDED) && !seen->gone)
        db_run(db, db_query(db, "INSERT OR REPLACE INTO suspension VALUES(?, ?, open_end())", "ii",
                            job_id, turned));
}

static void put_observed_run(struct db *db, const PB(Job) *job, const struct observation *seen)
{
    int64_t job_id = job->job_id;
    if (seen->gone && !job->end_time) {
        db_run(db,
               db_query(db, "UPDATE run SET ended = ? WHERE job_id = ? AND id = ? AND ended > ?1",
                        "iit", seen->time, job_id, job->id));
        return;
    }
    /* A requeued job is pending for a while under its old submission time. */
    if (!job->start_time &&
        db_run(db, db_query(db, "SELECT started FROM run WHERE job_id = ? AND submit = ?", "ii",
                            job_id, job->submit_time)))
        return;
    put_run(db, &(struct run){
                    .job_id = job_id,
                    .submit = job->submit_time,
                    .eligible = job->eligible_time,
                    .started = *job->nodes ? job->start_time : 0,
                    .ended = job->end_time ? job->end_time : OPEN_END,
                    .tasks = seen->tasks,
                    .id = job->id,
                    .name = job->name,
                    .uid = job->uid,
                    .observed = true,
                    .user = job->user,
                    .account = job->account,
                    .partition = job->partition,
                    .mcs_label = job->mcs_label,
                });
}

static void put_result(struct db *db, const PB(Job) *job, const struct observation *seen)
{
    int64_t job_id = job->job_id;
    if (job->kind == PB_ENUM(JOB_KIND, ARRAY_RANGE))
        return;
    if (job->final && job->state != PB_ENUM(JOB_STATE, UNSPECIFIED))
        db_run(db, db_query(db, "INSERT OR REPLACE INTO result VALUES(?, ?, ?)", "iib", job_id,
                            job->end_time, seen->packed));
    else
        db_run(db, db_query(db, "DELETE FROM result WHERE job_id = ?", "i", job_id));
}

void record_observed(struct db *db, const struct observation *observation)
{
    PB(Job) *job = PB_FN(job__unpack)(NULL, observation->packed.size, observation->packed.data);
    if (!job)
        return;
    if (job->state == PB_ENUM(JOB_STATE, PENDING))
        put_reason(db, job, observation->time);
    put_suspension(db, job, observation);
    if (observation->keep_runs) {
        put_observed_run(db, job, observation);
        put_result(db, job, observation);
    }
    PB_FN(job__free_unpacked)(job, NULL);
}

void record_interruption(struct db *db, int64_t time)
{
    db_run(db, db_query(db,
                        "UPDATE run SET ended = ? WHERE ended = open_end()"
                        " AND class IN (SELECT id FROM class WHERE observed)",
                        "i", time));
    db_run(db, db_query(db, "UPDATE suspension SET ended = max(began, ?) WHERE ended = open_end()",
                        "i", time));
}

void recall_coverage(struct db *db, GArray *periods)
{
    sqlite3_stmt *row = db_query(db, "SELECT began, ended FROM coverage", "");
    while (db_next(db, row))
        periods_add(periods,
                    (struct period){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)});
}

void record_coverage(struct db *db, struct period period)
{
    if (period.to < period.from)
        return;
#define TOUCHING " FROM coverage WHERE began <= ?2 + 1 AND ended >= ?1 - 1"
    sqlite3_stmt *row = db_query(db, "SELECT began, ended" TOUCHING, "ii", period.from, period.to);
    while (db_next(db, row)) {
        period.from = MIN(period.from, sqlite3_column_int64(row, 0));
        period.to = MAX(period.to, sqlite3_column_int64(row, 1));
    }
    db_run(db, db_query(db, "DELETE" TOUCHING, "ii", period.from, period.to));
    db_run(db, db_query(db, "INSERT INTO coverage VALUES(?, ?)", "ii", period.from, period.to));
}

void record_forget_before(struct db *db, int64_t time)
{
    static const char *const statements[] = {
        "DELETE FROM coverage WHERE ended < ?",
        "UPDATE coverage SET began = ?1 WHERE began < ?1",
        "DELETE FROM run WHERE ended < ?",
        "DELETE FROM suspension WHERE ended < ?",
        "DELETE FROM result WHERE ended < ?",
        ("DELETE FROM reason WHERE seen < ? AND NOT EXISTS (SELECT 1 FROM run"
         " WHERE run.job_id = reason.job_id AND run.submit <= reason.seen)"),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(statements); i++)
        db_run(db, db_query(db, statements[i], "i", time));
}

static uint32_t digest(int64_t submit, struct span name, const char *account, const char *partition)
{
    g_autoptr(GBytes) name_bytes = g_bytes_new_static(name.data, name.size);
    const uint32_t parts[] = {g_bytes_hash(name_bytes), g_str_hash(account), g_str_hash(partition)};
    uint32_t hash = (uint32_t)submit;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        hash = hash * 0x9e3779b1 + parts[i];
    return MAX(hash, 1);
}

uint32_t waiting_digest(const struct job *job)
{
    if (job->state != PB_ENUM(JOB_STATE, PENDING) || job->tasks)
        return 0;
    return digest((int64_t)job_peek(job_brief(job), JOB_FIELD_SUBMIT_TIME), job_name(job),
                  job->account, job->partition);
}

static uint32_t row_digest(sqlite3_stmt *row)
{
    const uint8_t *name = sqlite3_column_text(row, 3);
    return digest(sqlite3_column_int64(row, 2), (struct span){name, sqlite3_column_bytes(row, 3)},
                  (const char *)sqlite3_column_text(row, 4),
                  (const char *)sqlite3_column_text(row, 5));
}

void recall_open_runs(struct db *db, GHashTable *jobs)
{
    g_autoptr(GPtrArray) unchanged = g_ptr_array_new();
    sqlite3_stmt *row = db_query(db,
                                 "SELECT job_id, eligible, submit, name, account,"
                                 " partition_name FROM run JOIN class ON class.id = run.class"
                                 " WHERE ended = open_end()",
                                 "");
    while (db_next(db, row)) {
        void *number = GUINT_TO_POINTER(sqlite3_column_int64(row, 0));
        uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(jobs, number));
        if (!sqlite3_column_int64(row, 1) && known == row_digest(row))
            g_ptr_array_add(unchanged, number);
        else
            g_hash_table_insert(jobs, number, NULL);
    }
    for (guint i = 0; i < unchanged->len; i++)
        if (g_hash_table_lookup(jobs, unchanged->pdata[i]))
            g_hash_table_remove(jobs, unchanged->pdata[i]);
}

void recall_results(struct db *db, int64_t most, void (*visit)(struct span packed, void *context),
                    void *context)
{
    sqlite3_stmt *row = db_query(db,
                                 "SELECT job FROM result WHERE ended >= coalesce((SELECT ended FROM"
                                 " result ORDER BY ended DESC LIMIT 1 OFFSET ?), 0) ORDER BY ended",
                                 "i", most);
    while (db_next(db, row)) {
        const uint8_t *packed = sqlite3_column_blob(row, 0);
        visit((struct span){packed, sqlite3_column_bytes(row, 0)}, context);
    }
}
