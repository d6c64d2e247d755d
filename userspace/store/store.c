#include <stdarg.h>

#include "base/memory.h"
#include "store/internal.h"

/* migrations[N] takes a database from format N to N + 1. A released one never changes. */
static const char *const migrations[] = {
    "CREATE TABLE sandboxes ("
    " id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, lasting INTEGER NOT NULL,"
    " created INTEGER NOT NULL, removed INTEGER, definition TEXT NOT NULL, runtime TEXT) STRICT;"
    "CREATE INDEX sandboxes_by_name ON sandboxes (name);"
    "CREATE TABLE policies ("
    " sandbox INTEGER NOT NULL REFERENCES sandboxes, revision INTEGER NOT NULL,"
    " time INTEGER NOT NULL, origin TEXT NOT NULL, document TEXT NOT NULL, unbound TEXT,"
    " PRIMARY KEY (sandbox, revision)) STRICT;"
    "CREATE TABLE events ("
    " id INTEGER PRIMARY KEY AUTOINCREMENT, time INTEGER NOT NULL,"
    " sandbox INTEGER REFERENCES sandboxes, kind TEXT NOT NULL, action TEXT NOT NULL,"
    " operation TEXT, binary TEXT, pid INTEGER, target TEXT, rule TEXT, reason TEXT,"
    " count INTEGER NOT NULL) STRICT;",
};

static int failure(const struct store *store, struct error *error)
{
    return error_set(error, EIO, "%s: %s", sqlite3_db_filename(store->database, "main"),
                     sqlite3_errmsg(store->database));
}

static int execute(struct store *store, const char *sql, struct error *error)
{
    return sqlite3_exec(store->database, sql, NULL, NULL, NULL) ? failure(store, error) : 0;
}

sqlite3_stmt *store_query(struct store *store, const char *sql, const char *types, ...)
{
    size_t i = 0;
    va_list arguments;

    while (store->statements[i].sql && store->statements[i].sql != sql) {
        if (++i == STATEMENTS_MAX)
            abort();
    }
    if (!store->statements[i].sql &&
        sqlite3_prepare_v2(store->database, sql, -1, &store->statements[i].prepared, NULL))
        return NULL;
    store->statements[i].sql = sql;

    sqlite3_stmt *statement = store->statements[i].prepared;
    va_start(arguments, types);
    for (int position = 1; *types; types++, position++) {
        if (*types == 'i') {
            sqlite3_bind_int64(statement, position, va_arg(arguments, int64_t));
        } else if (*types == 't') {
            sqlite3_bind_text(statement, position, va_arg(arguments, const char *), -1,
                              SQLITE_STATIC);
        } else {
            const json_t *json = va_arg(arguments, const json_t *);
            sqlite3_bind_text(statement, position,
                              json ? must(json_dumps(json, JSON_COMPACT)) : NULL, -1, free);
        }
    }
    va_end(arguments);
    return statement;
}

int store_finish(struct store *store, sqlite3_stmt *statement, int status, struct error *error)
{
    int r =
        statement && (status == SQLITE_DONE || status == SQLITE_ROW) ? 0 : failure(store, error);

    if (statement) {
        sqlite3_reset(statement);
        sqlite3_clear_bindings(statement);
    }
    return r;
}

int store_write(struct store *store, sqlite3_stmt *statement, struct error *error)
{
    int status = statement ? SQLITE_OK : SQLITE_ERROR;

    if (status == SQLITE_OK && sqlite3_get_autocommit(store->database))
        status = sqlite3_exec(store->database, "BEGIN IMMEDIATE", NULL, NULL, NULL);
    if (status == SQLITE_OK)
        status = sqlite3_step(statement);
    return store_finish(store, statement, status, error);
}

static int sync_log(struct store *store, struct error *error)
{
    sqlite3_file *log = NULL;

    sqlite3_file_control(store->database, "main", SQLITE_FCNTL_JOURNAL_POINTER, (void *)&log);
    if (log && log->pMethods && log->pMethods->xSync(log, SQLITE_SYNC_NORMAL) != SQLITE_OK)
        return error_set(error, EIO, "cannot flush the database to disk");
    return 0;
}

int store_commit(struct store *store, bool durably, struct error *error)
{
    int r = pending_events_write(store, error);

    if (r == 0 && !sqlite3_get_autocommit(store->database))
        r = execute(store, "COMMIT", error);
    if (r < 0) {
        /* The events stay pending, to be written once there is room or the lock is free. */
        sqlite3_exec(store->database, "ROLLBACK", NULL, NULL, NULL);
        return r;
    }
    pending_events_clear(store);
    return durably ? sync_log(store, error) : 0;
}

static int migrate(struct store *store, struct error *error)
{
    sqlite3_stmt *query = store_query(store, "PRAGMA user_version", "");
    int status = sqlite3_step(query);
    size_t format = sqlite3_column_int(query, 0);

    int r = store_finish(store, query, status, error);
    if (r == 0 && format > ARRAY_SIZE(migrations))
        return error_set(
            error, EPROTO, "%s has format %zu, from a newer osh; this one reads up to %zu",
            sqlite3_db_filename(store->database, "main"), format, ARRAY_SIZE(migrations));
    for (; r == 0 && format < ARRAY_SIZE(migrations); format++) {
        AUTO_FREE char *sql =
            xformat("BEGIN; %s PRAGMA user_version = %zu; COMMIT", migrations[format], format + 1);
        r = execute(store, sql, error);
    }
    return r;
}

int store_open(const char *path, struct store **out, struct error *error)
{
    struct store *store = xcalloc(1, sizeof(*store));
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;

    int r = sqlite3_open_v2(path, &store->database, flags, NULL)
                ? error_set(error, EIO, "cannot open %s: %s", path, sqlite3_errmsg(store->database))
                : execute(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL", error)
                      ?: migrate(store, error);
    if (r < 0)
        store_close(store);
    else
        *out = store;
    return r;
}

void store_close(struct store *store)
{
    pending_events_clear(store);
    for (size_t i = 0; i < STATEMENTS_MAX; i++)
        sqlite3_finalize(store->statements[i].prepared);
    sqlite3_close(store->database);
    free(store);
}
