#include "config/upstream_proxy.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "policy/network.h"

void upstream_proxy_free(struct upstream_proxy *proxy)
{
    if (!proxy)
        return;
    if (proxy->credentials)
        explicit_bzero(proxy->credentials, strlen(proxy->credentials));
    for (size_t i = 0; i < proxy->bypass_domain_count; i++)
        free(proxy->bypass_domains[i]);
    free(proxy->bypass_domains);
    free(proxy->bypass_ranges);
    free(proxy->credentials);
    free(proxy->host);
    free(proxy);
}

static bool is_in_domain(const char *host, const char *domain)
{
    struct bytes rest = bytes_of(host);

    return bytes_drop_suffix(&rest, domain) && (rest.size == 0 || bytes_drop_suffix(&rest, "."));
}

bool upstream_proxy_carries(const struct upstream_proxy *proxy, const char *host,
                            const struct address_range *range)
{
    if (!proxy || name_is_host_loopback(host))
        return false;
    for (size_t i = 0; i < proxy->bypass_domain_count; i++) {
        if (is_in_domain(host, proxy->bypass_domains[i]))
            return false;
    }
    if (!range || address_is_unresolved(&range->base))
        return true;
    for (size_t i = 0; i < proxy->bypass_range_count; i++) {
        const struct address_range *bypass = &proxy->bypass_ranges[i];
        if (bypass->prefix <= range->prefix && address_range_contains(bypass, &range->base))
            return false;
    }
    return true;
}

bool upstream_proxy_concerns(const struct upstream_proxy *proxy, const char *host,
                             const struct address_range *range, uint16_t port)
{
    return (proxy && port == proxy->port) || upstream_proxy_carries(proxy, host, range);
}
