/*
 * Answers a sandbox's DNS questions. Only names that the policy lists are looked up, and a client
 * hears only addresses that oshd has checked and written to the kernel.
 */
#pragma once

#include <event2/event.h>

#include "base/bytes.h"
#include "config/upstream_proxy.h"
#include "dns/bindings.h"
#include "policy/policy.h"

#define RESOLVER_LOOKUPS_MAX 256
#define RESOLVER_WAITERS_MAX 1024

struct resolver;

struct resolver_options {
    struct event_base *base;
    struct bindings *bindings; /* filled from oshd's answers */
    const char *nameservers;   /* as upstream_new takes them */
    /* Sends a RESOLVED record to oshd, or fails. */
    bool (*announce)(void *context, const struct osh_proxy_name *record);
    void *context;
    const struct upstream_proxy *upstream_proxy; /* may be NULL */
};

/* Where a reply goes. The resolver keeps a copy. */
struct asker {
    void (*reply)(const struct asker *asker, struct bytes packet);
    void *transport;
    size_t size_limit;
    struct sockaddr_storage peer;
    socklen_t peer_size;
};

struct resolver *resolver_new(const struct resolver_options *options);
void resolver_free(struct resolver *resolver);

/* Comes before the first question. The policy must last until the next one is set. */
void resolver_set_policy(struct resolver *resolver, const struct policy *policy);

/* Unless it fails, there will be exactly one reply, perhaps before it returns. */
bool resolver_ask(struct resolver *resolver, struct bytes packet, const struct asker *asker);

/* Cancels the replies owed to a transport. */
void resolver_forget(struct resolver *resolver, const void *transport);

/* Takes an ANSWER record from oshd. */
void resolver_take_answer(struct resolver *resolver, const struct osh_proxy_name *record);
