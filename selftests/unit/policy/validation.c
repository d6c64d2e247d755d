#include "policy_text.h"

#define REST API "protocol: rest, "
#define MCP API "protocol: mcp, "
#define ALLOW(fields) "rules: [allow: {" fields "}]"
#define DENY(fields) "access: full, deny_rules: [{" fields "}]"
#define CHAIN(fields) "network_middlewares: {m: {" fields "}}\n"
#define EVERYWHERE "endpoints: {include: ['**']}"

/* Each case is a policy and a part of the message it must get. */
#define EACH(check, ...)                               \
    do {                                               \
        const char *cases[][2] = {__VA_ARGS__};        \
        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) \
            check(cases[i][0], cases[i][1]);           \
    } while (0)

TEST(a_slip_gets_its_position_and_the_nearest_word)
{
    EACH(assert_refused,
         {POLICY("filesystem_policy:\n  read_onyl: [/a]"),
          "p:3:3: unknown key \"read_onyl\"; did you mean \"read_only\"?"},
         {POLICY("landlock:\n  compatibility: hard-requirement"),
          "p:3:18: unknown value \"hard-requirement\" for \"compatibility\"; did you mean "
          "\"hard_requirement\"?"},
         {ENDPOINT(REST "access: full, enforcement: enforced"), "did you mean \"enforce\"?"},
         {ENDPOINT(REST "access: readonly"), "did you mean \"read-only\"?"},
         {ENDPOINT(API "tls: none"), "expected one of: skip"},
         {ENDPOINT(API "allow_encoded_slash: yes"), "expected one of: false true"},
         {POLICY("osh: {limit: {}}"), "did you mean \"limits\"?"});
}

TEST(values_of_the_wrong_shape_are_refused)
{
    EACH(assert_refused, {"", "\"version\" is missing"}, {"version: 2", "must be 1"},
         {"[a]", "must be a map"}, {POLICY("filesystem_policy: {read_only: /a}"), "must be a list"},
         {POLICY("filesystem_policy: {read_only: [~]}"), "a ~ without quotes"},
         {POLICY("process: {run_as_user: root}"), "an id from 1"},
         {POLICY("process: {run_as_group: 0}"), "an id from 1"},
         {ENDPOINT("host: a.test, port: 65536"), "from 1 to 65535"},
         {ENDPOINT("host: a.test, port: 0443"), "plain decimal"},
         {ENDPOINT("host: a.test, ports: [0]"), "from 1 to 65535"},
         {ENDPOINT("host: \"a.test\\0b\", port: 1"), "control character"},
         {RULES("  \"a\\r\\nX: y\": {}"), "control character"},
         {RULES("  _provider_a: {}"), "reserved"},
         {ENDPOINT(API ALLOW("method: GET, path: /, query: {a: }")), "but is nothing"},
         {ENDPOINT(API ALLOW("method: GET, path: /, query: {a: {any: []}}")), "\"any\" is missing"},
         {ENDPOINT(API "rules: [{method: GET}]"), "unknown key \"method\""},
         {ENDPOINT(API ALLOW("method: GET, path: '/[a'")), "never closed"});
}

TEST(paths_are_absolute_plain_and_bounded)
{
    AUTO_FREE char *many = repeat(POLICY("filesystem_policy: {read_only: ["), "/#,", 257, "]}");

    EACH(assert_refused, {POLICY("filesystem_policy: {read_only: [a]}"), "not a full path"},
         {POLICY("filesystem_policy: {read_only: [/a/../b]}"), "\"..\" component"},
         {POLICY("filesystem_policy: {read_write: [/.]}"), "cannot be writable"},
         {POLICY("filesystem_policy: {read_write: [//]}"), "cannot be writable"},
         {POLICY("osh: {files: {deny: [.env]}}"), "**/"},
         {RULES(RULE_FOR("r", "curl", API)), "not a full path"},
         {RULES(RULE_FOR("r", "/*/{a", API)), "never closed"}, {many, "more than 256 paths"});
}

TEST(hosts_that_are_too_wide_or_no_hosts_are_refused)
{
    const char *hosts[] = {
        "*",          "*.com",    "*.*.*",      "**.*.*",         "a.**.test",     "a.b*.test",
        "a**.b.test", "a..test",  "a.test:443", "https://a.test", "a test",        "127.1",
        "010.0.0.1",  "10.*.*.*", "10.0.0.0/8", "{a,b}.x.test",   "b\xc3\xbc.test"};

    for (size_t i = 0; i < ARRAY_SIZE(hosts); i++) {
        AUTO_FREE char *text = xformat(ENDPOINT("host: '%s', port: 1"), hosts[i]);
        assert_refused(text, "bad host");
    }
    assert_clean(ENDPOINT("host: '*-api.*.a.test', port: 1"));
    EACH(assert_refused, {ENDPOINT("port: 1"), "needs a host"},
         {ENDPOINT("host: a.test, port: 0"), "needs a port"},
         {ENDPOINT(API "allowed_ips: [0.0.0.0/0]"), "always blocked"},
         {ENDPOINT(API "allowed_ips: [169.254.169.254]"), "always blocked"},
         {ENDPOINT(API "allowed_ips: ['::/0']"), "always blocked"},
         {ENDPOINT(API "allowed_ips: [10.0.0/8]"), "not an address"});
}

