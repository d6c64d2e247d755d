#include "policy/graphql_document.h"

#include "test.h"

/* "TYPE NAME: FIELD...", or else what is wrong. */
static char *read_as(const char *document, const char *name)
{
    CLEANUP(graphql_operation_clear) struct graphql_operation operation = {0};
    const char *problem = graphql_parse(bytes_of(document), bytes_of(name), &operation);
    struct buffer text = {0};

    if (problem)
        return xformat("!%s", problem);
    buffer_add_text(&text, graphql_type_name(operation.type));
    buffer_add_text(&text, " ");
    buffer_add(&text, operation.name);
    buffer_add_text(&text, ":");
    for (size_t i = 0; i < operation.field_count; i++) {
        buffer_add_text(&text, " ");
        buffer_add(&text, operation.fields[i]);
    }
    buffer_add_number(&text, 1, 0);
    return text.memory;
}

static void assert_fault(const char *document, const char *name, const char *cause)
{
    AUTO_FREE char *read = read_as(document, name);

    require(*read == '!' && strstr(read, cause), "%.200s gave %.200s", document, read);
}

static const char *const samples[][2] = {
    {"{a}", "query : a"},
    {"\ufeffquery { safe: danger, b { c } }", "query : danger b"},
    {"mutation M($a: [Int!]! = [1, -2.5e+3] @d, $b: T = {x: {}, y: []}) @e(a: $a) { m(a: $a) }",
     "mutation M: m"},
    {"subscription on { ... on S { a } ... @skip(if: true) { b } c { ... on T { d } } }",
     "subscription on: a b c"},
    {"fragment G on Q { g } { ...F x { ...H } ...G } fragment F on Q { f ...G } "
     "fragment H on X { h }",
     "query : f g x"},
    {"query F { ...F } fragment F on Q { query fragment }", "query F: query fragment"},
    {"# mutation { m }\r\n{ a(s: \"} \\\" # \\u00e9 \\u{1F600} é\", e: \"\") b } # end",
     "query : a b"},
    {"{ a(s: \"\"\" \\\"\"\" ) x \" \n \\n \"\"\") b }", "query : a b"},
};

TEST(root_fields_are_found_by_their_real_names)
{
    for (size_t i = 0; i < ARRAY_SIZE(samples); i++)
        assert_made(read_as(samples[i][0], ""), samples[i][1]);
}

TEST(operation_name_picks_exactly_one_operation)
{
    const char *two = "query A { a } mutation B { b }";

    assert_made(read_as(two, "A"), "query A: a");
    assert_made(read_as(two, "B"), "mutation B: b");
    assert_fault(two, "", "several operations");
    assert_fault(two, "b", "no operation that");
    assert_fault("{ a } query A { b }", "A", "several operations");
    assert_fault("query A { a } mutation A { b }", "A", "same name");
    assert_fault("{ a }", "A", "no operation that");
}

TEST(malformed_and_ambiguous_documents_are_refused_by_cause)
{
    static const char *const cases[][2] = {
        {" # only", "is empty"},
        {"{}", "lacks a name"},
        {"{ a", "ends too early"},
        {"{ a } }", "other than operations"},
        {"type Q { a: Int }", "other than operations"},
        {"fragment F on Q { a }", "no operation"},
        {"{ ...F }", "does not define"},
        {"{ ...F } fragment F on Q { a } fragment F on Q { b }", "same name"},
        {"{ a } fragment F on Q { b { ...G } } fragment G on Q { ...F }", "includes itself"},
        {"{ a(x: 01) }", "number"},
        {"{ a(x: 1b: 2) }", "number"},
        {"{ a(x: 1.) }", "number"},
        {"{ a(x: ) }", "lacks a value"},
        {"{ a(x: \"\n\") }", "does not end"},
        {"{ a(x: \"\"\" \") }", "does not end"},
        {"{ a(x: \"\\x\") }", "bad escape"},
        {"{ a(x: \"\\u12\") }", "bad escape"},
        {"{ a(x: \"\"\"\\\\\"\"\") b(x: \"\"\") }", "two backslashes"},
        {"{ a # \r b \n }", "line break"},
        {"{ a # \u2028 b \n }", "line break"},
        {"{ a \f b }", "control character"},
        {"{ a # \xff\n }", "not UTF-8"},
        {"{ é }", "only in strings"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_fault(cases[i][0], "", cases[i][1]);
}

static char *nested(const char *prefix, const char *open, size_t depth, const char *middle,
                    const char *close, const char *suffix)
{
    AUTO_FREE char *start = repeat(prefix, open, depth, middle);

    return repeat(start, close, depth, suffix);
}

TEST(limits_on_nesting_and_tokens_are_exact)
{
    AUTO_FREE char *deepest = nested("", "{a", 128, "", "}", "");
    AUTO_FREE char *too_deep = nested("", "{a", 129, "", "}", "");
    AUTO_FREE char *deep_value = nested("{a(x:", "[", 9000, "", "]", ")}");
    AUTO_FREE char *deep_type = nested("query($x:", "[", 9000, "T", "]", "){a}");
    AUTO_FREE char *longest = repeat("{a{", "b ", GRAPHQL_TOKENS_MAX - 5, "}}");
    AUTO_FREE char *too_long = repeat("{a{", "b ", GRAPHQL_TOKENS_MAX - 4, "}}");

    assert_made(read_as(deepest, ""), "query : a");
    assert_made(read_as(longest, ""), "query : a");
    assert_fault(too_deep, "", "128 deep");
    assert_fault(deep_value, "", "128 deep");
    assert_fault(deep_type, "", "128 deep");
    assert_fault(too_long, "", "20000 tokens");
}

TEST(fragments_that_double_at_each_step_are_expanded_once)
{
    char *document = xstrdup("{ ...F1900 } fragment F0 on Q { a }");

    for (int i = 1; i <= 1900; i++) {
        AUTO_FREE char *before = document;
        document = xformat("%s fragment F%d on Q { ...F%d ...F%d }", before, i, i - 1, i - 1);
    }
    assert_made(read_as(document, ""), "query : a");
    free(document);
}

/* Whatever is accepted has a root field, and cannot hide an operation that is put after it. */
TEST(mutated_documents_are_refused_or_read_to_their_end)
{
    static const char *const pieces[] = {
        "",  "{", "}", "(", ")", "[",   "]",    "\"", "\"\"\"", "\\", "#",    "\n",
        ":", "$", "@", "!", "0", "...", " on ", " F", "-",      "\r", "\xc2", " fragment ",
    };
    size_t accepted = 0;

    for (int round = 0; round < 50000; round++) {
        AUTO_FREE char *text = xstrdup(PICK(samples)[0]);
        for (size_t edits = 1 + random_below(3); edits > 0; edits--) {
            AUTO_FREE char *before = text;
            size_t at = random_below(strlen(before) + 1), cut = random_below(3);
            text = xformat("%.*s%s%s", (int)at, before, PICK(pieces),
                           before + at + strnlen(before + at, cut));
        }
        AUTO_FREE char *read = read_as(text, ""), *more = xformat("%s\nmutation Z { z }", text);
        if (*read == '!')
            continue;
        accepted++;
        assert_contains(read, ": ");
        assert_fault(more, "", "several operations");
    }
    assert_in_range(accepted, 1000, 40000);
}
