/* The upstream proxy as all tunnels share it: where it is now, and the field that opens it. */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>

#include "config/upstream_proxy.h"
#include "http/head.h"

struct gateway;

/* One request for the proxy's addresses. */
struct gateway_query {
    struct event *answered; /* the asker's; made active when the rest is filled in */
    bool is_waiting;
    struct osh_address addresses[OSH_NAME_ADDRESSES_MAX];
    size_t count; /* 0 if its name does not resolve */
    LIST_ENTRY(gateway_query) link;
};

/* PROXY must outlast it. */
struct gateway *gateway_new(struct event_base *base, const struct upstream_proxy *proxy);
void gateway_free(struct gateway *gateway);

void gateway_locate(struct gateway *gateway, struct gateway_query *query);
void gateway_cancel(struct gateway_query *query);

/* Whether the proxy was ever found at ADDRESS. A pool's name gives only some of them each time. */
bool gateway_was_at(const struct gateway *gateway, const struct osh_address *address);

void gateway_write_connect(const struct gateway *gateway, const struct origin *target,
                           struct buffer *request);
