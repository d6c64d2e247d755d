/*
 * The connections that carry one session's requests: one if the server speaks HTTP/2, and else one
 * for each request that is under way. No two sessions share any.
 */
#pragma once

#include "http/exchange.h"
#include "http/line.h"

struct server;

struct server_ops {
    /* Takes the exchange, if it has room for one of that kind. */
    bool (*offer)(struct server *server, struct exchange *exchange);
    /* Says how the connection is to end, or STREAM_OPEN. */
    enum stream_end (*advance)(struct server *server);
    /* Whether a request that is whole has yet to leave. */
    bool (*is_delivering)(const struct server *server);
    void (*free)(struct server *server);
};

struct server {
    struct session *session;
    struct line line;
    struct name host;
    const struct server_ops *ops; /* NULL until the handshake shows the version */
    void *state;
    LIST_ENTRY(server) link;
};

void http1_server_begin(struct server *server);
void http2_server_begin(struct server *server);

/* Ends an exchange that the connection's end has left without a response. */
void server_explain_silence(const struct server *server, struct exchange *exchange);

/* Moves what bytes it can, and finds servers for the exchanges that wait. */
void servers_advance(struct session *session);
bool servers_sync(struct session *session);
/* No exchange may be attached to any. The first keeps those that are still delivering. */
void servers_release(struct session *session);
void servers_hang_up(struct session *session);
