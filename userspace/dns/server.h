/* Carries questions to the resolver and its replies back, over UDP and TCP. */
#pragma once

#include "dns/resolver.h"

struct dns_server;

struct dns_server *dns_server_new(struct event_base *base, struct resolver *resolver);
void dns_server_free(struct dns_server *server);

/* Both take ownership of a non-blocking socket. */
void dns_server_add_udp(struct dns_server *server, int fd);
void dns_server_add_connection(struct dns_server *server, int fd);
