#include "compile/destinations.h"

#include "base/text.h"
#include "policy/endpoint.h"

/* One port of one endpoint that lists a host. */
struct listing {
    const struct endpoint *endpoint;
    const char *host;
    uint16_t port;
};

struct listings {
    struct listing *items;
    size_t count;
};

static void listings_clear(struct listings *listings)
{
    free(listings->items);
}

static void listings_add(struct listings *listings, const struct policy *policy, const char *host)
{
    struct endpoint_search search = {policy, host, 0};

    if (policy_quarantines_host(policy, host))
        return;
    for (const struct endpoint *endpoint; (endpoint = endpoint_search_next(&search));) {
        for (size_t i = 0; i < endpoint->port_count; i++)
            *APPEND(listings->items, listings->count) =
                (struct listing){endpoint, host, endpoint->ports[i]};
    }
}

static int by_port(const void *a, const void *b)
{
    return ((const struct listing *)a)->port - ((const struct listing *)b)->port;
}

static void listings_sort(struct listings *listings)
{
    if (listings->items)
        qsort(listings->items, listings->count, sizeof(*listings->items), by_port);
}

/* The end of the run of sorted listings that share the port of the one at START. */
static size_t port_end(const struct listings *listings, size_t start)
{
    size_t end = start;

    while (end < listings->count && listings->items[end].port == listings->items[start].port)
        end++;
    return end;
}

static size_t group_of(const struct destination_source *source, const struct listing *listing)
{
    return source->compiled->group_of_rule[listing->endpoint->rule - source->policy->rules];
}

/* Returns whether the listing is inspected. */
static bool admit(const struct destination_source *source, const struct listing *listing,
                  struct osh_destination *value)
{
    size_t group = group_of(source, listing);
    bool inspected = endpoint_is_inspected(source->policy, listing->endpoint, listing->host);

    groups_add(&value->allowed, group);
    if (inspected)
        groups_add(&value->inspected, group);
    return inspected;
}

static bool covers_range(const struct endpoint *endpoint, const struct address_range *range)
{
    if (range->prefix == 128)
        return true;
    for (size_t i = 0; !endpoint->host && i < endpoint->allowed_ip_count; i++) {
        const struct address_range *allowed = &endpoint->allowed_ips[i];
        if (allowed->prefix <= range->prefix && address_range_contains(allowed, &range->base))
            return true;
    }
    return false;
}

static bool lists_lone_address(const struct endpoint *endpoint, const struct osh_address *address)
{
    for (size_t i = 0; i < endpoint->allowed_ip_count; i++) {
        const struct address_range *allowed = &endpoint->allowed_ips[i];
        if (allowed->prefix == 128 && address_equal(&allowed->base, address))
            return true;
    }
    return false;
}

/* Whether the endpoint's author chose this very host or address. */
static bool spells_out(const struct endpoint *endpoint, const struct address_range *range)
{
    return (range->prefix == 128 && lists_lone_address(endpoint, &range->base)) ||
           (endpoint->host && !endpoint->host_glob.text);
}

static int emit_range(const struct destination_source *source, const struct address_range *range,
                      const char *const *names, size_t name_count, const char *departed,
                      const struct destination_sink *sink)
{
    CLEANUP(listings_clear) struct listings listings = {0};
    struct address_text literal = address_format(&range->base);
    int r = 0;

    listings_add(&listings, source->policy, literal.text);
    for (size_t i = 0; i < name_count; i++)
        listings_add(&listings, source->policy, names[i]);
    if (departed)
        listings_add(&listings, source->policy, departed); /* its ports need writing too */
    listings_sort(&listings);

    for (size_t start = 0, end; r == 0 && start < listings.count; start = end) {
        struct osh_destination value = {0};
        const char *first_host = NULL;
        bool shared = false, inspected = false;

        end = port_end(&listings, start);
        for (const struct listing *it = &listings.items[start]; it < &listings.items[end]; it++) {
            if (it->host == departed || !covers_range(it->endpoint, range) ||
                endpoint_refuses_address(it->endpoint, it->host, &range->base, it->port))
                continue;
            inspected |= admit(source, it, &value);
            if (address_is_unresolved(&range->base) ||
                upstream_proxy_concerns(source->upstream_proxy, it->host, range, it->port))
                groups_add(&value.inspected, group_of(source, it));
            if (it->host == literal.text)
                groups_add(&value.any_name, group_of(source, it));
            if (spells_out(it->endpoint, range))
                groups_add(&value.spelled_out, group_of(source, it));
            first_host = first_host ?: it->host;
            shared |= it->host != first_host;
        }
        /* Only the proxy can tell which of the names a plain or nameless connection is for. */
        if (shared && inspected)
            value.inspected = value.allowed;
        r = sink->address(sink->context, range, listings.items[start].port,
                          first_host ? &value : NULL);
    }
    return r;
}

