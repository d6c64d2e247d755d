#include "policy/automaton.h"
#include "test.h"

#define AUTO_AUTOMATON CLEANUP(automaton_clear) struct automaton

static bool accepts(const struct automaton *automaton, const char *path, size_t pattern)
{
    size_t at = AUTOMATON_START;

    for (; *path; path++)
        at = automaton->next[at * automaton->class_count + automaton->class_of[(uint8_t)*path]];
    for (size_t i = automaton->first_accepted[at]; i < automaton->first_accepted[at + 1]; i++) {
        if (automaton->accepted[i] == pattern)
            return true;
    }
    return false;
}

TEST(the_automaton_accepts_exactly_what_the_globs_match)
{
    const char *parts[] = {"a", "b",     "/",    "/",        "*",  "/**/",
                           "?", "[a-c]", "[!b]", "x{a,b/}y", "\\*"};
    const char *letters[] = {"a", "b", "c", "/", "/", "*", "xay", "xb/y", "\xc3\xa9", "\xff"};
    size_t hits = 0;

    for (int round = 0; round < 300; round++) {
        CLEANUP(pool_clear) struct pool pool = {0};
        AUTO_AUTOMATON automaton = {0};
        const char *patterns[5];
        struct glob globs[ARRAY_SIZE(patterns)];
        struct error error;

        for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
            patterns[i] = pool_adopt(&pool, random_text("/", parts, ARRAY_SIZE(parts), 5));
            assert_null(glob_compile(&pool, patterns[i], GLOB_BINARY, &globs[i]));
        }
        assert_int_equal(automaton_build(patterns, NULL, ARRAY_SIZE(patterns), &automaton, &error),
                         0);
        for (int attempt = 0; attempt < 200; attempt++) {
            AUTO_FREE char *path = random_text("/", letters, ARRAY_SIZE(letters), 5);
            for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
                bool expected = glob_matches(&globs[i], path);
                require(accepts(&automaton, path, i) == expected, "%s on %s", patterns[i], path);
                hits += expected;
            }
        }
    }
    assert_true(hits > 5000);
}

TEST(a_thousand_paths_fit_beside_wildcards)
{
    CLEANUP(pool_clear) struct pool pool = {0};
    AUTO_AUTOMATON automaton = {0};
    const char *patterns[1002] = {[1000] = "/**", [1001] = "/opt/**/tool"};
    struct error error;

    for (size_t i = 0; i < 1000; i++)
        patterns[i] = pool_adopt(&pool, xformat("/opt/package-%zu/bin/tool", i));
    assert_int_equal(automaton_build(patterns, NULL, ARRAY_SIZE(patterns), &automaton, &error), 0);
    for (size_t i = 0; i < 1000; i++) {
        assert_true(accepts(&automaton, patterns[i], i) && accepts(&automaton, patterns[i], 1001));
        assert_false(accepts(&automaton, patterns[i], (i + 1) % 1000));
    }
}

TEST(without_patterns_every_byte_leads_to_the_dead_state)
{
    AUTO_AUTOMATON automaton = {0};
    struct error error;

    require(automaton_build(NULL, NULL, 0, &automaton, &error) == 0, "%s", error.message);
    assert_int_equal(automaton.state_count, 2);
    assert_int_equal(automaton.class_count, 1);
    assert_int_equal(automaton.next[AUTOMATON_START], AUTOMATON_DEAD);
    assert_int_equal(automaton.next[AUTOMATON_DEAD], AUTOMATON_DEAD);
}

TEST(a_pattern_that_explodes_is_refused)
{
    const char *pattern = "/*a????????????????????????";
    struct automaton automaton = {0};
    struct error error;

    assert_int_equal(automaton_build(&pattern, NULL, 1, &automaton, &error), -E2BIG);
    assert_contains(error.message, "32768 states");
    assert_null(automaton.next);
}
