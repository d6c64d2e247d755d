#include <iconv.h>

#include "policy/request.h"
#include "policy_text.h"
#include "yaml/shipped.h"

#define CLEAN                                                                       \
    "version: 1\nnetwork_policies:\n  r:\n    endpoints:\n      - host: api.test\n" \
    "        port: 443\n        access: read-only\n    binaries:\n      - path: /bin/curl\n"

static void assert_means_clean(const char *text, size_t size)
{
    AUTO_POLICY file = {0};
    struct error error;

    require(policy_file_parse("p", text, size, &file, &error) == 0, "%s", error.message);
    const struct rule *rule = file.policy->rules;
    assert_int_equal(file.policy->rule_count, 1);
    assert_int_equal(file.warnings.count, 0);
    assert_false(file.policy->has_filesystem_policy);
    assert_string_equal(rule->binaries.items[0], "/bin/curl");
    assert_string_equal(rule->endpoints[0].host, "api.test");
    assert_int_equal(rule->endpoints[0].ports[0], 443);
    assert_int_equal(rule->endpoints[0].access, PRESET_READ_ONLY);
}

TEST(a_file_means_the_same_however_it_was_typed)
{
    const char *texts[] = {
        CLEAN,
        "\xef\xbb\xbf" CLEAN,
        "%YAML 1.1\n---\n" CLEAN "...\n",
        "---\n---\n" CLEAN "---\n# nothing more\n",
        CLEAN "filesystem_policy:\nprocess: {}\nlandlock: ''\nosh: ~\n",
        "version: '1'\r\nnetwork_policies:\r\n  r:\r\n    binaries: [/bin/curl]\r\n    "
        "endpoints:\r\n"
        "    - host: API.Test.\r\n      port: \"443\"\r\n      access: read-only\r\n",
        ENDPOINT(API "access: !!str read-only, rules: [], allow_encoded_slash: False"),
        ENDPOINT("port: 443, <<: [{port: 1, host: api.test}, {host: b.test, access: read-only}]"),
        "{\"version\": 1, \"network_policies\": {\"r\": {\"binaries\": [{\"path\": \"/bin/curl\", "
        "\"harness\": true}], \"endpoints\": [{" API "\"access\": \"read-only\"}]}}}",
    };

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        assert_means_clean(texts[i], strlen(texts[i]));
}

TEST(utf16_with_a_byte_order_mark_is_read)
{
    char narrow[] = CLEAN, wide[2 * sizeof(narrow)];
    char *in = narrow, *out = wide;
    size_t in_left = strlen(narrow), out_left = sizeof(wide);
    iconv_t converter = iconv_open("UTF-16", "UTF-8");

    assert_int_equal(iconv(converter, &in, &in_left, &out, &out_left), 0);
    iconv_close(converter);
    assert_means_clean(wide, out - wide);
}

TEST(a_bare_word_keeps_its_spelling)
{
    const char *words[] = {"1.10", "007", "no", "True", "true", "-0", "12", "1e3", "0x1f"};

    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        AUTO_FREE char *text = xformat(RULES("  r: {name: %s}"), words[i]);
        AUTO_POLICY file = load(text);
        assert_string_equal(file.policy->rules[0].name, words[i]);
    }
}

TEST(an_ambiguous_file_gets_a_message_that_names_the_cause)
{
    assert_refused(POLICY("process: {}\nprocess: {}"),
                   "p:3:1: duplicate key \"process\"; it is also on line 2");
    assert_refused(POLICY("---\nversion: 1"), "p:2:1: a second document");
    assert_refused(ENDPOINT("host: *.a.test, port: 1"), "starts with * in quotes");
    assert_refused(POLICY("process:\n\trun_as_user: 1"), "indent with spaces");
    assert_refused(POLICY("# caf\xe9\n\n"), "p:2:7: bad YAML");
    assert_refused(POLICY("process: !include x"), "tags mean nothing");
    assert_refused(POLICY("process: &p {a: *p}"), "no anchor &p");
    assert_refused(POLICY("<<: [1]"), "takes a map");
    assert_refused(POLICY("? [a]\n: b"), "a key must be plain text");
    assert_refused(POLICY("\"process\\0\": {}"), "a key must be plain text");
}

TEST(an_error_in_merged_text_points_to_where_it_was_written)
{
    assert_refused(POLICY("process: &p\n  run_as_user: 5\nlandlock:\n  <<: *p"),
                   "p:3:3: unknown key \"run_as_user\"");
}

