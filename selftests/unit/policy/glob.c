#include <fnmatch.h>

#include "policy/glob.h"
#include "test.h"

static bool matches(enum glob_dialect dialect, const char *pattern, const char *text)
{
    CLEANUP(pool_clear) struct pool pool = {0};
    struct glob glob;
    const char *problem = glob_compile(&pool, pattern, dialect, &glob);

    require(!problem, "%s: %s", pattern, problem);
    return glob_matches(&glob, text);
}

/* HITS and MISSES are texts with a space between them. */
static void expect(enum glob_dialect dialect, const char *pattern, const char *hits,
                   const char *misses)
{
    for (int hit = 0; hit < 2; hit++) {
        AUTO_FREE char *texts = xstrdup(hit ? hits : misses);
        for (char *rest = texts, *text; (text = strsep(&rest, " "));)
            require(matches(dialect, pattern, text) == hit, "%s against \"%s\"", pattern, text);
    }
}

TEST(a_star_stays_within_its_segment)
{
    expect(GLOB_PATH, "/a/*", "/a/b /a/ /a/b.c", "/a /a/b/c");
    expect(GLOB_PATH, "/a/b", "/a/b", "/a/b/ /A/b /a");
    expect(GLOB_PATH, "/a/x**", "/a/x /a/xy", "/a/x/y");
    expect(GLOB_VALUE, "*", "x x/y ", "x.y");
    expect(GLOB_VALUE, "v1.*", "v1.2", "v1.2.3");
    expect(GLOB_HOST, "*.example.org", "a.example.org", "example.org a.b.example.org");
}

TEST(two_stars_span_segments)
{
    expect(GLOB_PATH, "/a/**", "/a/ /a/b/c", "/a /ab");
    expect(GLOB_PATH, "/a/**/z", "/a/z /a/b/c/z", "/a/bz /az");
    expect(GLOB_PATH, "**/z", "/z /a/z", "/az");
    expect(GLOB_PATH, "{/a/**,/b}", "/a/x/y /b", "/a /b/x");
    expect(GLOB_HOST, "**.example.org", "a.example.org a.b.example.org", "example.org");
    expect(GLOB_HOST, "a.**.org", "a.b.org a.b.c.org", "a.org");
    assert_true(matches(GLOB_VALUE, "**", "a.b/c"));
}

TEST(deny_rules_are_read_more_widely)
{
    expect(GLOB_DENY_PATH, "/a/**", "/a /a/ /a/b/c", "/ab");
    expect(GLOB_DENY_PATH, "{/a/**,/b/**}", "/a /b /b/c", "/c");
    expect(GLOB_DENY_PATH, "/a/*", "/a/b", "/a /a/b/c");
    expect(GLOB_DENY_VALUE, "x*", "x x.y.z", "y.x");
}

TEST(classes_braces_and_escapes_work)
{
    expect(GLOB_PATH, "/[a-c][!a]", "/ab /cz", "/aa /db /a/");
    expect(GLOB_PATH, "/{a,b{c,},}x", "/ax /bcx /bx /x", "/cx /abx");
    expect(GLOB_PATH, "/\\*,", "/*,", "/a,");
}

TEST(a_question_mark_takes_one_whole_character)
{
    expect(GLOB_VALUE, "?", "a \xc3\xa9", ". ab ");
    expect(GLOB_VALUE, "[!a]?", "\xc3\xa9\xc3\xa9", "\xc3\xa9");
}

TEST(a_selectors_wildcards_cross_slashes)
{
    expect(GLOB_SELECTOR, "/a/*/z", "/a/b/c/z", "/a/z");
    expect(GLOB_SELECTOR, "/a/**", "/a /a/b/c", "/ab");
    expect(GLOB_SELECTOR, "/*/**", "/*/x", "/a/x");
    expect(GLOB_SELECTOR, "/{a,b}", "/{a,b}", "/a");
}

TEST(a_binary_without_a_star_is_literal)
{
    expect(GLOB_BINARY, "/usr/bin/[", "/usr/bin/[", "/usr/bin/a");
    expect(GLOB_BINARY, "/bin/a?", "/bin/a?", "/bin/ab");
    expect(GLOB_BINARY, "/*/a?", "/bin/ab", "/bin/a");
}

TEST(malformed_and_ambiguous_patterns_are_refused)
{
    AUTO_FREE char *too_long = repeat("*", "a", GLOB_LENGTH_MAX, "");
    const char *patterns[] = {"[a",     "a]",       "{a",          "a}",        "a\\",
                              "[]",     "[z-a]",    "[^a]",        "[a\\",      "/{**,a}",
                              too_long, "/**{a,b}", "{/a/**,b}/c", "[\xc3\xa9]"};
    CLEANUP(pool_clear) struct pool pool = {0};
    struct glob glob;

    for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
        require(glob_compile(&pool, patterns[i], GLOB_PATH, &glob), "accepted %s", patterns[i]);
}

TEST(the_longest_patterns_match_without_backtracking)
{
    AUTO_FREE char *stars = repeat("", "*a", GLOB_LENGTH_MAX / 2 - 1, "*b");
    AUTO_FREE char *marks = repeat("", "?", GLOB_LENGTH_MAX, "");
    AUTO_FREE char *text = repeat("", "a", 4096, "");

    assert_false(matches(GLOB_PATH, stars, text));
    assert_true(matches(GLOB_PATH, marks, text + 4096 - GLOB_LENGTH_MAX));
}

TEST(matching_agrees_with_fnmatch_where_the_dialects_do)
{
    const char *parts[] = {"a", "b", "/", "*a", "*b", "*/", "?", "[ab]", "[!a]", "\\*"};
    const char *letters[] = {"a", "b", "/", "*"};

    for (int round = 0; round < 30000; round++) {
        AUTO_FREE char *pattern = random_text("", parts, ARRAY_SIZE(parts), 4);
        AUTO_FREE char *text = random_text("", letters, ARRAY_SIZE(letters), 5);
        require(matches(GLOB_PATH, pattern, text) == (fnmatch(pattern, text, FNM_PATHNAME) == 0),
                "%s against %s", pattern, text);
    }
}

TEST(any_text_compiles_or_is_refused_and_its_escape_matches_it)
{
    const char *parts[] = {"a", "/", "*", "**", "?", "[", "]", "!", "-", "{", "}", ",", "\\"};

    for (int round = 0; round < 30000; round++) {
        CLEANUP(pool_clear) struct pool pool = {0};
        AUTO_FREE char *text = random_text("", parts, ARRAY_SIZE(parts), 10);
        AUTO_FREE char *escaped = glob_escape(text);
        struct glob glob;
        if (!glob_compile(&pool, text, random_below(GLOB_SELECTOR + 1), &glob))
            assert_in_range(glob.step_count, 1, 2 * strlen(text) + 1);
        assert_true(matches(GLOB_PATH, escaped, text));
    }
}
