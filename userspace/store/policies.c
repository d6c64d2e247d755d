#include "base/clock.h"
#include "base/memory.h"
#include "store/internal.h"

/* A name can be used again after a removal. It then means its newest sandbox. */
#define OF_NAMED_SANDBOX                                                                        \
    " FROM policies WHERE sandbox = (SELECT max(id) FROM sandboxes WHERE name = ?1 AND EXISTS " \
    "(SELECT 1 FROM policies WHERE sandbox = id))"

int store_add_policy(struct store *store, int64_t sandbox, const struct policy_record *record,
                     struct error *error)
{
    return store_write(store,
                       store_query(store, "INSERT INTO policies VALUES (?, ?, ?, ?, ?, ?)",
                                   "iiitjj", sandbox, (int64_t)record->revision, clock_now(),
                                   record->origin, record->document, record->unbound),
                       error);
}

int store_find_policy(struct store *store, const char *name, int64_t revision, json_t **found,
                      struct error *error)
{
    sqlite3_stmt *row = store_query(store,
                                    "SELECT sandbox, revision, document, unbound" OF_NAMED_SANDBOX
                                    " AND ?2 IN (0, revision) ORDER BY revision DESC LIMIT 1",
                                    "ti", name, revision);
    int status = sqlite3_step(row);

    if (status == SQLITE_ROW)
        *found = must(json_pack("{s:I, s:I, s:o?, s:o?}", "id", sqlite3_column_int64(row, 0),
                                "revision", sqlite3_column_int64(row, 1), "policy",
                                store_json_column(row, 2), "unbound", store_json_column(row, 3)));
    int r = store_finish(store, row, status, error);
    if (r < 0 || status == SQLITE_ROW)
        return r;
    return store_check_name(store, name, error)
               ?: error_set(error, ENOENT, "sandbox %s has no such revision; see osh policy list",
                            name);
}

int store_list_policies(struct store *store, const char *name, int64_t limit, json_t **list,
                        struct error *error)
{
    json_auto_t *revisions = must(json_array());
    int status;

    int r = store_check_name(store, name, error);
    if (r < 0)
        return r;
    sqlite3_stmt *row = store_query(
        store,
        "SELECT json_object('revision', revision, 'time', " TIME_AS_TEXT ", 'origin', origin,"
        " 'rules', (SELECT count(key) FROM json_each(document, '$.network_policies')),"
        " 'expires', json((SELECT json_group_object(key, value)"
        " FROM json_each(document, '$.osh.expires') WHERE key NOTNULL)))" OF_NAMED_SANDBOX
        " ORDER BY revision DESC LIMIT ?2",
        "ti", name, limit);
    while ((status = sqlite3_step(row)) == SQLITE_ROW)
        json_array_append_new(revisions, store_json_column(row, 0));
    r = store_finish(store, row, status, error);
    if (r == 0)
        *list = TAKE(revisions);
    return r;
}
