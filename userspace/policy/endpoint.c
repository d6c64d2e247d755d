#include "policy/endpoint.h"

#include "base/text.h"
#include "policy/git.h"
#include "policy/host.h"

bool endpoint_is_exact(const struct endpoint *endpoint)
{
    return endpoint->host && !endpoint->host_glob.text;
}

bool endpoint_matches_host(const struct endpoint *endpoint, const char *host)
{
    if (!endpoint->host_glob.text)
        return !endpoint->host || streq(endpoint->host, host);

    /* Wildcard hosts differ at their ends, where a glob looks last. */
    const char *ending = strrchr(endpoint->host, '*') + 1;
    size_t length = strlen(host), ending_length = strlen(ending);
    return length >= ending_length && streq(host + length - ending_length, ending) &&
           glob_matches_bytes(&endpoint->host_glob, host, length);
}

bool endpoint_may_meet(const struct endpoint *endpoint, const char *pattern)
{
    return strchr(pattern, '*') ? host_patterns_may_meet(pattern, endpoint->host)
                                : endpoint_matches_host(endpoint, pattern);
}

bool endpoint_has_port(const struct endpoint *endpoint, uint16_t port)
{
    for (size_t i = 0; i < endpoint->port_count; i++) {
        if (endpoint->ports[i] == port)
            return true;
    }
    return false;
}

bool endpoint_serves_caller(const struct endpoint *endpoint, const struct connection *connection)
{
    for (size_t i = 0; i < connection->binary_count; i++) {
        const char *binary = connection->binaries[i];
        if (globs_find(&endpoint->rule->binary_globs, binary, strlen(binary)))
            return true;
    }
    return false;
}

size_t endpoint_specificity(const struct endpoint *endpoint)
{
    size_t count = 0;

    for (const char *at = endpoint->path.text; at && *at; at++)
        count += *at != '*';
    return count;
}

bool endpoint_asks_for_inspection(const struct endpoint *endpoint)
{
    return endpoint->tls != TLS_MODE_SKIP &&
           (protocol_has_requests(endpoint->protocol) || endpoint->credentials.provider ||
            endpoint->credentials.signing);
}

bool middleware_covers(const struct middleware *middleware, const char *host)
{
    size_t length = strlen(host);

    return globs_find(&middleware->include, host, length) &&
           !globs_find(&middleware->exclude, host, length);
}

bool endpoint_is_inspected(const struct policy *policy, const struct endpoint *endpoint,
                           const char *host)
{
    for (size_t i = 0; endpoint->tls != TLS_MODE_SKIP && i < policy->middlewares.count; i++) {
        if (middleware_covers(&policy->middlewares.items[i], host))
            return true;
    }
    return endpoint_asks_for_inspection(endpoint) || git_rules_cover(policy, host);
}

/* Where HOST is, or would be, among the exact hosts of the index. */
static size_t bisect(const struct policy *policy, const char *host)
{
    size_t low = policy->index.first_exact, high = policy->index.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(policy->index.items[middle]->host, host) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct endpoint *endpoint_search_next(struct endpoint_search *search)
{
    const struct policy *policy = search->policy;

    while (search->next < policy->index.first_exact) {
        const struct endpoint *endpoint = policy->index.items[search->next++];
        if (endpoint_matches_host(endpoint, search->host))
            return endpoint;
    }
    if (search->next == policy->index.first_exact)
        search->next = bisect(policy, search->host);
    if (search->next < policy->index.count &&
        streq(policy->index.items[search->next]->host, search->host))
        return policy->index.items[search->next++];
    return NULL;
}
