#include "policy/websocket.h"

#include <stdio.h>

#include "policy/graphql.h"
#include "policy/graphql_rules.h"
#include "policy/rest.h"

#define WEBSOCKET_TEXT "WEBSOCKET_TEXT"

static bool carries_graphql(const struct panel *panel)
{
    for (size_t i = 0; i < panel->count; i++)
        if (endpoint_speaks_graphql(panel->members[i].endpoint))
            return true;
    return false;
}

static struct decision decide_binary(const struct panel *panel)
{
    const struct credential_options *credentials = &panel->handler->credentials;

    /* Some servers parse a binary message as they do text. */
    if (carries_graphql(panel))
        return decision_break_rules(panel->handler, NULL, "a binary message beside GraphQL rules");
    if (credentials->provider && !credentials->allow_uninspected)
        return decision_deny(panel->handler, "uninspected_credentials",
                             "binary messages need allow_uninspected_credentials: true here");
    return decision_allow(panel->handler);
}

static struct decision break_rules(const struct panel *panel, const struct endpoint *denies,
                                   const struct request_target *target)
{
    char what[222];

    snprintf(what, sizeof(what), WEBSOCKET_TEXT " %.200s", target->path);
    return decision_break_rules(panel->handler, denies, what);
}

static struct decision decide_by_url(const struct panel *panel, const struct request_target *target)
{
    const struct endpoint *allows = NULL;

    for (size_t i = 0; i < panel->count; i++) {
        const struct endpoint *endpoint = panel->members[i].endpoint;
        if (endpoint->protocol == PROTOCOL_WEBSOCKET && panel->members[i].may_allow &&
            (endpoint->access >= PRESET_READ_WRITE ||
             rest_allows(endpoint, WEBSOCKET_TEXT, target)))
            keep_first(&allows, endpoint);
    }
    return allows ? decision_allow(allows) : break_rules(panel, NULL, target);
}

struct decision websocket_decide(const struct panel *panel, const struct request_target *target,
                                 bool is_text, struct bytes message)
{
    const struct endpoint *denies = NULL;

    if (!is_text)
        return decide_binary(panel);
    for (size_t i = 0; i < panel->count; i++)
        if (rest_denies(panel->members[i].endpoint, WEBSOCKET_TEXT, target))
            keep_first(&denies, panel->members[i].endpoint);

    struct decision decision = carries_graphql(panel) ? graphql_decide_message(panel, message)
                                                      : decide_by_url(panel, target);
    if (denies && (decision.verdict == VERDICT_ALLOW || decision.breaks_rules))
        return break_rules(panel, denies, target);
    return decision;
}
