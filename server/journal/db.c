#include "server/journal/db.h"

#include "server/log.h"

#include <fcntl.h>
#include <unistd.h>

#define SCHEMA_VERSION 1
#define BUSY_TIMEOUT_MS 2000

/* A run is one submission of a job; a requeue begins another. It is not eligible from `submit`,
 * pending from `eligible` and running from `started`, until `ended`. A stage that it never reached
 * has 0. Runs that are counted and shown alike share a `class`. The index holds all that a count
 * needs. */
static const char schema[] =
    "CREATE TABLE class(id INTEGER PRIMARY KEY, uid INTEGER NOT NULL, user TEXT NOT NULL,"
    "  account TEXT NOT NULL, partition_name TEXT NOT NULL, mcs_label TEXT NOT NULL,"
    "  observed INTEGER NOT NULL, UNIQUE(uid, user, account, partition_name, mcs_label, observed));"
    "CREATE TABLE run(job_id INTEGER NOT NULL, submit INTEGER NOT NULL, eligible INTEGER NOT NULL,"
    "  started INTEGER NOT NULL, ended INTEGER NOT NULL, class INTEGER NOT NULL,"
    "  tasks INTEGER NOT NULL, id TEXT NOT NULL, name TEXT NOT NULL,"
    "  PRIMARY KEY(job_id, submit)) WITHOUT ROWID;"
    "CREATE INDEX run_by_end ON run(ended, submit, eligible, started, class, tasks);"
    "CREATE TABLE suspension(job_id INTEGER NOT NULL, began INTEGER NOT NULL,"
    "  ended INTEGER NOT NULL, PRIMARY KEY(job_id, began)) WITHOUT ROWID;"
    "CREATE TABLE reason(job_id INTEGER NOT NULL, seen INTEGER NOT NULL, reason TEXT NOT NULL,"
    "  PRIMARY KEY(job_id, seen)) WITHOUT ROWID;"
    "CREATE TABLE result(job_id INTEGER PRIMARY KEY, ended INTEGER NOT NULL, job BLOB NOT NULL);"
    "CREATE INDEX result_by_end ON result(ended);"
    "CREATE TABLE coverage(began INTEGER PRIMARY KEY, ended INTEGER NOT NULL);"
    "PRAGMA user_version = " G_STRINGIFY(SCHEMA_VERSION);

struct db {
    sqlite3 *sqlite;
    GHashTable *statements; /* by the address of their SQL */
    char *failure;
};

static bool check(struct db *db, int code)
{
    if (code != SQLITE_OK && code != SQLITE_ROW && code != SQLITE_DONE && !db->failure)
        db->failure = g_strdup(sqlite3_errmsg(db->sqlite));
    return !db->failure;
}

static void execute(struct db *db, const char *sql)
{
    if (!db->failure)
        check(db, sqlite3_exec(db->sqlite, sql, NULL, NULL, NULL));
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

static void open_end(sqlite3_context *context, int count G_GNUC_UNUSED,
                     sqlite3_value **values G_GNUC_UNUSED)
{
    sqlite3_result_int64(context, OPEN_END);
}

/* A write-ahead log survives a kill at any point, and lets counts run beside the writer. */
static void prepare_for_writing(struct db *db)
{
    execute(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "PRAGMA journal_size_limit = 16777216");
    db_begin(db);
    int64_t version = db_run(db, db_query(db, "PRAGMA user_version", ""));
    if (version == 0)
        execute(db, schema);
    else if (version != SCHEMA_VERSION)
        db->failure = g_strdup_printf("it has schema version %d, and this program reads version %d",
                                      (int)version, SCHEMA_VERSION);
    db->failure = db_end(db);
}

struct db *db_open(const char *path, bool writable, GError **error)
{
    /* The file holds everyone's jobs. SQLite gives its log files the same mode. */
    int created = writable ? open(path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600) : -1;
    if (created >= 0)
        close(created);

    struct db *db = g_new0(struct db, 1);
    db->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    int flags = SQLITE_OPEN_NOMUTEX | (writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY);
    if (check(db, sqlite3_open_v2(path, &db->sqlite, flags, NULL))) {
        sqlite3_busy_timeout(db->sqlite, BUSY_TIMEOUT_MS);
        check(db,
              sqlite3_create_function(db->sqlite, "open_end", 0, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
                                      NULL, open_end, NULL, NULL));
        if (writable)
            prepare_for_writing(db);
    }
    if (!db->failure)
        return db;
    fail(error, "cannot open the journal %s: %s", path, db->failure);
    db_close(db);
    return NULL;
}

void db_close(struct db *db)
{
    g_hash_table_unref(db->statements);
    sqlite3_close(db->sqlite);
    g_free(db->failure);
    g_free(db);
}

void db_begin(struct db *db)
{
    execute(db, "BEGIN");
}

static void reset(void *sql G_GNUC_UNUSED, void *statement, void *context G_GNUC_UNUSED)
{
    sqlite3_reset(statement);
}

char *db_end(struct db *db)
{
    g_hash_table_foreach(db->statements, reset, NULL);
    execute(db, "COMMIT");
    if (!sqlite3_get_autocommit(db->sqlite))
        sqlite3_exec(db->sqlite, "ROLLBACK", NULL, NULL, NULL);
    return g_steal_pointer(&db->failure);
}

sqlite3_stmt *db_query(struct db *db, const char *sql, const char *types, ...)
{
    if (db->failure)
        return NULL;
    sqlite3_stmt *statement = g_hash_table_lookup(db->statements, sql);
    if (!statement) {
        if (!check(db, sqlite3_prepare_v2(db->sqlite, sql, -1, &statement, NULL)))
            return NULL;
        g_hash_table_insert(db->statements, (void *)sql, statement);
    }
    sqlite3_reset(statement);

    va_list values;
    va_start(values, types);
    for (int place = 1; *types; types++, place++) {
        if (*types == 'i') {
            check(db, sqlite3_bind_int64(statement, place, va_arg(values, int64_t)));
        } else if (*types == 't') {
            check(db, sqlite3_bind_text(statement, place, va_arg(values, char *), -1, NULL));
        } else {
            struct span bytes = va_arg(values, struct span);
            check(db, sqlite3_bind_blob64(statement, place, bytes.data, bytes.size, NULL));
        }
    }
    va_end(values);
    return statement;
}

bool db_next(struct db *db, sqlite3_stmt *statement)
{
    if (db->failure)
        return false;
    int code = sqlite3_step(statement);
    return check(db, code) && code == SQLITE_ROW;
}

int64_t db_run(struct db *db, sqlite3_stmt *statement)
{
    int64_t value = 0;
    while (db_next(db, statement))
        value = sqlite3_column_int64(statement, 0);
    return value;
}
