/* GraphQL over HTTP, and the rules for WebSocket messages. */
#include "policy/request.h"
#include "policy_text.h"

#define GRAPHQL(fields) ENDPOINT(API "protocol: graphql, " fields)
#define WEBSOCKET(fields) ENDPOINT(API "protocol: websocket, " fields)
#define UPGRADE_RULE "{allow: {method: GET, path: '/**'}}"
#define QUERY(document) "{'query': '" document "'}"
#define HASH(hash) "'extensions': {'persistedQuery': {'version': 1, 'sha256Hash': '" hash "'}}"
#define SUBSCRIBE(document) "{'id': '1', 'type': 'subscribe', 'payload': " QUERY(document) "}"
#define REGISTRY                                                                  \
    "graphql_persisted_queries: {w: {operation_type: mutation, fields: [wipe]}, " \
    "v: {operation_type: query, operation_name: V, fields: [viewer]}, "           \
    "any: {operation_type: query}}, "

static const struct connection connection = {(const char *const[]){"/bin/curl"}, 1, "api.test", 443,
                                             NULL};

/* In JSON, ' stands for ". */
static char *quoted(const char *json)
{
    char *text = xstrdup(json);

    for (char *at = text; (at = strchr(at, '\''));)
        *at = '"';
    return text;
}

static struct request_target parse(const char *url)
{
    struct request_target target;
    struct error error;

    require(request_target_parse(url, strlen(url), &target, &error) == 0, "%s", error.message);
    return target;
}

/* As the proxy does, it shows the body only once that is asked for. */
static struct decision ask(const char *policy, const char *method, const char *url,
                           const char *type, const char *json)
{
    AUTO_POLICY file = load(policy);
    CLEANUP(request_target_clear) struct request_target target = parse(url);
    AUTO_FREE char *text = quoted(json ?: "");
    struct http_field field = {bytes_of("Content-Type"), bytes_of(type ?: "")};
    struct http_request request = {method, &target, &field, type != NULL, .has_body = json};
    struct decision decision = policy_decide_request(file.policy, &connection, &request);
    struct bytes rest = bytes_of(text), body = bytes_take_at_most(&rest, decision.body_wanted);

    request.body = &body;
    request.body_is_cut = rest.size > 0;
    return decision.body_wanted ? policy_decide_request(file.policy, &connection, &request)
                                : decision;
}

static struct decision post(const char *policy, const char *json)
{
    return ask(policy, "POST", "/graphql", "application/json; charset=utf-8", json);
}

static struct decision get(const char *policy, const char *url)
{
    return ask(policy, "GET", url, NULL, NULL);
}

/* With no JSON, a binary message. */
static struct decision message(const char *policy, const char *url, const char *json)
{
    AUTO_POLICY file = load(policy);
    CLEANUP(request_target_clear) struct request_target target = parse(url);
    AUTO_FREE char *text = quoted(json ?: "");
    struct http_request upgrade = {"GET", &target, .asks_upgrade = true};

    return policy_decide_message(file.policy, &connection, &upgrade, json, bytes_of(text));
}

#define assert_decided(call, wanted, word, cause)                                       \
    do {                                                                                \
        struct decision made = (call);                                                  \
        require(made.verdict == (wanted), "verdict %d: %s", made.verdict, made.reason); \
        assert_string_equal(made.error ?: "", word);                                    \
        assert_contains(made.reason, cause);                                            \
    } while (0)
#define assert_allowed(call) assert_decided(call, VERDICT_ALLOW, "", "")
#define assert_denied(call, cause) assert_decided(call, VERDICT_DENY, "policy_denied", cause)
#define assert_invalid(call, cause) \
    assert_decided(call, VERDICT_DENY, "invalid_graphql_request", cause)

static const char read_only[] = GRAPHQL("access: read-only");

TEST(presets_grant_operations_by_type)
{
    assert_allowed(post(read_only, QUERY("{a}")));
    assert_denied(post(read_only, QUERY("mutation M {a b}")),
                  "GraphQL mutation M { a b } not permitted by policy");
    assert_allowed(post(GRAPHQL("access: read-write"), QUERY("mutation {a}")));
    assert_denied(post(GRAPHQL("access: read-write"), QUERY("subscription {a}")), "subscription");
    assert_allowed(post(GRAPHQL("access: full"), QUERY("subscription {a}")));
}

