#include <sqlite3.h>

#include "fixture.h"

static struct audit_event denial(int64_t sandbox, const char *target)
{
    return (struct audit_event){
        .time = 1000,
        .sandbox = sandbox,
        .kind = "file",
        .action = "deny",
        .operation = "read",
        .binary = "/bin/cat",
        .pid = 7,
        .target = target,
        .count = 1,
    };
}

static void add(const struct database *database, struct audit_event event)
{
    store_add_event(database->store, &event);
}

static void add_numbered(const struct database *database, int64_t sandbox, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *target = xformat("%zu", i);
        add(database, denial(sandbox, target));
    }
}

static json_t *find(const struct database *database, struct event_filter filter)
{
    json_t *events = NULL;
    int64_t newest;

    assert_done(store_find_events(database->store, &filter, &events, &newest, &error));
    return events;
}

/* The values that one field has in the events found, as JSON. */
static char *column(const struct database *database, struct event_filter filter, const char *field)
{
    json_auto_t *events = find(database, filter);
    json_auto_t *values = json_array();

    for (size_t i = 0; i < json_array_size(events); i++)
        json_array_append(values, json_object_get(json_array_get(events, i), field));
    return json_dumps(values, JSON_COMPACT);
}

#define ALL ((struct event_filter){0})
#define WHERE(...) ((struct event_filter){__VA_ARGS__})

TEST(event_is_read_back_whole_after_reopening)
{
    AUTO_DATABASE database = database_make();
    struct audit_event event = denial(add_sandbox(&database, "box"), "/key");

    event.time = 1800000000123;
    event.reason = "why";
    add(&database, event);
    assert_done(store_commit(database.store, true, &error));
    database_reopen(&database);

    json_auto_t *events = find(&database, ALL);
    json_auto_t *expected =
        json_pack("{s:i, s:s, s:s, s:s, s:s, s:s, s:s, s:i, s:s, s:n, s:s, s:i}", "id", 1, "time",
                  "2027-01-15T08:00:00.123Z", "sandbox", "box", "kind", "file", "action", "deny",
                  "operation", "read", "binary", "/bin/cat", "pid", 7, "target", "/key", "rule",
                  "reason", "why", "count", 1);
    assert_int_equal(json_array_size(events), 1);
    json_object_update_missing(expected, json_array_get(events, 0));
    assert_true(json_equal(json_array_get(events, 0), expected));
}

TEST(repeats_merge_into_a_count_until_the_next_commit)
{
    AUTO_DATABASE database = database_make();
    int64_t sandbox = add_sandbox(&database, "box");
    struct audit_event later = denial(sandbox, "common");

    later.time++;
    later.count = 5;
    add(&database, denial(sandbox, "common"));
    add(&database, denial(sandbox, "rare"));
    add(&database, later);
    commit(&database);
    add(&database, later);
    commit(&database);
    assert_made(column(&database, ALL, "target"), "[\"common\",\"rare\",\"common\"]");
    assert_made(column(&database, ALL, "count"), "[6,1,5]");
}

TEST(events_that_differ_in_any_field_stay_apart)
{
    AUTO_DATABASE database = database_make();
    struct audit_event first = denial(add_sandbox(&database, "box"), "/key"), event;
    const char **texts[] = {&event.kind,   &event.action, &event.operation, &event.binary,
                            &event.target, &event.rule,   &event.reason};

    add(&database, first);
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        event = first;
        *texts[i] = "other";
        add(&database, event);
    }
    event = first;
    event.pid++;
    add(&database, event);
    add(&database, denial(add_sandbox(&database, "other"), "/key"));
    commit(&database);
    assert_made(column(&database, ALL, "count"), "[1,1,1,1,1,1,1,1,1,1]");
}