/*
 * An address in one of these stands for another: the host's loopback, or an IPv4 address behind
 * NAT64. Each needs a verdict of its own, so no range opens them.
 */
static const char *const indirect_ranges[] = {"240.111.0.0/16", "64:ff9b::/96"};

static int emit_allowed_range(const struct destination_source *source,
                              const struct endpoint *endpoint, const struct address_range *range,
                              const struct destination_sink *sink)
{
    int r = 0;

    for (size_t i = 0; range->prefix < 128 && i < ARRAY_SIZE(indirect_ranges); i++) {
        struct address_range indirect;

        address_range_parse(indirect_ranges[i], &indirect);
        if (range->prefix >= indirect.prefix && address_range_contains(&indirect, &range->base))
            return r;
        if (!address_range_contains(range, &indirect.base))
            continue;
        for (size_t p = 0; r == 0 && p < endpoint->port_count; p++)
            r = sink->address(sink->context, &indirect, endpoint->ports[p],
                              &(struct osh_destination){0});
    }
    return r ?: emit_range(source, range, NULL, 0, NULL, sink);
}

static int emit_endpoint(const struct destination_source *source, const struct endpoint *endpoint,
                         const struct destination_sink *sink)
{
    struct address_range literal = {.prefix = 128};
    int r = 0;

    if (endpoint->host && address_parse(endpoint->host, &literal.base))
        return emit_range(source, &literal, NULL, 0, NULL, sink);
    for (size_t i = 0; r == 0 && !endpoint->host && i < endpoint->allowed_ip_count; i++)
        r = emit_allowed_range(source, endpoint, &endpoint->allowed_ips[i], sink);
    return r;
}

int destinations_of_policy(const struct destination_source *source,
                           const struct destination_sink *sink)
{
    int r = 0;

    for (size_t rule = 0; rule < source->policy->rule_count; rule++) {
        for (size_t i = 0; r == 0 && i < source->policy->rules[rule].endpoint_count; i++)
            r = emit_endpoint(source, &source->policy->rules[rule].endpoints[i], sink);
    }
    return r;
}

int destinations_of_address(const struct destination_source *source,
                            const struct osh_address *address, const char *const *names,
                            size_t name_count, const char *departed,
                            const struct destination_sink *sink)
{
    return emit_range(source, &(struct address_range){*address, 128}, names, name_count, departed,
                      sink);
}

int destinations_of_name(const struct destination_source *source, const char *name, bool known,
                         const struct destination_sink *sink)
{
    CLEANUP(listings_clear) struct listings listings = {0};
    int r = 0;

    listings_add(&listings, source->policy, name);
    listings_sort(&listings);
    for (size_t start = 0, end; r == 0 && start < listings.count; start = end) {
        struct osh_destination value = {0};

        end = port_end(&listings, start);
        for (size_t i = start; i < end; i++)
            admit(source, &listings.items[i], &value);
        r = sink->server_name(sink->context, name, listings.items[start].port,
                              known ? &value : NULL);
    }
    return r;
}

bool name_admits_address(const struct policy *policy, const char *name,
                         const struct osh_address *address, bool is_rebound)
{
    CLEANUP(listings_clear) struct listings listings = {0};

    listings_add(&listings, policy, name);
    for (size_t i = 0; i < listings.count; i++) {
        const struct listing *listing = &listings.items[i];
        if (!endpoint_refuses_address(listing->endpoint, name, address, listing->port) &&
            (!is_rebound || lists_lone_address(listing->endpoint, address)))
            return true;
    }
    return false;
}

bool connection_is_spelled_out(const struct policy *policy, const struct connection *connection)
{
    struct endpoint_search search = {policy, connection->host, 0};
    struct address_range address = {*connection->address, 128};

    for (const struct endpoint *endpoint; (endpoint = endpoint_search_next(&search));) {
        if (endpoint_has_port(endpoint, connection->port) &&
            endpoint_serves_caller(endpoint, connection) && spells_out(endpoint, &address) &&
            !endpoint_refuses_address(endpoint, connection->host, &address.base, connection->port))
            return true;
    }
    return false;
}
