#include "fixture.h"

static void note(void *notes, const struct sandbox_record *record)
{
    json_array_append_new(notes, json_pack("[s, i, O?, O?]", record->name, (int)record->revision,
                                           record->policy, record->runtime));
    assert_true(record->lasting);
    assert_string_equal(json_string_value(json_object_get(record->definition, "workdir")), "/work");
}

/* The name, revision, policy and runtime of each sandbox that a new oshd would find. */
static char *after_reopening(struct database *database)
{
    json_auto_t *notes = json_array();

    database_reopen(database);
    assert_done(store_each_sandbox(database->store, note, notes, &error));
    return json_dumps(notes, JSON_COMPACT);
}

static int add_policy(const struct database *database, int64_t sandbox, uint32_t revision)
{
    json_auto_t *policy = json_pack("[i]", (int)revision);

    return store_add_policy(database->store, sandbox,
                            &(struct policy_record){revision, "load", policy, NULL}, &error);
}

TEST(each_sandbox_comes_back_with_its_newest_policy)
{
    AUTO_DATABASE database = database_make();
    int64_t one = add_sandbox(&database, "one"), two = add_sandbox(&database, "two");

    add_sandbox(&database, "bare");
    assert_done(add_policy(&database, one, 1));
    assert_done(add_policy(&database, one, 10));
    assert_done(add_policy(&database, one, 9));
    assert_done(add_policy(&database, two, 1));
    assert_true(add_policy(&database, two, 1) < 0);
    commit(&database);
    assert_made(after_reopening(&database),
                "[[\"one\",10,[10],null],[\"two\",1,[1],null],[\"bare\",0,null,null]]");
}

TEST(runtime_is_kept_until_it_is_cleared)
{
    AUTO_DATABASE database = database_make();
    int64_t sandbox = add_sandbox(&database, "box");
    json_auto_t *runtime = json_pack("[i]", 7);

    assert_done(store_set_runtime(database.store, sandbox, runtime, &error));
    commit(&database);
    assert_made(after_reopening(&database), "[[\"box\",0,null,[7]]]");
    assert_done(store_set_runtime(database.store, sandbox, NULL, &error));
    commit(&database);
    assert_made(after_reopening(&database), "[[\"box\",0,null,null]]");
}

TEST(removed_sandbox_is_gone_and_its_id_is_not_used_again)
{
    AUTO_DATABASE database = database_make();
    int64_t removed = add_sandbox(&database, NULL);

    assert_done(store_set_removed(database.store, removed, &error));
    assert_int_equal(add_sandbox(&database, NULL), removed + 1);
    commit(&database);
    assert_made(after_reopening(&database), "[[\"run-2\",0,null,null]]");
}

TEST(only_what_was_committed_lasts)
{
    AUTO_DATABASE database = database_make();

    add_sandbox(&database, "kept");
    commit(&database);
    add_sandbox(&database, "lost");
    assert_made(after_reopening(&database), "[[\"kept\",0,null,null]]");
}
