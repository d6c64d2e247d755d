/* Which addresses and ports an endpoint admits. */
#include "policy/endpoint.h"

#include <endian.h>

#include "base/text.h"

#define NETWORK_ORDER(word) __builtin_bswap32(word)
#define IPV4(a, b, c, d, prefix)                                                                \
    {{{0, 0, NETWORK_ORDER(0xffff), NETWORK_ORDER((a##U) << 24 | (b) << 16 | (c) << 8 | (d))}}, \
     96 + (prefix)}
#define IPV6(first, last, prefix) {{{NETWORK_ORDER(first), 0, 0, NETWORK_ORDER(last)}}, (prefix)}

_Static_assert(BYTE_ORDER == LITTLE_ENDIAN, "NETWORK_ORDER swaps bytes");

static const struct address_range blocked[] = {
    IPV4(127, 0, 0, 0, 8), IPV4(169, 254, 0, 0, 16), IPV4(0, 0, 0, 0, 32),
    IPV6(0, 1, 128),       IPV6(0, 0, 128),          IPV6(0xfe800000, 0, 10),
};

static const struct address_range internal[] = {
    IPV4(10, 0, 0, 0, 8),         IPV4(172, 16, 0, 0, 12),   IPV4(192, 168, 0, 0, 16),
    IPV4(100, 64, 0, 0, 10),      IPV4(192, 0, 0, 0, 24),    IPV4(192, 0, 2, 0, 24),
    IPV4(198, 18, 0, 0, 15),      IPV4(198, 51, 100, 0, 24), IPV4(203, 0, 113, 0, 24),
    IPV4(255, 255, 255, 255, 32), IPV6(0xfc000000, 0, 7),
};

static const struct address_range nat64 = IPV6(0x0064ff9b, 0, 96);

static bool ranges_contain(const struct address_range *ranges, size_t count,
                           const struct osh_address *address)
{
    for (size_t i = 0; i < count; i++) {
        if (address_range_contains(&ranges[i], address))
            return true;
    }
    return false;
}

bool range_meets_blocked(const struct address_range *range)
{
    for (size_t i = 0; i < ARRAY_SIZE(blocked); i++) {
        if (address_range_contains(range, &blocked[i].base))
            return true;
    }
    return ranges_contain(blocked, ARRAY_SIZE(blocked), &range->base);
}

static bool port_is_control_plane(uint16_t port)
{
    return port == 2379 || port == 2380 || port == 6443 || port == 10250 || port == 10255;
}

bool name_is_host_loopback(const char *name)
{
    return streq(name, "host.openshell.internal") || streq(name, "host.containers.internal") ||
           streq(name, "host.docker.internal");
}

static const char *judge_loopback_name(bool is_exact, const struct osh_address *address)
{
    struct osh_address loopback = address_from_ipv4(OSH_HOST_LOOPBACK);

    if (!is_exact)
        return "only an endpoint that spells out this name reaches the host's loopback";
    if (address && !address_equal(address, &loopback))
        return "this name stands for the host's loopback alone";
    return NULL;
}

static const char *judge_address(const struct endpoint *endpoint, bool is_exact,
                                 const struct osh_address *address)
{
    /* A NAT64 gateway would deliver to the IPv4 address inside. */
    struct osh_address delivered = address_range_contains(&nat64, address)
                                       ? address_from_ipv4(ntohl(address->words[3]))
                                       : *address;

    if (address_is_stand_in(address))
        return "the address is one that osh makes up, and leads nowhere";
    if (ranges_contain(blocked, ARRAY_SIZE(blocked), &delivered))
        return "loopback, link-local and unspecified addresses are always blocked";
    if (endpoint->allowed_ip_count > 0)
        return ranges_contain(endpoint->allowed_ips, endpoint->allowed_ip_count, address)
                   ? NULL
                   : "the address is outside allowed_ips";
    if (!is_exact && ranges_contain(internal, ARRAY_SIZE(internal), &delivered))
        return "the address is private, and a wildcard host reaches those only with allowed_ips";
    return NULL;
}

static const char *judge_answer(const struct endpoint *endpoint, bool is_exact,
                                const struct osh_address *address)
{
    if (!address_is_unresolved(address))
        return judge_address(endpoint, is_exact, address);
    return endpoint->allowed_ip_count > 0
               ? "the name does not resolve on this host, so allowed_ips cannot be checked"
               : NULL;
}

static const char *judge(const struct endpoint *endpoint, bool is_exact, const char *host,
                         const struct osh_address *address, uint16_t port)
{
    struct osh_address literal;

    if (port_is_control_plane(port) && (is_exact || endpoint->allowed_ip_count > 0))
        return "the port belongs to a cluster's control plane, and is blocked";
    if (name_is_host_loopback(host))
        return judge_loopback_name(is_exact, address);
    if (!address_parse(host, &literal))
        return address ? judge_answer(endpoint, is_exact, address) : NULL;
    if (address && !address_equal(address, &literal))
        return "the address is not the one that was asked for";
    return judge_address(endpoint, is_exact, &literal);
}

static bool shares_bounds(const struct endpoint *endpoint, uint16_t port)
{
    for (size_t i = 0; endpoint->shares_bounds && i < endpoint->port_count; i++) {
        if (endpoint->ports[i] == port)
            return endpoint->shares_bounds[i];
    }
    return false;
}

const char *endpoint_refuses_address(const struct endpoint *endpoint, const char *host,
                                     const struct osh_address *address, uint16_t port)
{
    bool is_exact = endpoint_is_exact(endpoint);
    const char *refusal = judge(endpoint, is_exact, host, address, port);

    /* Otherwise, whoever controls the name's address could choose to skip the inspection. */
    if (!refusal && shares_bounds(endpoint, port) &&
        judge(endpoint, !is_exact, host, address, port))
        return "an inspected endpoint covers this host too, and does not admit the address";
    return refusal;
}