TEST(fields_that_contradict_each_other_are_refused)
{
    EACH(assert_refused,
         {ENDPOINT(REST "access: full, " ALLOW("method: GET, path: /")), "exclude each other"},
         {ENDPOINT(REST), "needs \"access\" or \"rules\""},
         {ENDPOINT(API "protocol: json-rpc, access: full"), "not \"access\""},
         {ENDPOINT(MCP), "needs \"rules\""}, {ENDPOINT(REST ALLOW("")), "blank"},
         {ENDPOINT(API "deny_rules: [{method: GET, path: /}]"), "to take away from"},
         {ENDPOINT(API "protocol: sql, access: full"), "never run"},
         {ENDPOINT(API "tls: skip, access: read-only"), "never run"},
         {ENDPOINT(REST "access: full, mcp: {strict_tool_names: false}"), "protocol: mcp"},
         {ENDPOINT("port: 1, allowed_ips: [10.0.0.1], protocol: mcp"), "needs a host"},
         {ENDPOINT(REST "access: full, credential_signing: sigv4"), "signing_service"},
         {ENDPOINT(REST "access: full, credential_signing: sigv4, signing_service: s3, "
                        "request_body_credential_rewrite: true"),
          "exclude each other"},
         {ENDPOINT(API "credential_binding: {provider: p}"), "allow_uninspected_credentials"},
         {ENDPOINT("host: 10.0.0.1, port: 1, protocol: tcp"), "needs a host name"},
         {ENDPOINT(API "protocol: tcp, access: full"), "cannot go with"},
         {ENDPOINT(API "protocol: tcp, enforcement: enforce"), "cannot go with"},
         {ENDPOINT(REST "access: full, path: v1"), "starts with \"/\""});
    assert_clean(ENDPOINT(API "protocol: tcp, tls: skip, allow_encoded_slash: false"));
}

TEST(a_rule_that_cannot_match_is_an_error_if_it_denies_and_a_warning_if_it_allows)
{
    EACH(assert_refused, {ENDPOINT(API DENY("path: /a")), "can never match"},
         {ENDPOINT(API DENY("method: GET, path: a")), "can never match"},
         {ENDPOINT(API DENY("method: 'PUT,POST', path: /a")), "can never match"});
    assert_warns(ENDPOINT(API ALLOW("method: GET")), "can never match");
}

TEST(each_protocol_has_its_own_matchers)
{
    EACH(assert_refused, {ENDPOINT(REST ALLOW("method: GET, path: /, tool: a")), "cannot match on"},
         {ENDPOINT(API "protocol: graphql, " DENY("fields: [a]")), "needs \"operation_type\""},
         {ENDPOINT(API "protocol: graphql, " ALLOW("operation_type: '*'")), "unknown value"},
         {ENDPOINT(API "protocol: websocket, " ALLOW("operation_type: query, path: /")), "mix"},
         {ENDPOINT(API "protocol: websocket, rules: [allow: {operation_type: query}, "
                       "allow: {method: WEBSOCKET_TEXT, path: /}]"),
          "bypass"},
         {ENDPOINT(API "protocol: json-rpc, " ALLOW("method: 'eth_*'")), "exact name"},
         {ENDPOINT(API "protocol: json-rpc, " ALLOW("method: a, path: /")), "cannot match on"},
         {ENDPOINT(MCP ALLOW("method: '*'")), "tools/"},
         {ENDPOINT(MCP ALLOW("tool: a")), "needs a method"},
         {ENDPOINT(MCP ALLOW("method: ping, tool: a")), "tools/call"},
         {ENDPOINT(MCP ALLOW("method: tools/call, tool: a, params: {name: a}")), "only one"},
         {ENDPOINT(MCP ALLOW("method: tools/call, params: {arguments: {a: b}}")), "unknown key"},
         {ENDPOINT(MCP "mcp: {strict_tool_names: false}, " ALLOW("method: tools/call, tool: 'a*'")),
          "strict_tool_names"},
         {ENDPOINT(MCP "rules: [allow: {method: tools/call, tool: a}, allow: {method: 'tools/*'}]"),
          "covers all"});
}

