#include "base/clock.h"
#include "store/internal.h"

int store_add_sandbox(struct store *store, const char *name, bool lasting, const json_t *definition,
                      int64_t *id, struct error *error)
{
    /* An id that a rollback took out of the table may still be that of a running sandbox. */
    sqlite3_stmt *insert = store_query(
        store,
        "INSERT INTO sandboxes (id, name, lasting, created, definition)"
        " SELECT next, coalesce(?, 'run-' || next), ?, ?, ?"
        " FROM (SELECT max(coalesce(max(id), 0), ?) + 1 AS next FROM sandboxes)",
        "tiiji", name, (int64_t)lasting, clock_now(), definition, store->last_sandbox_id);

    int r = store_write(store, insert, error);
    if (r == 0)
        *id = store->last_sandbox_id = sqlite3_last_insert_rowid(store->database);
    return r;
}

int store_set_runtime(struct store *store, int64_t sandbox, const json_t *runtime,
                      struct error *error)
{
    int r = store_write(
        store,
        store_query(store, "UPDATE sandboxes SET runtime = ? WHERE id = ?", "ji", runtime, sandbox),
        error);

    /* A commit that failed since has taken the row with it. */
    if (r == 0 && runtime && sqlite3_changes(store->database) == 0)
        return error_set(error, EIO,
                         "the database could not take the sandbox's record; is its disk full?");
    return r;
}

int store_set_removed(struct store *store, int64_t sandbox, struct error *error)
{
    return store_write(store,
                       store_query(store,
                                   "UPDATE sandboxes SET removed = ?, runtime = NULL WHERE id = ?",
                                   "ii", clock_now(), sandbox),
                       error);
}

json_t *store_json_column(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? json_loads(text, 0, NULL) : NULL;
}

int store_each_sandbox(struct store *store, void (*visit)(void *, const struct sandbox_record *),
                       void *context, struct error *error)
{
    sqlite3_stmt *row = store_query(
        store,
        "SELECT id, name, lasting, created, definition, runtime, document, max(revision),"
        " unbound"
        " FROM sandboxes LEFT JOIN policies ON sandbox = id WHERE removed IS NULL GROUP BY id",
        "");
    int status;

    while ((status = sqlite3_step(row)) == SQLITE_ROW) {
        struct sandbox_record record = {
            .id = sqlite3_column_int64(row, 0),
            .name = (const char *)sqlite3_column_text(row, 1),
            .lasting = sqlite3_column_int(row, 2),
            .created = sqlite3_column_int64(row, 3),
            .definition = store_json_column(row, 4),
            .runtime = store_json_column(row, 5),
            .policy = store_json_column(row, 6),
            .revision = sqlite3_column_int(row, 7),
            .unbound = store_json_column(row, 8),
        };
        visit(context, &record);
        json_decref(record.definition);
        json_decref(record.runtime);
        json_decref(record.policy);
        json_decref(record.unbound);
    }
    return store_finish(store, row, status, error);
}
