#include "base/address.h"

#include <arpa/inet.h>

#include "base/memory.h"
#include "base/text.h"

struct osh_address address_from_ipv4(uint32_t host_order)
{
    return (struct osh_address){{0, 0, htonl(0xffff), htonl(host_order)}};
}

bool address_parse(const char *text, struct osh_address *address)
{
    struct in_addr ipv4;

    if (inet_pton(AF_INET, text, &ipv4) != 1)
        return inet_pton(AF_INET6, text, address) == 1;
    *address = address_from_ipv4(ntohl(ipv4.s_addr));
    return true;
}

struct address_text address_format(const struct osh_address *address)
{
    struct address_text out;

    if (address_is_ipv4(address))
        inet_ntop(AF_INET, &address->words[3], out.text, sizeof(out.text));
    else
        inet_ntop(AF_INET6, address, out.text, sizeof(out.text));
    return out;
}

bool address_is_ipv4(const struct osh_address *address)
{
    return !address->words[0] && !address->words[1] && address->words[2] == htonl(0xffff);
}

bool address_is_stand_in(const struct osh_address *address)
{
    return address_is_ipv4(address) &&
           (ntohl(address->words[3]) & OSH_STAND_IN_MASK) == OSH_STAND_IN_NET;
}

bool address_is_unresolved(const struct osh_address *address)
{
    return address_is_stand_in(address) && ntohl(address->words[3]) >= OSH_UNRESOLVED_NET;
}

bool address_equal(const struct osh_address *a, const struct osh_address *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}

socklen_t address_to_sockaddr(const struct osh_address *address, uint16_t port,
                              struct sockaddr_storage *out)
{
    if (address_is_ipv4(address)) {
        struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)};
        ipv4.sin_addr.s_addr = address->words[3];
        memcpy(out, &ipv4, sizeof(ipv4));
        return sizeof(ipv4);
    }
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&ipv6.sin6_addr, address, sizeof(*address));
    memcpy(out, &ipv6, sizeof(ipv6));
    return sizeof(ipv6);
}

static struct osh_address keep_prefix(struct osh_address address, unsigned prefix)
{
    for (size_t i = 0; i < ARRAY_SIZE(address.words); i++) {
        unsigned bits = prefix < 32 ? prefix : 32;
        address.words[i] &= bits ? htonl(UINT32_MAX << (32 - bits)) : 0;
        prefix -= bits;
    }
    return address;
}

bool address_range_parse(const char *text, struct address_range *range)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *slash = strchr(copy, '/');
    uint64_t width = strchr(copy, ':') ? 128 : 32;
    uint64_t prefix = width;
    struct osh_address base;

    if (slash)
        *slash = '\0';
    if (!address_parse(copy, &base) || (slash && !text_to_number(slash + 1, width, &prefix)))
        return false;
    range->prefix = prefix + 128 - width;
    range->base = keep_prefix(base, range->prefix);
    return true;
}

bool address_range_contains(const struct address_range *range, const struct osh_address *address)
{
    struct osh_address base = keep_prefix(*address, range->prefix);
    return address_equal(&base, &range->base);
}