TEST(what_is_valid_but_probably_not_meant_gets_a_warning)
{
    EACH(
        assert_warns,
        {RULES("  r: {endpoints: [{" API "}]}"), "p:3:3: warning: rule \"r\" lists no"},
        {ENDPOINT("host: github.com, port: 443, access: read-only"), "git-upload-pack"},
        {RULES(RULE_FOR("r", "/usr/bin/git", "host: a.test, port: 1, access: read-only")), "clone"},
        {ENDPOINT(API ALLOW("method: DELTE, path: /")), "did you mean \"DELETE\"?"},
        {ENDPOINT(API ALLOW("method: GET, path: /a%2fb")), "canonical"},
        {ENDPOINT(API "tls: terminate"), "obsolete"}, {ENDPOINT(API "ports: [80]"), "ignored"},
        {ENDPOINT(API "path: /a"), "no effect"},
        {ENDPOINT(REST "access: full, graphql_max_body_bytes: 9"), "no effect"},
        {ENDPOINT(API "allowed_ips: [10.0.0.0/8]"), "wider"},
        {ENDPOINT("host: '*.*.com', port: 1"), "anyone can register"},
        {ENDPOINT("host: 127.0.0.1, port: 1"), "never be reached"},
        {ENDPOINT("host: localhost, port: 1"), "host.openshell.internal"},
        {POLICY("filesystem_policy: {read_only: ['/a/*']}"), "literal"});
}

TEST(middlewares_are_checked_and_put_in_order)
{
    AUTO_POLICY file =
        load(POLICY("network_middlewares:\n"
                    "  a: {middleware: x, order: 5, config: {k: [1]}, " EVERYWHERE "}\n"
                    "  b: {middleware: openshell/regex, order: -1, " EVERYWHERE "}"));

    assert_string_equal(file.policy->middlewares.items[0].name, "b");
    assert_string_equal(file.policy->middlewares.items[1].config, "{\"k\":[1]}");
    EACH(assert_refused, {POLICY(CHAIN("middleware: x")), "\"endpoints\" is missing"},
         {POLICY(CHAIN("middleware: openshell/rgx, " EVERYWHERE)), "openshell/regex"},
         {POLICY(CHAIN("middleware: openshell/regex, config: {mode: x}, " EVERYWHERE)), "redact"},
         {POLICY("network_middlewares: {a: &m {middleware: x, " EVERYWHERE "}, b: *m}"), "order 0"},
         {ENDPOINT(API "tls: skip") CHAIN("middleware: x, " EVERYWHERE), "fails closed"});
    assert_clean(ENDPOINT(API "tls: skip")
                     CHAIN("middleware: x, endpoints: {include: ['**'], exclude: ['*.test']}"));
}

TEST(the_model_holds_what_was_written_and_the_defaults)
{
    AUTO_POLICY file = load(ENDPOINT(
        "host: A.Test., ports: [9, 8, 9], protocol: mcp, json_rpc: {max_body_bytes: 7}, " ALLOW(
            "method: tools/call, params: {name: {any: [a, b]}}")) "process: {run_as_user: '1000', "
                                                                  "run_as_group: sandbox}\n"
                                                                  "landlock: {compatibility: "
                                                                  "hard_requirement}\n"
                                                                  "osh: {limits: {pids: 9, memory: "
                                                                  "1.5G, cpu: 0.25}, quarantine: "
                                                                  "{action: kill}}");
    const struct policy *policy = file.policy;
    const struct endpoint *endpoint = policy->rules[0].endpoints;

    assert_string_equal(endpoint->host, "a.test");
    assert_int_equal(endpoint->port_count, 2);
    assert_int_equal(endpoint->max_body_bytes, 7);
    assert_int_equal(endpoint->enforcement, ENFORCEMENT_ENFORCE);
    assert_true(endpoint->mcp.strict_tool_names);
    assert_int_equal(endpoint->mcp.versions.items[0], MCP_2025_11_25);
    assert_int_equal(endpoint->allow.items[0].tool.count, 2);
    assert_int_equal(policy->run_as_user, 1000);
    assert_int_equal(policy->run_as_group, 0);
    assert_true(policy->missing_path_is_fatal);
    assert_int_equal(policy->osh.limits.memory_bytes, 1536 << 20);
    assert_int_equal(policy->osh.limits.cpu_thousandths, 250);
    assert_int_equal(policy->osh.quarantine.action, QUARANTINE_KILL);
    assert_refused(POLICY("osh: {limits: {memory: 4X}}"), "not a size");
    assert_refused(POLICY("osh: {limits: {memory: 99999999999T}}"), "not a size");
    assert_refused(POLICY("osh: {limits: {cpu: 500m}}"), "number of CPUs");
}

