#include "policy/request.h"

#include <stdio.h>

#include "policy/endpoint.h"
#include "policy/git.h"
#include "policy/graphql.h"
#include "policy/json_rpc.h"
#include "policy/rest.h"
#include "policy/websocket.h"

size_t request_find_field(const struct http_request *request, const char *name, struct bytes *value)
{
    size_t count = 0;

    for (size_t i = 0; i < request->field_count; i++) {
        if (!bytes_are(request->fields[i].name, name))
            continue;
        count++;
        if (value)
            *value = request->fields[i].value;
    }
    return count;
}

bool request_body_is_encoded(const struct http_request *request)
{
    struct bytes coding;
    size_t count = request_find_field(request, "content-encoding", &coding);

    return count > 1 || (count == 1 && !bytes_are(coding, "identity"));
}

struct survey {
    struct panel panel;
    size_t inspected_count; /* whatever their paths */
    bool may_audit;
};

static void survey_clear(struct survey *survey)
{
    free(survey->panel.members);
}

static bool admits_address(const struct endpoint *endpoint, const struct connection *connection)
{
    return !endpoint_refuses_address(endpoint, connection->host, connection->address,
                                     connection->port);
}

/* GraphQL comes first wherever its path matches, or a broader REST rule would override it. */
static bool outranks(const struct endpoint *one, const struct endpoint *other)
{
    if ((one->protocol == PROTOCOL_GRAPHQL) != (other->protocol == PROTOCOL_GRAPHQL))
        return one->protocol == PROTOCOL_GRAPHQL;
    if (endpoint_specificity(one) != endpoint_specificity(other))
        return endpoint_specificity(one) > endpoint_specificity(other);
    return one->rule < other->rule;
}

/* A GraphQL endpoint takes no upgrade, so it leaves that to a WebSocket one with a closer path. */
static void yield_upgrade(struct panel *panel)
{
    for (size_t i = 0; i < panel->count; i++) {
        const struct endpoint *endpoint = panel->members[i].endpoint;
        if (endpoint->protocol == PROTOCOL_WEBSOCKET &&
            endpoint_specificity(endpoint) > endpoint_specificity(panel->handler))
            panel->handler = endpoint;
    }
}

static void survey_endpoints(const struct policy *policy, const struct connection *connection,
                             const struct http_request *request, struct survey *survey)
{
    struct endpoint_search search = {policy, connection->host, 0};
    struct panel *panel = &survey->panel;
    const struct endpoint *endpoint, *any = NULL;

    while ((endpoint = endpoint_search_next(&search))) {
        if (!protocol_has_requests(endpoint->protocol) ||
            !endpoint_has_port(endpoint, connection->port) ||
            !endpoint_serves_caller(endpoint, connection))
            continue;
        survey->inspected_count++;
        keep_first(&any, endpoint);
        if (endpoint->path.text && !glob_matches(&endpoint->path, request->target->path))
            continue;
        *APPEND(panel->members, panel->count) =
            (struct panel_member){endpoint, admits_address(endpoint, connection)};
        if (!panel->handler || outranks(endpoint, panel->handler))
            panel->handler = endpoint;
    }
    if (request->asks_upgrade)
        yield_upgrade(panel);
    panel->handler = panel->handler ?: any;
    /* Among several endpoints, none of which matches the path, no mode applies. */
    survey->may_audit = any && panel->handler->enforcement == ENFORCEMENT_AUDIT &&
                        admits_address(panel->handler, connection) &&
                        (panel->count > 0 || survey->inspected_count == 1);
}

static struct decision apply_mode(const struct survey *survey, struct decision decision)
{
    if (decision.breaks_rules && survey->may_audit)
        decision.verdict = VERDICT_AUDIT;
    return decision;
}

static struct decision break_rules(const struct panel *panel, const struct endpoint *denies,
                                   const struct http_request *request)
{
    char what[222];

    snprintf(what, sizeof(what), "%.20s %.200s", request->method, request->target->path);
    return decision_break_rules(panel->handler, denies, what);
}

