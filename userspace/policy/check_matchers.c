/* What an allow or deny rule may say under each protocol. */
#include <strings.h>

#include "base/text.h"
#include "policy/mcp.h"
#include "policy/schema.h"
#include "policy/suggest.h"

#define WILDCARDS "*?[]{}\\"
#define WEBSOCKET_TEXT "WEBSOCKET_TEXT"

static const char *const http_methods[] = {
    "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE", "QUERY",
};

static const char *const http_keys[] = {"method", "path", "query", NULL};
static const char *const graphql_keys[] = {"operation_type", "operation_name", "fields", NULL};
static const char *const tool_keys[] = {"tool", "params", NULL};
static const char *const url_keys[] = {"path", "query", NULL};
static const char *const sql_keys[] = {"command", NULL};

/* What the endpoint's other rules say. */
struct siblings {
    bool grant_something;
    bool allow_named_tools;
};

static const char *first_given(const struct node *node, const char *const *keys)
{
    while (*keys && !node_has(node, *keys))
        keys++;
    return *keys;
}

static int refuse_keys(const struct reader *reader, const struct node *node,
                       const char *const *keys, const struct endpoint *endpoint)
{
    const char *key = first_given(node, keys);

    return key ? node_refuse(reader, node, key, "a %s rule cannot match on \"%s\"",
                             protocol_name(endpoint->protocol), key)
               : 0;
}

static void warn_of_keys(const struct reader *reader, const struct node *node,
                         const char *const *keys, const struct endpoint *endpoint)
{
    const char *key = first_given(node, keys);

    if (key)
        node_warn(reader, node, key, "a %s rule ignores \"%s\"", protocol_name(endpoint->protocol),
                  key);
}

/* A dead allow rule grants nothing, but a dead deny rule leaves open what it was meant to close. */
static int report_dead_rule(const struct reader *reader, const struct node *node, const char *key,
                            const char *cause)
{
    if (node->denies)
        return node_refuse(reader, node, key, "this deny rule can never match: %s", cause);
    node_warn(reader, node, key, "this rule can never match: %s", cause);
    return 0;
}

static void warn_of_unknown_method(const struct reader *reader, const struct node *node,
                                   const char *method)
{
    for (size_t i = 0; i < ARRAY_SIZE(http_methods); i++) {
        if (strcasecmp(method, http_methods[i]) == 0)
            return;
    }
    AUTO_FREE char *help = suggest_word(method, http_methods, ARRAY_SIZE(http_methods));
    node_warn(reader, node, "method", "unknown HTTP method \"%.100s\"; %s", method, help);
}

/* Rules see a request's canonical path, so a pattern spelled in any other way misses it. */
static void warn_of_uncanonical_path(const struct reader *reader, const struct node *node,
                                     const char *pattern)
{
    CLEANUP(request_target_clear) struct request_target target = {0};
    AUTO_FREE char *sample = xformat("%s%s", *pattern == '/' ? "" : "/", pattern);
    struct error error;

    for (char *at = sample; (at = strpbrk(at, WILDCARDS));)
        *at = 'x';
    if (request_target_parse(sample, strlen(sample), &target, &error) < 0 ||
        !streq(sample, target.path))
        node_warn(reader, node, "path",
                  "requests are matched in canonical form, which \"%.200s\" is not in: it has "
                  "\"//\", \"/.\", \";\", or too few or too many %%XX escapes",
                  pattern);
}

static int check_http(const struct reader *reader, const struct node *node,
                      const struct endpoint *endpoint, const struct matcher *matcher)
{
    if (!matcher->method || !matcher->path.text)
        return report_dead_rule(reader, node, NULL,
                                "it needs both a method and a path (\"*\" and \"**\" match all)");
    if (!strchr("/*?[{\\", matcher->path.text[0]))
        return report_dead_rule(reader, node, "path", "a request's path starts with \"/\"");

    bool is_any = streq(matcher->method, "*");
    if (!is_any && strpbrk(matcher->method, WILDCARDS " ,|"))
        return report_dead_rule(reader, node, "method", "a method is one name, or \"*\"");
    if (!reader->source)
        return 0;
    if (!is_any && !(endpoint->protocol == PROTOCOL_WEBSOCKET &&
                     strcasecmp(matcher->method, WEBSOCKET_TEXT) == 0))
        warn_of_unknown_method(reader, node, matcher->method);
    warn_of_uncanonical_path(reader, node, matcher->path.text);
    return 0;
}

static int check_graphql(const struct reader *reader, const struct node *node,
                         const struct matcher *matcher)
{
    if (!matcher->operation_type)
        return node_refuse(reader, node, NULL, "a GraphQL rule needs \"operation_type\"");
    return 0;
}

static int check_websocket(const struct reader *reader, const struct node *node,
                           const struct endpoint *endpoint, const struct matcher *matcher)
{
    if (first_given(node, graphql_keys)) {
        const char *key = first_given(node, http_keys);
        return key ? node_refuse(reader, node, key, "one rule cannot mix \"%s\" with GraphQL keys",
                                 key)
                   : check_graphql(reader, node, matcher);
    }
    if (endpoint->graphql.has_rules && !node->denies && matcher->method &&
        strcasecmp(matcher->method, WEBSOCKET_TEXT) == 0)
        return node_refuse(reader, node, "method",
                           "allowing " WEBSOCKET_TEXT " would bypass the GraphQL rules beside it");
    return check_http(reader, node, endpoint, matcher);
}

