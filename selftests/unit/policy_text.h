/* Policies written in place, for tests. */
#pragma once

#include "test.h"
#include "yaml/policy_file.h"

#define AUTO_POLICY CLEANUP(policy_file_clear) struct policy_file

#define POLICY(text) "version: 1\n" text
#define RULES(text) POLICY("network_policies:\n" text)
#define RULE_FOR(key, binary, fields) \
    "  " key ": {binaries: ['" binary "'], endpoints: [{" fields "}]}\n"
#define RULE(key, fields) RULE_FOR(key, "/bin/curl", fields)
#define ENDPOINT(fields) RULES(RULE("r", fields))
#define API "host: api.test, port: 443, "

static inline struct policy_file load(const char *text)
{
    struct policy_file file;
    struct error error;

    require(policy_file_parse("p", text, strlen(text), &file, &error) == 0, "%s\nin\n%.2000s",
            error.message, text);
    return file;
}

static inline void assert_refused(const char *text, const char *cause)
{
    struct policy_file file;
    struct error error;

    require(policy_file_parse("p", text, strlen(text), &file, &error) < 0, "accepted:\n%.2000s",
            text);
    assert_contains(error.message, cause);
}

/* Valid, and with one warning that holds CAUSE, or with none if that is NULL. */
static inline void assert_warns(const char *text, const char *cause)
{
    AUTO_POLICY file = load(text);

    require(file.warnings.count == (cause ? 1 : 0), "%zu warnings (%s) in\n%.2000s",
            file.warnings.count, file.warnings.count ? file.warnings.items[0] : "", text);
    if (cause)
        assert_contains(file.warnings.items[0], cause);
}

static inline void assert_clean(const char *text)
{
    assert_warns(text, NULL);
}