TEST(an_allow_needs_every_field_and_a_deny_needs_one)
{
    const char *policy =
        GRAPHQL("rules: [{allow: {operation_type: query, fields: [viewer, 'repo*']}}, "
                "{allow: {operation_type: mutation, operation_name: 'Add*'}}], "
                "deny_rules: [{operation_type: mutation, fields: ['delete*']}]");

    assert_allowed(post(policy, QUERY("{viewer {secrets} repository}")));
    assert_denied(post(policy, QUERY("{viewer repo: secrets}")), "not permitted");
    assert_allowed(post(policy, QUERY("mutation AddStar {star}")));
    assert_denied(post(policy, QUERY("mutation {star}")), "not permitted");
    assert_denied(post(policy, QUERY("mutation Add {star ...F} fragment F on M {deleteRepo}")),
                  "blocked by deny rule");
}

TEST(every_operation_of_a_batch_must_pass)
{
    assert_allowed(post(read_only, "[" QUERY("{a}") "," QUERY("{b}") "]"));
    assert_denied(post(read_only, "[" QUERY("{a}") "," QUERY("mutation {b}") "," QUERY("{c}") "]"),
                  "mutation { b }");
    assert_invalid(post(read_only, "[]"), "empty");
    assert_invalid(post(read_only, "[[" QUERY("{a}") "]]"), "is an object");
}

TEST(audit_mode_passes_broken_rules_but_nothing_malformed)
{
    const char *policy = GRAPHQL("access: read-only, enforcement: audit");

    assert_int_equal(post(policy, QUERY("mutation {a}")).verdict, VERDICT_AUDIT);
    assert_invalid(post(policy, "[" QUERY("mutation {a}") "," QUERY("{") "]"), "ends too early");
    assert_invalid(ask(policy, "PUT", "/", "application/json", QUERY("{a}")), "GET or a POST");
}

TEST(a_get_is_judged_by_its_url)
{
    assert_allowed(get(read_only, "/?query=%7Ba%7D&variables=%7B%7D&api_key=1"));
    assert_allowed(get(read_only, "/?query=query+A{a}mutation+B{b}&operationName=A"));
    assert_denied(get(read_only, "/?query=query+A{a}mutation+B{b}&operationName=B"), "mutation");
    assert_invalid(get(read_only, "/"), "neither");
    assert_invalid(get(read_only, "/?query={a}%00mutation{b}"), "NUL");
}

TEST(what_servers_could_read_differently_is_refused)
{
    static const char *const bodies[] = {
        "{'query': '{a}', 'query': 'mutation {b}'}",
        "{'query': '{a}', 'Query': 'mutation {b}'}",
        "{'query': '{a}', 'doc_id': '1'}",
        "{'query': ['{a}']}",
        "{'query': '{a}', 'id': 1}",
        "{'query': '{a}', 'extensions': '{}'}",
        "{'query': '{a}', 'extensions': {'PersistedQuery': {}}}",
        "{'query': '{a}', 'extensions': {'persistedQuery': {'md5Hash': 'w'}}}",
        ("{'id': 'v', " HASH("w") "}"),
    };
    static const char *const urls[] = {
        "/?query={a}&query={b}",    "/?query={a}&QUERY={b}",  "/?query={a}&query[]={b}",
        "/?query={a}&x=;query={b}", "/?query={a}&+query={b}", "/?query={a}&extensions={",
    };

    assert_allowed(post(read_only, "{'query': '{a}', 'operationName': null, 'variables': {}, "
                                   "'extensions': {'clientLibrary': {}}}"));
    for (size_t i = 0; i < ARRAY_SIZE(bodies); i++)
        assert_invalid(post(read_only, bodies[i]), "");
    for (size_t i = 0; i < ARRAY_SIZE(urls); i++)
        assert_invalid(get(read_only, urls[i]), "URL");
    assert_invalid(ask(read_only, "POST", "/?query={b}", "application/json", QUERY("{a}")), "URL");
    assert_invalid(ask(read_only, "GET", "/?query={b}", "application/json", QUERY("{a}")), "body");
    assert_invalid(ask(read_only, "POST", "/", "application/graphql", QUERY("{a}")),
                   "Content-Type");
    assert_invalid(ask(read_only, "POST", "/", NULL, QUERY("{a}")), "Content-Type");
}