static int check_json_rpc(const struct reader *reader, const struct node *node,
                          const struct matcher *matcher)
{
    if (!matcher->method || (strpbrk(matcher->method, WILDCARDS) && !streq(matcher->method, "*")))
        return node_refuse(reader, node, "method",
                           "a json-rpc rule needs a method: one exact name, or \"*\"");
    return 0;
}

static int check_tools(const struct reader *reader, const struct node *node,
                       const struct endpoint *endpoint, const struct matcher *matcher)
{
    const char *key = first_given(node, tool_keys);

    if (node_has(node, "tool") && node_has(node, "params"))
        return node_refuse(reader, node, "params", "\"tool\" is \"params.name\"; give only one");
    if (!streq(matcher->mcp_method.text, TOOLS_CALL))
        return node_refuse(reader, node, key, "a tool goes with \"method: " TOOLS_CALL "\" only");
    for (size_t i = 0; i < matcher->tool.count; i++) {
        if (!endpoint->mcp.strict_tool_names && !glob_is_literal(&matcher->tool.items[i]))
            return node_refuse(reader, node, key, "a wildcard tool needs \"strict_tool_names\"");
    }
    return 0;
}

static int check_mcp(const struct reader *reader, const struct node *node,
                     const struct endpoint *endpoint, struct matcher *matcher,
                     const struct siblings *siblings)
{
    struct node method = node_member(node, "method");
    const char *implied = matcher->tool.count > 0 ? TOOLS_CALL : "**";

    if (!matcher->method && !endpoint->mcp.allow_all_methods)
        return node_refuse(reader, node, NULL,
                           "an mcp rule needs a method, unless allow_all_known_mcp_methods is on");
    if (matcher->method && strpbrk(matcher->method, WILDCARDS) &&
        !text_after(matcher->method, "tools/"))
        return node_refuse(reader, node, "method",
                           "an mcp method may be a pattern only if it starts with \"tools/\"");
    TRY(node_compile_glob(reader, &method, matcher->method ?: implied,
                          node->denies ? GLOB_DENY_VALUE : GLOB_VALUE, &matcher->mcp_method));
    if (matcher->tool.count > 0)
        return check_tools(reader, node, endpoint, matcher);
    if (siblings->allow_named_tools && glob_matches(&matcher->mcp_method, TOOLS_CALL))
        return node_refuse(reader, node, "method",
                           "this rule covers all of " TOOLS_CALL
                           ", which voids the rules that name a tool");
    return 0;
}

static int check_matcher(const struct reader *reader, const struct node *node,
                         const struct endpoint *endpoint, struct matcher *matcher,
                         const struct siblings *siblings)
{
    if (endpoint->protocol != PROTOCOL_MCP)
        TRY(refuse_keys(reader, node, tool_keys, endpoint));
    warn_of_keys(reader, node, sql_keys, endpoint);
    if (endpoint->protocol == PROTOCOL_WEBSOCKET)
        return check_websocket(reader, node, endpoint, matcher);
    if (endpoint->protocol == PROTOCOL_GRAPHQL) {
        warn_of_keys(reader, node, http_keys, endpoint);
        return check_graphql(reader, node, matcher);
    }
    warn_of_keys(reader, node, graphql_keys, endpoint);
    if (endpoint->protocol == PROTOCOL_REST)
        return check_http(reader, node, endpoint, matcher);
    TRY(refuse_keys(reader, node, url_keys, endpoint));
    if (endpoint->protocol == PROTOCOL_JSON_RPC)
        return check_json_rpc(reader, node, matcher);
    return check_mcp(reader, node, endpoint, matcher, siblings);
}

static struct siblings survey(struct endpoint *endpoint)
{
    struct siblings siblings = {.grant_something = endpoint->mcp.allow_all_methods};

    for (size_t i = 0; i < endpoint->allow.count; i++) {
        const struct matcher *matcher = &endpoint->allow.items[i];
        siblings.grant_something |= matcher->method || matcher->path.text || matcher->command ||
                                    matcher->operation_type || matcher->tool.count > 0;
        siblings.allow_named_tools |= matcher->tool.count > 0;
        endpoint->graphql.has_rules |= matcher->operation_type != OPERATION_NONE;
    }
    for (size_t i = 0; i < endpoint->deny.count; i++)
        endpoint->graphql.has_rules |= endpoint->deny.items[i].operation_type != OPERATION_NONE;
    return siblings;
}

int check_matchers(const struct reader *reader, const struct node *node, struct endpoint *endpoint)
{
    struct node allows = node_member(node, "rules"), denies = node_member(node, "deny_rules");
    struct siblings siblings = survey(endpoint);

    if (endpoint->allow.count > 0 && !siblings.grant_something)
        return node_refuse(reader, &allows, NULL, "every \"allow\" here is blank");
    for (size_t i = 0; i < endpoint->allow.count; i++) {
        struct node item = node_item(&allows, i), allow = node_member(&item, "allow");
        TRY(check_matcher(reader, &allow, endpoint, &endpoint->allow.items[i], &siblings));
    }
    denies.denies = true;
    for (size_t i = 0; i < endpoint->deny.count; i++) {
        struct node item = node_item(&denies, i);
        TRY(check_matcher(reader, &item, endpoint, &endpoint->deny.items[i], &siblings));
    }
    return 0;
}
