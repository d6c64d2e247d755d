#include "posting.h"

#define MCP API "protocol: mcp, "
#define ALL MCP "mcp: {allow_all_known_mcp_methods: true}, "
#define LATEST "MCP-Protocol-Version:2025-11-25"
#define CALL(method) "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"" method "\"}"
#define TOOL_WITH(name, more)                                                              \
    "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"" name \
    "\"" more "}}"
#define TOOL(name) TOOL_WITH(name, "")
#define SEND(policy, text) POST(policy, .headers = {LATEST}, .body = (text))
#define assert_invalid(call, cause) assert_stopped(call, "invalid_jsonrpc_request", cause)

static const char listed[] =
    ENDPOINT(MCP "rules: [allow: {method: initialize}, allow: {method: tools/call, tool: 'read*'}],"
                 "deny_rules: [{method: tools/call, params: {name: {any: ['read_key*']}}}]");

TEST(methods_and_tools_need_rules)
{
    assert_passes(SEND(listed, TOOL("read_file")));
    assert_forbidden(SEND(listed, TOOL("write")), "tools/call write not permitted");
    assert_forbidden(SEND(listed, TOOL("read.all")), "not permitted");
    assert_forbidden(SEND(listed, TOOL("read_keys")), "blocked by deny rule");
    assert_forbidden(SEND(listed, CALL("notifications/initialized")), "not permitted");
    assert_forbidden(SEND(listed, "[" TOOL("read") "," TOOL("write") "]"), "write");
}

TEST(allow_all_is_narrowed_only_by_tools_and_deny_rules)
{
    const char *narrowed = ENDPOINT(ALL "rules: [allow: {tool: a}], deny_rules: [method: ping]");

    assert_passes(SEND(ENDPOINT(ALL), TOOL("b")));
    assert_passes(SEND(narrowed, CALL("un.known/method")));
    assert_passes(SEND(narrowed, TOOL("a")));
    assert_forbidden(SEND(narrowed, TOOL("b")), "not permitted");
    assert_forbidden(SEND(narrowed, CALL("ping")), "deny rule");
    assert_invalid(SEND(narrowed, CALL("Tools/Call")), "only by case");
}

TEST(a_tool_has_one_plain_name)
{
    assert_invalid(SEND(listed, TOOL("read it")), "strict_tool_names");
    assert_invalid(SEND(listed, CALL("tools/call")), "params.name");
    assert_invalid(SEND(listed, TOOL_WITH("read", ",\"Name\":\"write\"")), "only by case");
    assert_passes(SEND(ENDPOINT(MCP "mcp: {strict_tool_names: false}, "
                                    "rules: [allow: {method: tools/call, tool: read it}]"),
                       TOOL("read it")));
}

TEST(the_event_stream_and_responses_need_no_rule_and_delete_has_none)
{
    const char *accept = "Accept:application/json, Text/Event-Stream;q=1";

    assert_passes(POST(listed, .method = "GET", .headers = {LATEST, accept}));
    assert_passes(SEND(listed, "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}"));
    assert_forbidden(POST(listed, .method = "GET", .headers = {LATEST}), "GET /");
    assert_forbidden(POST(listed, .method = "GET", .headers = {LATEST, accept}, .body = "{}"),
                     "GET /");
    assert_forbidden(POST(ENDPOINT(ALL), .method = "DELETE", .headers = {LATEST}), "DELETE /");
}

TEST(all_but_a_lone_initialize_need_a_listed_version)
{
    const char *old = ENDPOINT(MCP "mcp: {versions: [2025-03-26]}, rules: [allow: {method: a}]");
    const char *word = "invalid_mcp_protocol_version";

    assert_passes(POST(listed, .body = CALL("initialize")));
    assert_forbidden(POST(listed, .body = "[" CALL("initialize") "]"), "2025-03-26");
    assert_forbidden(POST(listed, .method = "GET", .headers = {"accept:text/event-stream"}),
                     "2025-03-26");
    assert_passes(POST(old, .body = CALL("a")));
    assert_forbidden(SEND(old, CALL("a")), "2025-11-25 is not listed");
    assert_stopped(POST(old, .headers = {LATEST "x"}, .body = CALL("a")), word, "no revision");
    assert_stopped(POST(old, .headers = {LATEST, LATEST}, .body = CALL("a")), word, "repeated");
}

#define LIMIT(fields) "osh: {mcp: [{host: api.test, tools: ['w*'], " fields "}]}"

/* ARGUMENTS is JSON with ' for ". CAUSE is NULL if they pass. */
static void check(const char *fields, const char *arguments, const char *cause)
{
    AUTO_FREE char *policy = xformat(ENDPOINT(ALL) LIMIT("%s"), fields);
    AUTO_FREE char *body = xformat(TOOL_WITH("w.x", ",'arguments':%s"), arguments);

    for (char *at = body; (at = strchr(at, '\''));)
        *at = '"';
    struct decision decision = SEND(policy, body);
    require(decision.verdict == (cause ? VERDICT_DENY : VERDICT_ALLOW), "%s: %s", arguments,
            decision.reason);
    assert_contains(decision.reason, cause ?: "");
}

