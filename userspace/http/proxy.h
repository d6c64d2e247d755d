/* Serves the TCP connections that the kernel diverted from one sandbox. */
#pragma once

#include <event2/event.h>

#include "config/upstream_proxy.h"
#include "dns/bindings.h"
#include "http/audit.h"
#include "http/tls.h"
#include "policy/policy.h"

struct proxy;

/* In milliseconds. Nothing limits how long a server thinks, or a stream is silent. */
struct patience {
    unsigned silence; /* before a client that says nothing is taken to wait for a greeting */
    unsigned head;    /* for a client's handshake, and for each request head once begun */
    unsigned dial;    /* for a server's TCP and TLS handshakes */
    unsigned linger;  /* for a silent client to close, after its last response */
};

#define PATIENCE_DEFAULT {.silence = 250, .head = 60000, .dial = 30000, .linger = 10000}

/* All of these stay the caller's, and must outlast the proxy. */
struct proxy_options {
    struct event_base *base;
    const struct bindings *bindings;
    struct audit *audit;
    struct tls *tls;
    struct patience patience;
    const struct upstream_proxy *upstream_proxy; /* may be NULL */
};

struct proxy *proxy_new(const struct proxy_options *options);
void proxy_free(struct proxy *proxy);

/*
 * Comes before the first connection, and ends all traffic that the policy does not allow. The
 * policy must last until the next one is set.
 */
void proxy_set_policy(struct proxy *proxy, const struct policy *policy);

/* Takes ownership of a non-blocking socket. */
void proxy_add_connection(struct proxy *proxy, int fd, const struct osh_caller *caller);
