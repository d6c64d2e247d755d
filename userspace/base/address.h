/* One 128-bit form for every address: IPv4 is stored mapped, as ::ffff:a.b.c.d. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>

#include "osh/address.h"

struct address_range {
    struct osh_address base; /* bits past the prefix are zero */
    unsigned prefix;         /* of 128 bits, so an IPv4 /8 is 104 */
};

struct address_text {
    char text[INET6_ADDRSTRLEN];
};

struct osh_address address_from_ipv4(uint32_t host_order);
bool address_parse(const char *text, struct osh_address *address);
struct address_text address_format(const struct osh_address *address);
bool address_is_ipv4(const struct osh_address *address);
bool address_is_stand_in(const struct osh_address *address);
bool address_is_unresolved(const struct osh_address *address);
bool address_equal(const struct osh_address *a, const struct osh_address *b);

/* Mapped addresses become AF_INET. Returns the length of the result. */
socklen_t address_to_sockaddr(const struct osh_address *address, uint16_t port,
                              struct sockaddr_storage *out);

/* Takes "ADDRESS" or "ADDRESS/PREFIX". */
bool address_range_parse(const char *text, struct address_range *range);
bool address_range_contains(const struct address_range *range, const struct osh_address *address);