static void assert_unenforceable(const char *text, const char *cause)
{
    AUTO_POLICY file = load(text);
    struct error error;

    assert_int_equal(policy_check_enforceable(file.policy, &error), -ENOTSUP);
    assert_contains(error.message, cause);
}

TEST(what_cannot_be_enforced_is_refused_by_name)
{
    EACH(assert_unenforceable,
         {ENDPOINT(REST "access: full, credential_binding: {provider: p}"), "credential_binding"},
         {ENDPOINT(API "credential_signing: sigv4, signing_service: s3"), "credential_signing"},
         {ENDPOINT(API "request_body_credential_rewrite: true"), "request_body"},
         {ENDPOINT(API "websocket_credential_rewrite: true"), "websocket_credential"},
         {POLICY(CHAIN("middleware: x, " EVERYWHERE)), "\"m\" is an external middleware"},
         {POLICY("osh: {quiet: {hosts: [a.test]}}"), "osh.quiet"});
}

static void assert_needs_lsm_for(const char *text, const char *key)
{
    AUTO_POLICY file = load(text);

    assert_string_equal(policy_needs_lsm_for(file.policy) ?: "", key);
}

TEST(keys_that_need_bpf_lsm_are_named)
{
    EACH(assert_needs_lsm_for, {POLICY("osh: {files: {deny: [/a]}}"), "osh.files.deny"},
         {POLICY("osh: {files: {by_binary: [binaries: [/a]]}}"), "osh.files.by_binary"},
         {POLICY("osh: {exec: {deny: [/a]}}"), "osh.exec"},
         {POLICY("osh: {quarantine: {paths: [/a]}}"), "osh.quarantine.paths"},
         {POLICY("osh: {quarantine: {hosts: [a.test]}, limits: {cpu: 1}}"), ""});
}

TEST(plain_json_is_checked_again_and_errors_name_the_path)
{
    AUTO_POLICY file = load(ENDPOINT(API));
    json_t *rule = json_object_get(json_object_get(file.document, "network_policies"), "r");
    struct policy *policy = NULL;
    struct error error;

    json_object_set_new(json_array_get(json_object_get(rule, "endpoints"), 0), "port",
                        json_real(1.5));
    assert_int_equal(policy_from_json(file.document, &policy, &error), -EINVAL);
    assert_contains(error.message, "policy.network_policies.r.endpoints[0].port: ");
    assert_int_equal(policy_from_json(NULL, &policy, &error), -EINVAL);
    assert_null(policy);
}

/* Puts a copy of VALUE somewhere under NODE, which is a collection that is not empty. */
static void graft(json_t *node, const json_t *value)
{
    void *cursor = json_object_iter(node);
    size_t index = random_below(json_array_size(node) + json_object_size(node));

    for (size_t i = 0; cursor && i < index; i++)
        cursor = json_object_iter_next(node, cursor);
    json_t *child = cursor ? json_object_iter_value(cursor) : json_array_get(node, index);
    if (json_array_size(child) + json_object_size(child) > 0 && random_below(8) > 0)
        graft(child, value);
    else if (cursor)
        json_object_iter_set_new(node, cursor, json_deep_copy(value));
    else
        json_array_set_new(node, index, json_deep_copy(value));
}

TEST(any_value_in_any_place_is_accepted_or_refused_with_its_path)
{
    AUTO_POLICY file =
        load(RULES(RULE("a", REST "path: /a, allowed_ips: [10.0.0.1], " DENY(
                                 "method: GET, path: /a, query: {a: {any: [b]}}"))
                       RULE("b", "host: '*.b.test', ports: [1], protocol: mcp, mcp: {versions: "
                                 "[2025-06-18]}, " ALLOW("method: tools/call, tool: a")))
                 CHAIN("middleware: openshell/regex, config: {mode: "
                       "redact}, " EVERYWHERE) "osh: {files: {by_binary: "
                                               "[{binaries: [path: /a], read_only: "
                                               "[/b]}]}, limits: {memory: 1G}}");
    json_auto_t *values = json_loads("[null, true, 0, -1, 1e99, \"\", \"*\", \"~\", \"/\", \".\", "
                                     "\"{\", [], [null], [[]], [\"\"], {}, {\"\": 1}, [{}]]",
                                     0, NULL);
    size_t refused = 0;

    for (int round = 0; round < 5000; round++) {
        CLEANUP(policy_free_pointer) struct policy *policy = NULL;
        json_auto_t *document = json_deep_copy(file.document);
        struct error error;
        graft(document, json_array_get(values, random_below(json_array_size(values))));
        if (policy_from_json(document, &policy, &error) < 0) {
            assert_non_null(text_after(error.message, "policy"));
            refused++;
        }
    }
    assert_in_range(refused, 2500, 4900);
}
