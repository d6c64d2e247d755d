#include "policy/middleware.h"

#include "policy_text.h"

#define REDACTOR(fields)                                                         \
    POLICY("network_middlewares:\n  keys: {middleware: openshell/regex, " fields \
           "endpoints: {include: ['*.a.test'], exclude: [own.a.test]}}\n")
#define KEY "sk-0123456789abcd_-"

/* What the server would get, or why it gets nothing. */
static char *run(const char *policy, const char *host, const char *payload, const char *unreadable)
{
    AUTO_POLICY file = load(policy);
    CLEANUP(buffer_free) struct buffer out = {0};
    struct middleware_result result =
        policy_run_middlewares(file.policy, host, bytes_of(payload), unreadable, &out);

    if (result.failed)
        return xformat("%s failed: %s", result.failed->name, result.why);
    return result.is_rewritten ? must(strndup(buffer_bytes(&out).data, buffer_size(&out)))
                               : xstrdup(payload);
}

TEST(keys_are_redacted_and_all_else_is_kept)
{
    static const char *const cases[][2] = {
        {"", ""},
        {KEY, "[REDACTED]"},
        {"é " KEY "more, " KEY ".", "é [REDACTED], [REDACTED]."},
        {"sk-0123456789abcde sk-", "sk-0123456789abcde sk-"},
        {"sk-short sk-" KEY, "sk-short [REDACTED]"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_made(run(REDACTOR(""), "x.a.test", cases[i][0], NULL), cases[i][1]);
}

TEST(only_included_hosts_are_covered)
{
    AUTO_POLICY file = load(REDACTOR(""));

    assert_true(policy_has_middleware_for(file.policy, "x.a.test"));
    assert_false(policy_has_middleware_for(file.policy, "own.a.test"));
    assert_made(run(REDACTOR(""), "own.a.test", KEY, NULL), KEY);
    assert_made(run(REDACTOR(""), "b.test", KEY "\xff", NULL), KEY "\xff");
}

TEST(what_cannot_be_read_is_refused_unless_the_entry_fails_open)
{
    AUTO_FREE char *largest = repeat("", " ", MIDDLEWARE_PAYLOAD_MAX, "");
    AUTO_FREE char *too_large = xformat("%s ", largest);

    assert_made(run(REDACTOR(""), "x.a.test", largest, NULL), largest);
    assert_made(run(REDACTOR(""), "x.a.test", too_large, NULL),
                "keys failed: it is larger than 256 KiB");
    assert_made(run(REDACTOR(""), "x.a.test", "\xff", NULL), "keys failed: it is not UTF-8");
    assert_made(run(REDACTOR(""), "x.a.test", "a", "it is gzip"), "keys failed: it is gzip");
    assert_made(run(REDACTOR("on_error: fail_open, "), "x.a.test", KEY "\xff", NULL), KEY "\xff");
}
