/* HTTP/2 towards a server: a stream for each exchange. */
#include "http/http2.h"
#include "http/http2_head.h"
#include "http/servers.h"

/* Enough for 80 MB/s from a server that is 25 ms away. */
#define SERVER_WINDOW (4 * 1024 * 1024)

struct http2_server {
    struct http2 http2;
    struct server *server;
    bool was_used;
};

struct server_stream {
    struct http2_leg leg;
    bool may_resend;
};

static void send_head(struct leg *base, struct head *head)
{
    struct http2_leg *leg = (struct http2_leg *)base;
    struct http2 *http2 = leg->http2;
    nghttp2_data_provider provider;
    struct http2_fields fields;

    http2_write_request(&base->exchange->request, http2->stream->tls,
                        &http2->session->proxy->scratch, &fields);
    leg->id = nghttp2_submit_request(http2->frames, NULL, fields.items, fields.count,
                                     http2_provide_body(leg, head, &provider), leg);
    if (leg->id < 0)
        http2->fault = nghttp2_strerror(leg->id);
}

static void send_abort(struct leg *leg, enum stream_end how)
{
    (void)how;
    http2_reset((struct http2_leg *)leg, NGHTTP2_CANCEL);
}

static void take_fault(struct http2_leg *leg, const struct refusal *refusal)
{
    if (leg->leg.exchange)
        exchange_blame_server(leg->leg.exchange, "invalid_upstream_response", "sent a bad response",
                              refusal->detail);
}

static void take_head(struct http2_leg *leg, bool ends)
{
    struct exchange *exchange = leg->leg.exchange;
    struct refusal refusal;
    struct head head;

    if (!exchange)
        return;
    if (!http2_read_response(&leg->http2->received, ends, exchange->request.method, &head,
                             &refusal)) {
        take_fault(leg, &refusal);
        return;
    }
    /* Flow control does not cover heads, and these are only hints. */
    if (head.status < 200 && leg_must_wait(&leg->leg))
        return;
    if (head.status >= 200)
        http2_expect_body(leg, &head);
    exchange_take_response(exchange, &head);
}

static void explain_close(struct server_stream *stream, struct exchange *exchange, uint32_t error)
{
    const struct http2_server *self = (const struct http2_server *)stream->leg.http2;
    bool was_lost = error == HTTP2_CONNECTION_ENDED;
    bool was_unread = error == NGHTTP2_REFUSED_STREAM || error == NGHTTP2_HTTP_1_1_REQUIRED;

    exchange->session->server_lacks_http2 |= error == NGHTTP2_HTTP_1_1_REQUIRED;
    if ((was_unread && exchange_take_back(exchange)) ||
        (was_lost && stream->may_resend && exchange_retry(exchange)))
        return;
    /* The stream is closed, so there is nothing left to abort. */
    exchange_complete(exchange);
    /* That is how a server says that it wants no more of a body. */
    if (exchange->response_ended && error == NGHTTP2_NO_ERROR)
        return;
    if (exchange->is_responding)
        exchange_abort(exchange, STREAM_CUT);
    else if (!was_lost)
        exchange_blame_server(exchange, "upstream_unreachable", "reset the stream",
                              nghttp2_http2_strerror(error));
    else if (self->http2.fault)
        exchange_blame_server(exchange, "invalid_upstream_response", "broke HTTP/2",
                              self->http2.fault);
    else
        server_explain_silence(self->server, exchange);
}

static void close_stream(struct http2_leg *leg, uint32_t error)
{
    if (leg->leg.exchange)
        explain_close((struct server_stream *)leg, leg->leg.exchange, error);
    free(leg);
}

static bool offer(struct server *server, struct exchange *exchange)
{
    static const struct leg_ops ops = {
        send_head, http2_send_data, http2_send_end, send_abort, http2_is_congested, NULL, NULL};
    struct http2_server *self = server->state;
    struct http2 *http2 = &self->http2;

    if (head_needs_http1(&exchange->request.head) || server->session->server_lacks_http2)
        return false;
    /* A GOAWAY may have just come. What nobody could send again looks before it leaps. */
    if (self->was_used && exchange->request.asked.has_body && !exchange->client->ops->send_back) {
        stream_poll(http2->stream);
        stream_sync(http2->stream);
        http2_receive(http2);
    }
    /* Streams that were given up count until the server has been told. */
    if (http2->leg_count >= (size_t)2 * SESSION_EXCHANGES_MAX ||
        (self->was_used && (http2_is_over(http2) || http2->stream->output_over ||
                            !nghttp2_session_check_request_allowed(http2->frames))))
        return false;

    struct server_stream *stream = xcalloc(1, sizeof(*stream));
    stream->may_resend = self->was_used && request_is_safe(&exchange->request);
    self->was_used = true;
    http2_add_leg(http2, &stream->leg, &ops);
    exchange_attach(exchange, &stream->leg.leg);
    return true;
}

static enum stream_end advance(struct server *server)
{
    struct http2 *http2 = server->state;
    bool has_heard = buffer_size(&http2->stream->in) > 0;

    http2_receive(http2);
    /* Answers come in bursts, and a look for the next costs a tenth of a write to the client. */
    if (has_heard && http2->leg_count > 1 && server->session->looks_left > 0) {
        server->session->looks_left--;
        stream_poll(http2->stream);
    }
    http2_transmit(http2);
    return http2_is_over(http2) ? STREAM_CLOSED : STREAM_OPEN;
}

static bool is_delivering(const struct server *server)
{
    const struct http2 *http2 = server->state;
    const struct http2_leg *leg;

    LIST_FOREACH (leg, &http2->legs, link)
        if (leg->ending == STREAM_CLOSED)
            return true;
    return stream_backlog(http2->stream) > 0;
}

static void free_state(struct server *server)
{
    http2_clear(server->state);
    free(server->state);
}

void http2_server_begin(struct server *server)
{
    static const struct http2_role role = {NULL,         take_head,         take_fault,
                                           close_stream, RESPONSE_HEAD_MAX, SERVER_WINDOW};
    static const struct server_ops ops = {offer, advance, is_delivering, free_state};
    struct http2_server *self = xcalloc(1, sizeof(*self));

    http2_init(&self->http2, &role, server->session, server->line.stream);
    self->server = server;
    server->ops = &ops;
    server->state = self;
}
