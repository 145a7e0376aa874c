/* The journal's SQLite file. A handle belongs to one thread at a time.
 *
 * The first failure sticks: later statements do nothing, until db_end() reports it. */
#ifndef SLURM_STATUS_DB_H
#define SLURM_STATUS_DB_H

#include "proto/wire.h"

#include <glib.h>
#include <sqlite3.h>

/* The end of a run or a suspension that has not ended. The SQL calls it `open_end()`. */
#define OPEN_END INT64_C(0x7fffffffff)

struct db;

/* Opening for writing creates the file, and refuses one of another schema version. */
struct db *db_open(const char *path, bool writable, GError **error);
void db_close(struct db *db);

void db_begin(struct db *db);

/* Commits, or rolls back and returns the failure's text, to be freed. */
char *db_end(struct db *db);

/* Binds a statement. `sql` must be static. Each letter of `types` takes one argument, which must
 * outlive the statement's use: i for int64_t, t for text, b for a struct span. */
sqlite3_stmt *db_query(struct db *db, const char *sql, const char *types, ...);

/* Moves to the next row. Accepts the NULL that db_query() gives after a failure. */
bool db_next(struct db *db, sqlite3_stmt *statement);

/* Runs a statement to its end, and returns the first column of its last row, or 0. */
int64_t db_run(struct db *db, sqlite3_stmt *statement);

static inline const char *db_text(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text ? text : "";
}

#endif