static struct decision decide_by_url(const struct panel *panel, const struct http_request *request)
{
    /* With a WebSocket endpoint in charge, a plain request could carry what its rules forbid. */
    bool is_websocket = panel->handler->protocol == PROTOCOL_WEBSOCKET;
    const struct endpoint *allows = NULL;

    for (size_t i = 0; (!is_websocket || request->asks_upgrade) && i < panel->count; i++) {
        const struct endpoint *endpoint = panel->members[i].endpoint;
        if ((endpoint->protocol == PROTOCOL_REST ||
             (is_websocket && endpoint->protocol == PROTOCOL_WEBSOCKET)) &&
            panel->members[i].may_allow && rest_allows(endpoint, request->method, request->target))
            keep_first(&allows, endpoint);
    }
    return allows ? decision_allow(allows) : break_rules(panel, NULL, request);
}

static struct decision decide_by_protocol(const struct panel *panel,
                                          const struct http_request *request)
{
    enum protocol protocol = panel->count > 0 ? panel->handler->protocol : PROTOCOL_REST;

    if (protocol == PROTOCOL_REST || protocol == PROTOCOL_WEBSOCKET)
        return decide_by_url(panel, request);
    if (request->asks_upgrade)
        return decision_deny(panel->handler, "unsupported_l7_protocol",
                             "a %s endpoint takes no WebSocket; use protocol: websocket",
                             protocol_name(protocol));
    return protocol == PROTOCOL_GRAPHQL ? graphql_decide(panel, request)
                                        : json_rpc_decide(panel, request);
}

static struct decision decide_by_endpoints(const struct survey *survey,
                                           const struct http_request *request)
{
    const struct panel *panel = &survey->panel;
    const struct endpoint *denies = NULL;

    for (size_t i = 0; i < panel->count; i++)
        if (rest_denies(panel->members[i].endpoint, request->method, request->target))
            keep_first(&denies, panel->members[i].endpoint);
    if (denies && !survey->may_audit)
        return break_rules(panel, denies, request);

    struct decision decision = decide_by_protocol(panel, request);
    if (denies && (decision.verdict == VERDICT_ALLOW || decision.breaks_rules))
        decision = break_rules(panel, denies, request);
    return apply_mode(survey, decision);
}

struct decision policy_decide_request(const struct policy *policy,
                                      const struct connection *connection,
                                      const struct http_request *request)
{
    struct decision decision = policy_decide_connection(policy, connection);
    CLEANUP(survey_clear) struct survey survey = {0};

    if (decision.verdict != VERDICT_INSPECT)
        return decision;
    survey_endpoints(policy, connection, request, &survey);

    const struct endpoint *handler = survey.panel.handler;
    if (request->target->has_encoded_slash && !(handler && handler->allow_encoded_slash))
        return decision_deny(
            handler, POLICY_DENIED,
            "the path has an encoded slash (%%2F), which needs allow_encoded_slash: true");
    /* Inspected for another reason alone, a host has no endpoint's rules to break. */
    decision.verdict = VERDICT_ALLOW;
    if (handler)
        decision = decide_by_endpoints(&survey, request);
    return decision.verdict == VERDICT_DENY ? decision
                                            : git_decide(policy, connection, request, decision);
}

static bool has_message_rules(const struct survey *survey)
{
    return survey->panel.count > 0 && survey->panel.handler->protocol == PROTOCOL_WEBSOCKET;
}

bool policy_reads_messages(const struct policy *policy, const struct connection *connection,
                           const struct http_request *upgrade)
{
    CLEANUP(survey_clear) struct survey survey = {0};

    survey_endpoints(policy, connection, upgrade, &survey);
    return has_message_rules(&survey);
}

struct decision policy_decide_message(const struct policy *policy,
                                      const struct connection *connection,
                                      const struct http_request *upgrade, bool is_text,
                                      struct bytes message)
{
    struct decision decision = policy_decide_request(policy, connection, upgrade);
    CLEANUP(survey_clear) struct survey survey = {0};

    if (decision.verdict == VERDICT_DENY)
        return decision;
    survey_endpoints(policy, connection, upgrade, &survey);
    if (!has_message_rules(&survey))
        return decision;
    return apply_mode(&survey, websocket_decide(&survey.panel, upgrade->target, is_text, message));
}
