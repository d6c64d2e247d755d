#include "http/servers.h"

#include "base/text.h"
#include "http/tunnel.h"

static void server_free(struct server *server, enum stream_end how)
{
    LIST_REMOVE(server, link);
    if (server->ops)
        server->ops->free(server);
    if (server->line.stream)
        line_hang_up(server->line, how);
    free(server);
}

void server_explain_silence(const struct server *server, struct exchange *exchange)
{
    const struct stream *stream = server->line.stream;
    const struct origin *origin = &exchange->request.origin;
    const char *why = stream->failure ?: "it closed the connection";
    struct refusal refusal;

    if (tunnel_refusal(server->line.tunnel)) {
        exchange_refuse(exchange, tunnel_refusal(server->line.tunnel));
    } else if (tls_refused_peer(stream->tls)) {
        /* An impostor deserves a line of its own in the log. */
        refuse(&refusal, 502, "upstream_unreachable", "%s:%u failed certificate verification: %s",
               origin->host.text, origin->port, why);
        exchange_refuse(exchange, &refusal);
    } else {
        exchange_blame_server(exchange, "upstream_unreachable", "did not answer", why);
    }
}

static enum stream_end await_handshake(struct server *server)
{
    struct session *session = server->session;
    const struct stream *stream = server->line.stream;
    struct exchange *exchange;

    if (stream_is_established(stream) && stream->end != STREAM_FAILED) {
        bool speaks_http2 = tls_speaks_http2(stream->tls);
        session->server_lacks_http2 |= !speaks_http2;
        (speaks_http2 ? http2_server_begin : http1_server_begin)(server);
        return STREAM_OPEN;
    }
    if (stream->end != STREAM_OPEN) {
        TAILQ_FOREACH (exchange, &session->exchanges, link)
            if (exchange->stage == EXCHANGE_WAITING)
                server_explain_silence(server, exchange);
    }
    return stream->end == STREAM_OPEN ? STREAM_OPEN : STREAM_FAILED;
}

/* Under TLS the server chooses the version. In the clear it gets the client's. */
static void dial(struct session *session, struct exchange *exchange)
{
    const struct head *head = &exchange->request.head;
    bool needs_http1 = head_needs_http1(head) || session->server_lacks_http2;
    struct server *server = xcalloc(1, sizeof(*server));

    session_set_host(session, &exchange->request.origin.host);
    *server = (struct server){
        .session = session, .line = line_dial(session, !needs_http1), .host = session->host};
    LIST_INSERT_HEAD(&session->servers, server, link);
    session->has_moved = true;
    if (session->client->tls && !needs_http1)
        return;
    (head->is_http2 && !needs_http1 ? http2_server_begin : http1_server_begin)(server);
    server->ops->offer(server, exchange);
}

static void find_server(struct session *session, struct exchange *exchange)
{
    struct server *server;
    size_t count = 0;

    LIST_FOREACH (server, &session->servers, link) {
        /* The upstream proxy was asked for one name, and a request for another must not use that.
         */
        if (server->line.tunnel && !streq(server->host.text, exchange->request.origin.host.text))
            continue;
        if (!server->ops || server->ops->offer(server, exchange))
            return;
        count++;
    }
    if (count < SESSION_EXCHANGES_MAX)
        dial(session, exchange);
}

void servers_advance(struct session *session)
{
    struct exchange *exchange;

    for (struct server *next, *server = LIST_FIRST(&session->servers); server; server = next) {
        next = LIST_NEXT(server, link);
        enum stream_end how = server->ops ? server->ops->advance(server) : await_handshake(server);
        if (how != STREAM_OPEN)
            server_free(server, how);
    }
    TAILQ_FOREACH (exchange, &session->exchanges, link)
        if (exchange->stage == EXCHANGE_WAITING)
            find_server(session, exchange);
}

bool servers_sync(struct session *session)
{
    struct server *server;
    bool changed = false;

    LIST_FOREACH (server, &session->servers, link)
        changed |= line_sync(server->line);
    return changed;
}

static void let_go(struct session *session, bool is_patient)
{
    for (struct server *next, *server = LIST_FIRST(&session->servers); server; server = next) {
        next = LIST_NEXT(server, link);
        /* A last turn tells the server of what was aborted, and says if that takes a reset. */
        enum stream_end how = server->ops ? server->ops->advance(server) : STREAM_FAILED;
        if (how != STREAM_OPEN || !is_patient || !server->ops->is_delivering(server))
            server_free(server, how == STREAM_OPEN ? STREAM_CLOSED : how);
    }
}

void servers_release(struct session *session)
{
    let_go(session, true);
}

void servers_hang_up(struct session *session)
{
    let_go(session, false);
}
