#include "policy/network.h"

#include "base/text.h"
#include "policy/decision.h"
#include "policy/endpoint.h"

#define SSRF_DENIED "ssrf_denied"

/* Shortened so that a reason keeps its end, which says what to do. */
#define HOST_AND_PORT "%.80s:%u"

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
        return decision_deny(NULL, POLICY_DENIED, "%s is listed in osh.quarantine.hosts", host);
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
        return decision_deny(refuses, SSRF_DENIED, HOST_AND_PORT " is out of bounds%s%s: %s", host,
                             port, connection->address ? " at " : "",
                             connection->address ? address_format(connection->address).text : "",
                             refusal_of(refuses, connection));
    if (for_others)
        return decision_deny(NULL, POLICY_DENIED,
                             "rule %.60s allows " HOST_AND_PORT
                             ", but not for this binary; list %s",
                             for_others->rule->key, host, port,
                             connection->binary_count > 0 ? connection->binaries[0] : "its path");
    return decision_deny(NULL, POLICY_DENIED, "no rule lists %s:%u", host, port);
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
