#include <fcntl.h>
#include <sqlite3.h>

#include "base/io.h"
#include "fixture.h"

static char *contents(const char *path, size_t *size)
{
    char *bytes = NULL;

    assert_int_equal(io_read_file(AT_FDCWD, path, SIZE_MAX, &bytes, size), 0);
    return bytes;
}

static void assert_refused_and_untouched(struct database *database, const char *cause)
{
    size_t size_before, size_after;
    AUTO_FREE char *before = contents(database->path, &size_before);

    assert_true(store_open(database->path, &database->store, &error) < 0);
    assert_null(database->store);
    assert_contains(error.message, database->path);
    assert_contains(error.message, cause);

    AUTO_FREE char *after = contents(database->path, &size_after);
    assert_int_equal(size_after, size_before);
    assert_memory_equal(after, before, size_before);
}

TEST(newer_format_is_refused)
{
    AUTO_DATABASE database = database_make();
    sqlite3 *newer;

    store_close(TAKE(database.store));
    assert_int_equal(sqlite3_open(database.path, &newer), SQLITE_OK);
    assert_int_equal(sqlite3_exec(newer, "PRAGMA user_version = 999", NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(newer);
    assert_refused_and_untouched(&database, "format 999, from a newer osh");
}

TEST(file_that_is_no_database_is_refused)
{
    AUTO_DATABASE database = database_make();
    AUTO_FREE char *text = repeat("", "line #\n", 100, "");

    store_close(TAKE(database.store));
    assert_int_equal(io_write_file(AT_FDCWD, database.path, 0600, text, strlen(text)), 0);
    assert_refused_and_untouched(&database, "not a database");
}
