/* The sockets to which the kernel sends a sandbox's DNS and inspected connections. */
#pragma once

#include "dns/server.h"
#include "http/proxy.h"

struct services {
    struct event_base *base;
    struct dns_server *dns;
    struct proxy *proxy;
};

/* Serves a TCP listener or a UDP socket for the life of the process. */
int listeners_add(const struct services *services, int fd, struct error *error);