TEST(an_allowed_argument_is_present_typed_and_matching)
{
    const char *rule = "allow: {path: '/work/**'}";

    check(rule, "{'path':'/work/a/b..c','other':1}", NULL);
    check(rule, "{'path':['/work/a','/work/b']}", NULL);
    check(rule, "{'path':['/work/a','/etc/b']}", "\"path\" has a value that osh.mcp does not");
    check(rule, "{}", "missing");
    check(rule, "{'path':[]}", "missing");
    check(rule, "{'path':null}", "type");
    check(rule, "{'path':{'a':'/work/a'}}", "type");
    check(rule, "{'path':'/work/a\\u0000'}", "type");
    check(rule, "[{'path':'/work/a'}]", "type");
    check(rule, "{'path':'/work/a','PATH':'/etc'}", "spelled in another way");
    assert_passes(SEND(ENDPOINT(ALL) LIMIT("allow: {a: b}"), TOOL("read")));
    assert_forbidden(SEND(ENDPOINT(ALL) LIMIT("allow: {a: b}"), TOOL("write")), "missing");
}

TEST(no_spelling_of_dot_dot_fills_a_wildcard)
{
    static const char *const ways[] = {"../etc",       "a/..",      "..\\\\etc",
                                       "%2e%2E%2fetc", ".\\t./etc", "..;/etc"};

    for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
        AUTO_FREE char *arguments = xformat("{'path':'/work/%s'}", ways[i]);
        check("allow: {path: '/work/**'}", arguments, "\"..\"");
        check("deny: {path: '/etc/**'}", arguments, "\"..\"");
        check("allow: {path: '**'}", arguments, NULL);
    }
    check("allow: {path: ../a}", "{'path':'../a'}", NULL);
}

TEST(a_denied_value_is_found_under_other_spellings)
{
    static const char *const paths[] = {"/etc", "//etc/./a", "/%65tc/a",
                                        ".env", "a/.env/",   "a/b.pem"};
    const char *rule = "deny: {path: ['/etc/**', '**/.env', '*.pem']}";

    check(rule, "{'path':'/work/env'}", NULL);
    check(rule, "{}", "missing");
    check(rule, "{'path':7}", "type");
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        AUTO_FREE char *arguments = xformat("{'path':'%s'}", paths[i]);
        check(rule, arguments, "denies");
    }
}

TEST(booleans_and_numbers_match_only_their_own_type)
{
    const char *rule = "deny: {force: true, pid: 1}, optional: [force, pid]";

    check(rule, "{}", NULL);
    check(rule, "{'force':false,'pid':2}", NULL);
    check(rule, "{'force':true}", "denies");
    check(rule, "{'force':'yes'}", "type");
    check(rule, "{'pid':10e-1}", "denies");
    check(rule, "{'pid':1.5}", "type");
    check(rule, "{'pid':18446744073709551617}", "type");
    check("allow: {n: [-1, 2]}", "{'n':-1}", NULL);
    check("allow: {n: [-1, 2]}", "{'n':'2'}", "type");
}

TEST(a_dotted_path_goes_through_objects_and_lists)
{
    const char *rule = "allow: {files.kind: text}, optional: [files.kind]";

    check(rule, "{'files':[{'kind':'text'},{}]}", NULL);
    check(rule, "{'files':[{'kind':'text'},{'kind':'link'}]}", "does not allow");
    check(rule, "{'files':{'\\u212aind':'link'}}", "another way");
    check(rule, "{'files.kind':'link'}", "another way");
    check(rule, "{'files':'{}'}", "type");
}

TEST(argument_rules_that_another_endpoint_would_void_are_refused)
{
#define BESIDE(fields) RULES(RULE("a", ALL "path: /mcp") RULE_FOR("b", "/bin/sh", fields))
    assert_refused(BESIDE(API) LIMIT("allow: {a: b}"), "rule \"b\" reaches this host");
    assert_refused(BESIDE(API "access: full, path: '/**'") LIMIT("allow: {a: b}"), "rule \"b\"");
    assert_refused(BESIDE("host: api.test, port: 80") LIMIT("allow: {a: b}"), "rule \"b\"");
    assert_clean(BESIDE("host: api.test, port: 80") LIMIT("port: 443, allow: {a: b}"));
    assert_clean(BESIDE(API "access: full, path: '/oauth/**'") LIMIT("allow: {a: b}"));
    assert_warns(POLICY(LIMIT("allow: {a: b}")), "limits nothing");
    assert_refused(ENDPOINT(ALL) LIMIT("allow: {}"), "needs \"allow\" or \"deny\"");
    assert_refused(ENDPOINT(ALL) LIMIT("deny: {a: []}"), "no values");
    assert_refused(ENDPOINT(ALL) LIMIT("deny: {a..b: c}"), "is named");
    assert_refused(ENDPOINT(ALL) LIMIT("deny: {a: b}, optional: [c]"), "neither");
}