TEST(an_edit_of_the_document_does_not_show_through_an_alias)
{
    AUTO_POLICY file = load(RULES("  a: &rule {binaries: [/bin/a]}\n  b: *rule"));
    const json_t *rules = json_object_get(file.document, "network_policies");

    json_array_clear(json_object_get(json_object_get(rules, "a"), "binaries"));
    assert_int_equal(json_array_size(json_object_get(json_object_get(rules, "b"), "binaries")), 1);
}

TEST(each_limit_has_its_refusal)
{
    AUTO_FREE char *bomb = repeat("a: &a [1, 1]\n", "k#: &a [*a, *a, *a, *a]\n", 20, "");
    AUTO_FREE char *chain = repeat("a: &a [1]\n", "k#: &a [*a]\n", 40, "");
    AUTO_FREE char *long_text = repeat("a: &a ", "x", 100000, "\n");
    AUTO_FREE char *echoes = repeat(long_text, "k#: *a\n", 50, "");
    AUTO_FREE char *deep = repeat("", "[", 1000000, "");
    AUTO_FREE char *huge = repeat("", "                ", (1 << 18) + 1, "");
    AUTO_FREE char *tags = repeat("", "%TAG !t#! tag:a\n", 100000, "---\n");

    assert_refused(bomb, "500,000 values");
    assert_refused(echoes, "4 MiB");
    assert_refused(chain, "32 levels");
    assert_refused(deep, "32 levels");
    assert_refused(huge, "larger than 4 MiB");
    assert_refused(tags, "too many %TAG");
}

TEST(warnings_are_bounded)
{
    AUTO_FREE char *text = repeat(RULES(""), "  r#:\n", 500, "");
    AUTO_POLICY file = load(text);

    assert_int_equal(file.warnings.count, 101);
    assert_contains(file.warnings.items[100], "not shown");
}

TEST(every_shipped_policy_is_clean_and_enforceable)
{
    assert_true(shipped_policy_count >= 4);
    for (size_t i = 0; i < shipped_policy_count; i++) {
        AUTO_POLICY file = {0};
        struct error error;
        require(policy_file_read(shipped_policies[i].name, &file, &error) == 0, "%s",
                error.message);
        assert_int_equal(file.warnings.count, 0);
        assert_int_equal(policy_check_enforceable(file.policy, &error), 0);
    }
}

TEST(a_name_that_is_nowhere_gets_the_nearest_shipped_one)
{
    struct policy_file file;
    struct error error;

    assert_int_equal(policy_file_read("pipy", &file, &error), -ENOENT);
    assert_contains(error.message, "did you mean \"pypi\"?");
    assert_int_equal(policy_file_read("./pypi", &file, &error), -ENOENT);
    assert_int_equal(policy_file_read("/dev/zero", &file, &error), -EFBIG);
}

static enum verdict ask_shipped(const char *name, const char *binary, const char *host,
                                const char *method, const char *raw)
{
    CLEANUP(request_target_clear) struct request_target target = {0};
    AUTO_POLICY file = {0};
    struct error error;

    assert_int_equal(policy_file_read(name, &file, &error), 0);
    assert_int_equal(request_target_parse(raw, strlen(raw), &target, &error), 0);
    return policy_decide_request(file.policy, &(struct connection){&binary, 1, host, 443, NULL},
                                 &(struct http_request){.method = method, .target = &target})
        .verdict;
}

TEST(the_shipped_policies_fetch_but_never_publish)
{
#define GIT "github-read-only", "/usr/bin/git", "github.com"
#define NPM "npm", "/usr/bin/node", "registry.npmjs.org"
#define PIP "pypi", "/usr/bin/python3.11", "pypi.org"
    assert_int_equal(ask_shipped(GIT, "POST", "/o/r.git/git-upload-pack"), VERDICT_ALLOW);
    assert_int_equal(ask_shipped(GIT, "POST", "/o/r.git/git-receive-pack"), VERDICT_DENY);
    assert_int_equal(ask_shipped(GIT, "GET", "/o/r/info/refs?service=git-receive-pack"),
                     VERDICT_DENY);
    assert_int_equal(ask_shipped(NPM, "GET", "/@s%2fp"), VERDICT_ALLOW);
    assert_int_equal(ask_shipped(NPM, "PUT", "/@s%2fp"), VERDICT_DENY);
    assert_int_equal(ask_shipped(PIP, "GET", "/simple/pip/"), VERDICT_ALLOW);
    assert_int_equal(ask_shipped(PIP, "POST", "/legacy/"), VERDICT_DENY);
}