TEST(filters_choose_by_name_verdict_and_time)
{
    AUTO_DATABASE database = database_make();
    int64_t removed = add_sandbox(&database, "box");
    struct audit_event allowed = denial(removed, "b");

    allowed.action = "allow";
    allowed.time = 2000;
    add(&database, denial(removed, "a"));
    add(&database, allowed);
    add(&database, denial(add_sandbox(&database, "other"), "c"));
    assert_done(store_set_removed(database.store, removed, &error));
    add(&database, denial(add_sandbox(&database, "box"), "d"));
    commit(&database);

    assert_made(column(&database, WHERE(.sandbox = "box"), "id"), "[1,2,4]");
    assert_made(column(&database, WHERE(.denied_only = true), "id"), "[1,3,4]");
    assert_made(column(&database, WHERE(.since = 2000), "id"), "[2]");
    assert_made(column(&database, WHERE(.since = 2001), "id"), "[]");
    assert_made(
        column(&database, WHERE(.sandbox = "box", .denied_only = true, .after_id = 1), "id"),
        "[4]");
}

TEST(name_that_no_sandbox_had_is_an_error)
{
    AUTO_DATABASE database = database_make();
    json_t *events = NULL;
    int64_t newest;

    add_sandbox(&database, "box");
    assert_made(column(&database, WHERE(.sandbox = "box"), "id"), "[]");
    assert_int_equal(
        store_find_events(database.store, &WHERE(.sandbox = "' OR ''='"), &events, &newest, &error),
        -ENOENT);
}

TEST(pages_give_every_event_once_and_in_order)
{
    AUTO_DATABASE database = database_make();
    const size_t sizes[] = {STORE_PAGE_EVENTS, STORE_PAGE_EVENTS, 1, 0};
    struct event_filter filter = ALL;
    size_t seen = 0;

    add_numbered(&database, add_sandbox(&database, "box"), 2 * STORE_PAGE_EVENTS + 1);
    commit(&database);
    for (size_t page = 0; page < ARRAY_SIZE(sizes); page++) {
        json_auto_t *events = find(&database, filter);
        assert_int_equal(json_array_size(events), sizes[page]);
        for (size_t i = 0; i < sizes[page]; i++) {
            const json_t *event = json_array_get(events, i);
            assert_made(xformat("%zu", seen++),
                        json_string_value(json_object_get(event, "target")));
            filter.after_id = json_integer_value(json_object_get(event, "id"));
        }
    }
}

TEST(hostile_bytes_are_stored_as_text)
{
    AUTO_DATABASE database = database_make();
    struct audit_event event = denial(add_sandbox(&database, "box"), "\033[2J\n\377'é");
    const char *const fields[] = {"binary", "target", "rule", "reason"};

    event.binary = event.rule = event.reason = event.target;
    add(&database, event);
    commit(&database);
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        assert_made(column(&database, ALL, fields[i]), "[\"\\\\x1b[2J\\\\x0a\\\\xff'é\"]");
}

TEST(events_wait_while_another_writer_holds_the_database)
{
    AUTO_DATABASE database = database_make();
    int64_t sandbox = add_sandbox(&database, "box");
    sqlite3 *other;

    commit(&database);
    assert_int_equal(sqlite3_open(database.path, &other), SQLITE_OK);
    assert_int_equal(sqlite3_exec(other, "BEGIN IMMEDIATE", NULL, NULL, NULL), SQLITE_OK);
    add(&database, denial(sandbox, "/key"));
    assert_true(store_commit(database.store, false, &error) < 0);
    assert_contains(error.message, "locked");
    sqlite3_close(other);
    commit(&database);
    assert_made(column(&database, ALL, "count"), "[1]");
}

TEST(events_past_what_memory_may_hold_are_counted)
{
    AUTO_DATABASE database = database_make();
    const size_t offered = 70000;
    json_t *first_page = NULL;
    int64_t newest = 0;

    add_numbered(&database, add_sandbox(&database, "box"), offered);
    commit(&database);
    assert_done(store_find_events(database.store, &ALL, &first_page, &newest, &error));
    json_decref(first_page);

    struct event_filter last = {.after_id = newest - 1};
    AUTO_FREE char *lost = xformat("[%zu]", offered - (size_t)last.after_id);
    assert_made(column(&database, last, "kind"), "[\"finding\"]");
    assert_made(column(&database, last, "count"), lost);
}
