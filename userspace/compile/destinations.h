/* The entries of the kernel's network maps, derived from the one decision in policy/network.h. */
#pragma once

#include "compile/compile.h"
#include "config/upstream_proxy.h"
#include "policy/network.h"

/* Receives each entry. A NULL value says that nobody may reach it. */
struct destination_sink {
    int (*address)(void *context, const struct address_range *range, uint16_t port,
                   const struct osh_destination *value);
    int (*server_name)(void *context, const char *name, uint16_t port,
                       const struct osh_destination *value);
    void *context;
};

struct destination_source {
    const struct policy *policy;
    const struct compiled *compiled;
    const struct upstream_proxy *upstream_proxy; /* may be NULL */
};

/* The entries that need no name: IP literals, and `allowed_ips` without a host. */
int destinations_of_policy(const struct destination_source *source,
                           const struct destination_sink *sink);

/* The entries for ADDRESS, which NAMES resolve to. DEPARTED, if given, has just stopped doing so.
 */
int destinations_of_address(const struct destination_source *source,
                            const struct osh_address *address, const char *const *names,
                            size_t name_count, const char *departed,
                            const struct destination_sink *sink);

/* The entries for a TLS server name; all NULL once it is no longer known. */
int destinations_of_name(const struct destination_source *source, const char *name, bool known,
                         const struct destination_sink *sink);

/*
 * Whether some rule that lists NAME lets it lead to ADDRESS. One of the host's own that a
 * nameserver gave IS_REBOUND, and only a rule with that very address admits it.
 */
bool name_admits_address(const struct policy *policy, const char *name,
                         const struct osh_address *address, bool is_rebound);

/* Whether a rule that admits the connection names its host or address, by no wildcard or range. */
bool connection_is_spelled_out(const struct policy *policy, const struct connection *connection);
