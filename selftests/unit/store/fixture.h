/* A database in a directory of its own, which goes at the end of the test. */
#pragma once

#include <unistd.h>

#include "store/store.h"
#include "test.h"

struct database {
    char *directory, *path;
    struct store *store;
};

static struct error error;

#define assert_done(call) require((call) == 0, "%s", error.message)
#define AUTO_DATABASE CLEANUP(database_remove) struct database

static inline struct database database_make(void)
{
    struct database database = {.directory = xstrdup("/tmp/osh-store-XXXXXX")};

    database.path = xformat("%s/osh.db", (char *)must(mkdtemp(database.directory)));
    assert_done(store_open(database.path, &database.store, &error));
    return database;
}

static inline void database_reopen(struct database *database)
{
    store_close(TAKE(database->store));
    assert_done(store_open(database->path, &database->store, &error));
}

static inline void database_remove(struct database *database)
{
    if (database->store)
        store_close(database->store);
    unlink(database->path);
    rmdir(database->directory);
    free(database->path);
    free(database->directory);
}

static inline void commit(const struct database *database)
{
    assert_done(store_commit(database->store, false, &error));
}

static inline int64_t add_sandbox(const struct database *database, const char *name)
{
    json_auto_t *definition = json_pack("{s:s}", "workdir", "/work");
    int64_t id = 0;

    assert_done(store_add_sandbox(database->store, name, true, definition, &id, &error));
    return id;
}
