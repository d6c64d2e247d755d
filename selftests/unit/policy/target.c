#include "policy/network.h"
#include "test.h"

#define AUTO_TARGET CLEANUP(request_target_clear) struct request_target

static char *canonical(const char *raw)
{
    AUTO_TARGET target = {0};
    struct error error;

    return request_target_parse(raw, strlen(raw), &target, &error) < 0 ? NULL : TAKE(target.path);
}

TEST(every_spelling_of_a_path_becomes_one)
{
    const char *cases[][2] = {
        {"/", "/"},
        {"//a/./b//../c", "/a/c"},
        {"/a/b/..", "/a/"},
        {"/a/.", "/a/"},
        {"/a/", "/a/"},
        {"/%61/%2e%2E/b", "/b"},
        {"/a;x=1/b%3By/..;z/c", "/a/c"},
        {"/%c3%a9%20\"", "/%C3%A9%20%22"},
        {"/%252e%252F", "/%252e%252F"},
        {"/@s%2fp", "/@s%2Fp"},
        {"/a\\b%3f", "/a%5Cb%3F"},
        {"/a?/../b", "/a"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_made(canonical(cases[i][0]), cases[i][1]);
}

TEST(a_target_that_servers_could_read_differently_is_refused)
{
    AUTO_FREE char *too_long = repeat("/", "a", 4096, "");
    const char *targets[] = {"",        "a",          "*",       "/..",     "/a/../..",   "/%",
                             "/%4",     "/%zz",       "/%00",    "/a;%0d",  "/a#b",       "/a b",
                             "/\x7f",   "/\xc3\xa9",  "/a%2F..", "/..%2fa", "/a%2F.%2Fb", "/?a=%",
                             "/?%ff=b", "/?a=%c0%ae", too_long};

    for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
        assert_made(canonical(targets[i]), NULL);
}

TEST(the_query_is_kept_as_it_came_and_decoded_for_matching)
{
    const char *raw = "/p?a+b=c%2B=d&&e&f=%00";
    AUTO_TARGET target = {0};
    struct error error;

    require(request_target_parse(raw, strlen(raw), &target, &error) == 0, "%s", error.message);
    assert_string_equal(target.query, raw + 3);
    assert_int_equal(target.parameter_count, 3);
    assert_memory_equal(target.parameters[0].name, "a b", 3);
    assert_memory_equal(target.parameters[0].value, "c+=d", 4);
    assert_int_equal(target.parameters[1].value_length, 0);
    assert_int_equal(target.parameters[2].value_length, 1);
}

TEST(the_canonical_form_is_a_fixed_point_without_dot_segments)
{
    const char *parts[] = {"/",   "/", ".", "..",  "a",  "%2e", "%2f",
                           "%25", "%", ";", "%3b", "\\", "2f"};

    for (int round = 0; round < 30000; round++) {
        AUTO_FREE char *raw = random_text("/", parts, ARRAY_SIZE(parts), 10);
        AUTO_FREE char *path = canonical(raw);
        if (!path)
            continue;
        assert_made(canonical(path), path);
        assert_false(strstr(path, "//") || strstr(path, "/./") || strstr(path, "/../"));
    }
}
