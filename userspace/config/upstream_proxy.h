/* The HTTP proxy through which this host must reach the outside, and what goes through it. */
#pragma once

#include <stdint.h>

#include "base/address.h"

struct upstream_proxy {
    char *host; /* as host_normalize spells it */
    uint16_t port;
    bool uses_tls;
    char *credentials;     /* "user:password", or NULL */
    char **bypass_domains; /* each covers the names below it too */
    size_t bypass_domain_count;
    struct address_range *bypass_ranges;
    size_t bypass_range_count;
};

void upstream_proxy_free(struct upstream_proxy *proxy);

/*
 * Whether connections to HOST, at some address of RANGE, must go through the proxy. PROXY may be
 * NULL, and so may RANGE for a name that does not resolve here.
 */
bool upstream_proxy_carries(const struct upstream_proxy *proxy, const char *host,
                            const struct address_range *range);

/* The same, or they might lead to the proxy itself. Either way only osh-proxy may make them. */
bool upstream_proxy_concerns(const struct upstream_proxy *proxy, const char *host,
                             const struct address_range *range, uint16_t port);
