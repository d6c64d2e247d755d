#include "posting.h"

#define RPC API "protocol: json-rpc, "
#define CALL_WITH(method, more) "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"" method "\"" more "}"
#define CALL(method) CALL_WITH(method, "")
#define ONLY_GET "rules: [allow: {method: eth.get}]"
#define assert_invalid(call, cause) assert_stopped(call, "invalid_jsonrpc_request", cause)

static const char enforcing[] = ENDPOINT(RPC ONLY_GET);
static const char auditing[] = ENDPOINT(RPC "enforcement: audit, " ONLY_GET);

TEST(a_method_needs_a_rule_and_a_post)
{
    assert_passes(POST(enforcing, .body = CALL("eth.get")));
    assert_passes(POST(enforcing, .body = CALL("eth.\\u0067et")));
    assert_forbidden(POST(enforcing, .body = CALL("eth.Get")), "eth.Get not permitted by policy");
    assert_forbidden(POST(enforcing, .method = "PUT", .body = CALL("eth.get")), "PUT /");
    assert_forbidden(POST(enforcing, .method = "GET", .headers = {"accept:text/event-stream"}),
                     "GET /");
    assert_forbidden(POST(enforcing, .body = CALL("a\\u001b[2J")), "a\\x1b[2J");
}

TEST(a_deny_in_any_rule_stops_the_whole_batch)
{
    const char *policy = RULES(RULE("a", RPC "rules: [allow: {method: '*'}]")
                                   RULE("b", RPC ONLY_GET ", deny_rules: [method: eth.send]"));

    assert_passes(POST(policy, .body = "[" CALL("a.b") "," CALL("c") "]"));
    assert_forbidden(POST(policy, .body = "[" CALL("a") "," CALL("eth.send") "," CALL("c") "]"),
                     "eth.send blocked by deny rule");
}

TEST(what_is_malformed_or_ambiguous_is_refused_in_audit_mode_too)
{
    static const char *const cases[][2] = {
        {"[]", "batch is empty"},
        {"[[" CALL("eth.get") "]]", "must be an object"},
        {"[" CALL("unlisted") ",1]", "must be an object"},
        {"{\"method\":\"eth.get\"}", "2.0"},
        {"{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":1}", "a response"},
        {"{\"jsonrpc\":\"2.0\",\"method\":[\"eth.get\"]}", "must be a string"},
        {"{\"jsonrpc\":\"2.0\",\"id\":{},\"method\":\"eth.get\"}", "\"id\""},
        {CALL("eth.get\\u0000x"), "NUL"},
        {CALL("eth.get") CALL("eth.send"), "after its end"},
        {"\xef\xbb\xbf" CALL("eth.get"), "malformed"},
        {CALL("\xff"), "not UTF-8"},
        {CALL_WITH("eth.get", ",\"result\":1"), "exactly one"},
        {CALL_WITH("eth.get", ",\"params\":1"), "\"params\""},
        {CALL_WITH("eth.get", ",\"m\\u0065thod\":\"eth.send\""), "repeats a key"},
        {CALL_WITH("eth.get", ",\"Method\":\"eth.send\""), "\"method\" only by case"},
        {CALL_WITH("eth.get", ",\"param\\u017f\":[]"), "\"params\" only by case"},
    };

    assert_int_equal(POST(auditing, .body = CALL("unlisted")).verdict, VERDICT_AUDIT);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_invalid(POST(auditing, .body = cases[i][0]), cases[i][1]);
    assert_invalid(POST(auditing, .body = NULL), "no body");
}

TEST(long_integers_and_nuls_in_data_pass)
{
    assert_passes(
        POST(enforcing,
             .body = CALL_WITH(
                 "eth.get",
                 ",\"params\":[123456789012345678901234567890,\"a\\u0000\",{\"a\":1,\"A\":2}]")));
}

TEST(a_body_must_be_plain_utf8)
{
    static const char *const cases[][2] = {
        {"Content-Encoding:gzip", "Content-Encoding"},
        {"Content-Type:application/json; charset=utf-7", "charset"},
        {"Content-Type:application/json; charset=utf-8; CHARSET=utf-16", "charset"},
        {"Content-Type:multipart/form-data; boundary=x", "multipart"},
    };

    assert_passes(POST(enforcing, .body = CALL("eth.get"),
                       .headers = {"Content-Type:application/json; charset=\"UTF-8\""}));
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_invalid(POST(auditing, .body = CALL("eth.get"), .headers = {cases[i][0]}),
                       cases[i][1]);
}

TEST(size_and_depth_are_limited)
{
    const char *small = ENDPOINT(RPC "json_rpc: {max_body_bytes: 43}, " ONLY_GET);
    AUTO_FREE char *deep = repeat("", "[", 60000, "");

    assert_passes(POST(small, .body = CALL("eth.get")));
    assert_stopped(POST(small, .body = CALL("eth.get") " "), "request_too_large", "43 bytes");
    assert_invalid(POST(enforcing, .body = deep), "nested too deeply");
}
