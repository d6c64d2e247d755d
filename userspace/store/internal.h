#pragma once

#include <sqlite3.h>

#include "store/store.h"

#define STATEMENTS_MAX 24
#define TIME_AS_TEXT "strftime('%Y-%m-%dT%H:%M:%fZ', time / 1000.0, 'unixepoch')"

struct store {
    sqlite3 *database;
    struct {
        const char *sql;
        sqlite3_stmt *prepared;
    } statements[STATEMENTS_MAX];
    struct audit_event **pending; /* oldest first */
    size_t pending_count;
    void *pending_index;
    uint64_t dropped;
    int64_t last_sandbox_id;
};

/*
 * Prepares SQL, which must be a literal, once. Each letter of TYPES binds an argument: 'i' an
 * int64_t, 't' text, 'j' a json_t. Returns NULL on failure.
 */
sqlite3_stmt *store_query(struct store *store, const char *sql, const char *types, ...);

/* Runs a statement from store_query to its end, in the open transaction. */
int store_write(struct store *store, sqlite3_stmt *statement, struct error *error);

/* Makes the statement ready for its next use; STATUS is what its last step gave. */
int store_finish(struct store *store, sqlite3_stmt *statement, int status, struct error *error);

json_t *store_json_column(sqlite3_stmt *row, int column);

/* -ENOENT if no sandbox ever had that name. */
int store_check_name(struct store *store, const char *name, struct error *error);

int pending_events_write(struct store *store, struct error *error);
void pending_events_clear(struct store *store);
