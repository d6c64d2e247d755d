#include <search.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "store/internal.h"

/* Bounds memory while the database cannot be written. */
#define PENDING_EVENTS_MAX 65536
#define TEXT_FIELDS 7

static void text_fields(struct audit_event *event, const char **fields[TEXT_FIELDS])
{
    const char **all[TEXT_FIELDS] = {&event->target, &event->binary,    &event->kind,
                                     &event->action, &event->operation, &event->rule,
                                     &event->reason};
    memcpy(fields, all, sizeof(all));
}

static int by_content(const void *a, const void *b)
{
    struct audit_event *left = (void *)a, *right = (void *)b;
    const char **left_fields[TEXT_FIELDS], **right_fields[TEXT_FIELDS];
    int order = (left->sandbox > right->sandbox) - (left->sandbox < right->sandbox)
                    ?: (left->pid > right->pid) - (left->pid < right->pid);

    text_fields(left, left_fields);
    text_fields(right, right_fields);
    for (int i = 0; order == 0 && i < TEXT_FIELDS; i++)
        order = strcmp(*left_fields[i] ?: "", *right_fields[i] ?: "");
    return order;
}

static void event_free(void *pointer)
{
    const char **fields[TEXT_FIELDS];

    text_fields(pointer, fields);
    for (int i = 0; i < TEXT_FIELDS; i++)
        free((void *)*fields[i]);
    free(pointer);
}

void store_add_event(struct store *store, const struct audit_event *event)
{
    struct audit_event **same = tfind(event, &store->pending_index, by_content);
    const char **fields[TEXT_FIELDS];

    if (same) {
        (*same)->count += event->count;
        return;
    }
    if (store->pending_count == PENDING_EVENTS_MAX) {
        store->dropped += event->count;
        return;
    }
    struct audit_event *copy = xcalloc(1, sizeof(*copy));
    *copy = *event;
    text_fields(copy, fields);
    for (int i = 0; i < TEXT_FIELDS; i++)
        *fields[i] = *fields[i] && **fields[i] ? xstrdup(*fields[i]) : NULL;
    must(tsearch(copy, &store->pending_index, by_content));
    *APPEND(store->pending, store->pending_count) = copy;
}

/* Text is made printable here, once, so that no reader of the database can be steered by it. */
static int event_write(struct store *store, const struct audit_event *event, struct error *error)
{
    AUTO_FREE char *binary = event->binary ? text_printable(event->binary) : NULL;
    AUTO_FREE char *target = event->target ? text_printable(event->target) : NULL;
    AUTO_FREE char *rule = event->rule ? text_printable(event->rule) : NULL;
    AUTO_FREE char *reason = event->reason ? text_printable(event->reason) : NULL;
    sqlite3_stmt *insert = store_query(
        store,
        "INSERT INTO events VALUES (NULL, ?, nullif(?, 0), ?, ?, ?, ?, nullif(?, 0), ?, ?, ?, ?)",
        "iittttittti", event->time, event->sandbox, event->kind, event->action, event->operation,
        binary, (int64_t)event->pid, target, rule, reason, (int64_t)event->count);

    return store_write(store, insert, error);
}

int pending_events_write(struct store *store, struct error *error)
{
    struct audit_event gap = {
        .time = clock_now(),
        .kind = "finding",
        .action = "audit",
        .reason = "events were lost because the database could not take them",
        .count = store->dropped,
    };
    int r = 0;

    for (size_t i = 0; r == 0 && i < store->pending_count; i++)
        r = event_write(store, store->pending[i], error);
    return r == 0 && gap.count ? event_write(store, &gap, error) : r;
}

void pending_events_clear(struct store *store)
{
    tdestroy(TAKE(store->pending_index), event_free);
    free(TAKE(store->pending));
    store->pending_count = store->dropped = 0;
}

static json_t *row_to_json(sqlite3_stmt *row)
{
    json_t *object = must(json_object());

    for (int i = 0; i < sqlite3_column_count(row); i++) {
        json_t *value = sqlite3_column_type(row, i) == SQLITE_INTEGER
                            ? json_integer(sqlite3_column_int64(row, i))
                            : json_string((const char *)sqlite3_column_text(row, i));
        json_object_set_new(object, sqlite3_column_name(row, i), value ?: json_null());
    }
    return object;
}

int store_check_name(struct store *store, const char *name, struct error *error)
{
    sqlite3_stmt *row = store_query(store, "SELECT 1 FROM sandboxes WHERE name = ?", "t", name);
    int status = sqlite3_step(row);

    int r = store_finish(store, row, status, error);
    if (r == 0 && status != SQLITE_ROW)
        return error_set(error, ENOENT, "there has never been a sandbox \"%s\"", name);
    return r;
}

static int find_newest(struct store *store, int64_t *newest, struct error *error)
{
    sqlite3_stmt *row = store_query(store, "SELECT max(id) FROM events", "");
    int status = sqlite3_step(row);

    *newest = sqlite3_column_int64(row, 0);
    return store_finish(store, row, status, error);
}

int store_find_events(struct store *store, const struct event_filter *filter, json_t **events,
                      int64_t *newest, struct error *error)
{
    int r = (filter->sandbox ? store_check_name(store, filter->sandbox, error) : 0)
                ?: find_newest(store, newest, error);
    if (r < 0)
        return r;

    sqlite3_stmt *row = store_query(
        store,
        "SELECT events.id AS id, " TIME_AS_TEXT " AS time,"
        " name AS sandbox, kind, action, operation, binary, pid, target, rule, reason, count"
        " FROM events LEFT JOIN sandboxes ON events.sandbox = sandboxes.id"
        " WHERE events.id > ?1 AND events.time >= ?2 AND (?3 IS NULL OR name = ?3)"
        " AND (NOT ?4 OR action = 'deny') ORDER BY events.id LIMIT ?5",
        "iitii", filter->after_id, filter->since, filter->sandbox, (int64_t)filter->denied_only,
        (int64_t)STORE_PAGE_EVENTS);
    json_t *found = must(json_array());
    int status;
    while ((status = sqlite3_step(row)) == SQLITE_ROW)
        json_array_append_new(found, row_to_json(row));
    r = store_finish(store, row, status, error);
    if (r < 0)
        json_decref(found);
    else
        *events = found;
    return r;
}
