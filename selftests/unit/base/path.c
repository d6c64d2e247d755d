#include "base/path.h"
#include "test.h"

TEST(normalizing_removes_dots_and_spare_slashes)
{
    assert_made(path_normalize("//a/./b//c/../d/"), "/a/b/d");
    assert_made(path_normalize("/../.."), "/");
    assert_made(path_normalize(""), "/");
    assert_made(path_normalize("/.../..a"), "/.../..a");
    assert_made(path_join("/a/", "../b"), "/b");
}

TEST(below_compares_whole_components)
{
    assert_string_equal(path_below("/a/b", "/a"), "/b");
    assert_string_equal(path_below("/a", "/a"), "");
    assert_string_equal(path_below("/a", "/"), "/a");
    assert_string_equal(path_below("/", "/"), "");
    assert_null(path_below("/ab", "/a"));
    assert_null(path_below("/a", "/a/b"));
}