TEST(a_body_past_the_limit_is_refused)
{
    const char *policy = GRAPHQL("access: full, graphql_max_body_bytes: 16");

    assert_allowed(post(policy, QUERY("{a}")));
    assert_decided(post(policy, QUERY("{a}") " "), VERDICT_DENY, "request_too_large", "16 bytes");
}

TEST(a_persisted_query_is_judged_by_its_registry_entry)
{
    const char *policy =
        GRAPHQL(REGISTRY "persisted_queries: allow_registered, "
                         "rules: [{allow: {operation_type: query, fields: ['*']}}]");

    assert_allowed(post(policy, "{" HASH("v") "}"));
    assert_allowed(get(policy, "/?documentId=v&operationName=V"));
    assert_allowed(get(policy, "/?extensions={\"persistedQuery\":{\"sha256Hash\":\"v\"}}"));
    assert_denied(post(policy, "{'queryId': 'w'}"), "mutation { wipe }");
    assert_denied(post(policy, "{'id': 'any'}"), "not permitted");
    assert_denied(post(policy, "{'id': 'x'}"), "unregistered");
    assert_denied(post(policy, "{'id': 'v', 'operationName': 'W'}"), "operationName");
    assert_denied(post(GRAPHQL(REGISTRY "access: full"), "{'id': 'v'}"), "unregistered");

    assert_allowed(post(policy, "{'query': 'query V {viewer}', " HASH("v") "}"));
    assert_denied(post(policy, "{'query': 'query V {other}', " HASH("v") "}"), "differs");
    assert_denied(post(policy, "{'query': 'query V {viewer} mutation W {wipe}', "
                               "'operationName': 'V', " HASH("v") "}"),
                  "differs");
    assert_denied(post(policy, "{'query': '{a}', " HASH("x") "}"), "unregistered");
}

TEST(a_broader_rest_rule_cannot_override_graphql)
{
    const char *policy = RULES(RULE("a", API "protocol: rest, access: full") RULE(
        "b", API "path: /graphql, protocol: graphql, access: read-only"));

    assert_allowed(ask(policy, "POST", "/other", "application/json", QUERY("mutation {a}")));
    assert_denied(post(policy, QUERY("mutation {a}")), "mutation");
}

TEST(text_messages_are_judged_by_the_url_of_the_upgrade)
{
    const char *policy =
        WEBSOCKET("rules: [" UPGRADE_RULE ", {allow: {method: WEBSOCKET_TEXT, path: '/chat/*'}}], "
                  "deny_rules: [{method: websocket_text, path: '/**', query: {room: admin}}]");

    assert_allowed(message(policy, "/chat/a?room=b", "hello"));
    assert_denied(message(policy, "/feed", "hello"), "WEBSOCKET_TEXT /feed not permitted");
    assert_denied(message(policy, "/chat/a?room=admin", "hello"), "blocked by deny rule");
    assert_denied(message(WEBSOCKET("access: read-only"), "/", "hello"), "WEBSOCKET_TEXT");
    assert_allowed(message(WEBSOCKET("access: read-only"), "/", NULL));
    assert_allowed(message(WEBSOCKET("access: read-write"), "/", "hello"));
    assert_allowed(message(WEBSOCKET("access: full"), "/", "hello"));
}

TEST(operations_over_websocket_meet_the_same_rules)
{
    const char *policy = RULES(RULE("a", API "protocol: websocket, access: full") RULE(
        "b", API "path: /graphql, protocol: websocket, rules: [" UPGRADE_RULE
                 ", {allow: {operation_type: subscription, fields: [news]}}]"));

    assert_allowed(message(policy, "/graphql", "{'type': 'connection_init', 'payload': {}}"));
    assert_allowed(message(policy, "/graphql", SUBSCRIBE("subscription {news}")));
    assert_denied(message(policy, "/graphql", SUBSCRIBE("subscription {mail}")), "{ mail }");
    assert_denied(message(policy, "/graphql", "{'type': 'start', 'payload': " QUERY("{a}") "}"),
                  "query");
    assert_invalid(message(policy, "/graphql", "{'type': 'ping', 'Type': 'start'}"), "by case");
    assert_invalid(message(policy, "/graphql", "{'type': 'subscribe'}"), "is an object");
    assert_invalid(message(policy, "/graphql", "{'type': 'next'}"), "type");
    assert_invalid(message(policy, "/graphql", "hello"), "JSON");
    assert_denied(message(policy, "/graphql", NULL), "binary");
    assert_allowed(message(policy, "/other", NULL));
}
