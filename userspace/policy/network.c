#include "policy/network.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "policy/endpoint.h"
#include "policy/rest.h"

#define POLICY_DENIED "policy_denied"
#define SSRF_DENIED "ssrf_denied"

/* Shortened so that a reason keeps its end, which says what to do. */
#define HOST_AND_PORT "%.80s:%u"

__attribute__((format(printf, 3, 4))) static struct decision
deny(const struct endpoint *endpoint, const char *error, const char *format, ...)
{
    struct decision decision = {VERDICT_DENY, endpoint ? endpoint->rule->key : NULL,
                                .error = error};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(decision.reason, sizeof(decision.reason), format, arguments);
    va_end(arguments);
    return decision;
}

/* Rules are sorted by key, and the first one is reported, so that file order never matters. */
static void keep_first(const struct endpoint **kept, const struct endpoint *endpoint)
{
    if (!*kept || endpoint->rule < (*kept)->rule)
        *kept = endpoint;
}

static const char *refusal_of(const struct endpoint *endpoint, const struct connection *connection)
{
    return endpoint_refuses_address(endpoint, connection->host, connection->address,
                                    connection->port);
}

bool policy_quarantines_host(const struct policy *policy, const char *host)
{
    return globs_find(&policy->osh.quarantine.hosts, host, strlen(host));
}

struct decision policy_decide_connection(const struct policy *policy,
                                         const struct connection *connection)
{
    const char *host = connection->host;
    unsigned port = connection->port;
    struct endpoint_search search = {policy, host, 0};
    const struct endpoint *endpoint, *admits = NULL, *refuses = NULL, *for_others = NULL;
    bool is_inspected = false;

    if (policy_quarantines_host(policy, host))
        return deny(NULL, POLICY_DENIED, "%s is listed in osh.quarantine.hosts", host);
    while ((endpoint = endpoint_search_next(&search))) {
        if (!endpoint_has_port(endpoint, port))
            continue;
        if (!endpoint_serves_caller(endpoint, connection)) {
            keep_first(&for_others, endpoint);
        } else if (refusal_of(endpoint, connection)) {
            keep_first(&refuses, endpoint);
        } else {
            keep_first(&admits, endpoint);
            is_inspected |= endpoint_is_inspected(policy, endpoint, host);
        }
    }
    if (admits)
        return (struct decision){.verdict = is_inspected ? VERDICT_INSPECT : VERDICT_ALLOW,
                                 .rule = admits->rule->key};
    if (refuses)
        return deny(refuses, SSRF_DENIED, HOST_AND_PORT " is out of bounds%s%s: %s", host, port,
                    connection->address ? " at " : "",
                    connection->address ? address_format(connection->address).text : "",
                    refusal_of(refuses, connection));
    if (for_others)
        return deny(NULL, POLICY_DENIED,
                    "rule %.60s allows " HOST_AND_PORT ", but not for this binary; list %s",
                    for_others->rule->key, host, port,
                    connection->binary_count > 0 ? connection->binaries[0] : "its path");
    return deny(NULL, POLICY_DENIED, "no rule lists %s:%u", host, port);
}

bool policy_lists_name(const struct policy *policy, const char *name)
{
    struct endpoint_search search = {policy, name, 0};
    const struct endpoint *endpoint;

    if (policy_quarantines_host(policy, name))
        return false;
    while ((endpoint = endpoint_search_next(&search))) {
        for (size_t i = 0; endpoint->rule->binaries.count > 0 && i < endpoint->port_count; i++) {
            if (!endpoint_refuses_address(endpoint, name, NULL, endpoint->ports[i]))
                return true;
        }
    }
    return false;
}

/* What the endpoints of one connection say about one request. */
struct findings {
    size_t inspected_count;
    const struct endpoint *any;      /* that inspects requests */
    const struct endpoint *selected; /* has the most specific path that matches */
    const struct endpoint *allows, *denies;
    const struct endpoint *graphql; /* has a veto wherever its path matches */
};

static void consult(const struct endpoint *endpoint, const struct connection *connection,
                    const char *method, const struct request_target *target,
                    struct findings *findings)
{
    findings->inspected_count++;
    keep_first(&findings->any, endpoint);
    if (endpoint->path.text && !glob_matches(&endpoint->path, target->path))
        return;

    if (!findings->selected ||
        endpoint_specificity(endpoint) > endpoint_specificity(findings->selected))
        findings->selected = endpoint;
    else if (endpoint_specificity(endpoint) == endpoint_specificity(findings->selected))
        keep_first(&findings->selected, endpoint);
    if (endpoint->protocol == PROTOCOL_GRAPHQL)
        keep_first(&findings->graphql, endpoint);
    if (rest_denies(endpoint, method, target))
        keep_first(&findings->denies, endpoint);
    /* An endpoint that refuses the address can take access away, but never add any. */
    if (endpoint->protocol == PROTOCOL_REST && rest_allows(endpoint, method, target) &&
        !refusal_of(endpoint, connection))
        keep_first(&findings->allows, endpoint);
}

static struct decision refuse_encoded_slash(const struct endpoint *endpoint)
{
    return deny(endpoint, POLICY_DENIED,
                "the path has an encoded slash (%%2F), which needs allow_encoded_slash: true");
}

static struct decision refuse_to_guess(const struct endpoint *endpoint)
{
    struct decision decision =
        deny(endpoint, POLICY_DENIED, "a %s request cannot be judged by its method and URL alone",
             protocol_name(endpoint->protocol));

    decision.needs_body = true;
    return decision;
}

struct decision policy_decide_request(const struct policy *policy,
                                      const struct connection *connection, const char *method,
                                      const struct request_target *target)
{
    struct decision decision = policy_decide_connection(policy, connection);
    struct endpoint_search search = {policy, connection->host, 0};
    struct findings findings = {0};
    const struct endpoint *endpoint;

    if (decision.verdict != VERDICT_INSPECT)
        return decision;
    while ((endpoint = endpoint_search_next(&search))) {
        if (protocol_has_requests(endpoint->protocol) &&
            endpoint_has_port(endpoint, connection->port) &&
            endpoint_serves_caller(endpoint, connection))
            consult(endpoint, connection, method, target, &findings);
    }

    /* Inspected for a middleware or a credential alone, so there are no rules to break. */
    if (!findings.any) {
        decision.verdict = VERDICT_ALLOW;
        return target->has_encoded_slash ? refuse_encoded_slash(NULL) : decision;
    }

    const struct endpoint *handler = findings.selected ?: findings.any;
    if (target->has_encoded_slash && !handler->allow_encoded_slash)
        return refuse_encoded_slash(handler);
    if (findings.graphql || (findings.selected && handler->protocol != PROTOCOL_REST))
        return refuse_to_guess(findings.graphql ?: handler);
    if (findings.allows && !findings.denies)
        return (struct decision){.verdict = VERDICT_ALLOW, .rule = findings.allows->rule->key};

    decision =
        deny(findings.denies ?: handler, POLICY_DENIED, "%.20s %.200s %s", method, target->path,
             findings.denies ? "blocked by deny rule" : "not permitted by policy");
    /* Among several endpoints, none of which matches the path, no mode applies. */
    if (handler->enforcement == ENFORCEMENT_AUDIT && !refusal_of(handler, connection) &&
        (findings.selected || findings.inspected_count == 1))
        decision.verdict = VERDICT_AUDIT;
    return decision;
}
