/* HTTP/1 towards a server: one exchange at a time. */
#include "base/text.h"
#include "http/parser.h"
#include "http/servers.h"

struct http1_server {
    struct leg leg;
    struct server *server;
    struct stream *stream;
    struct parser response;
    enum framing framing; /* of the request */
    bool was_used, may_resend, request_is_sent;
    bool rejected;          /* the response's status says that the request's body is not wanted */
    enum stream_end ending; /* how the connection ends, once it has no exchange */
};

static struct http1_server *owner_of(const struct leg *leg)
{
    return (struct http1_server *)leg;
}

static void send_head(struct leg *leg, struct head *head)
{
    struct http1_server *self = owner_of(leg);
    const struct request *request = &leg->exchange->request;
    struct buffer *text = &self->server->session->proxy->scratch;

    /* Many servers do not read the body of a GET, and would take it for the next request. */
    head->closes |= head->framing != FRAMING_NONE && !method_expects_body(head->method);
    self->ending = head->closes ? STREAM_CLOSED : STREAM_OPEN;
    self->framing = head->framing;
    self->request_is_sent = false;
    buffer_reset(text);
    head_write_request(head, &request->origin, &request->target, text);
    stream_write(self->stream, buffer_bytes(text));
}

static void send_data(struct leg *leg, struct bytes data)
{
    body_write(owner_of(leg)->stream, owner_of(leg)->framing, data);
}

static void send_end(struct leg *leg, const struct head *trailers)
{
    body_write_end(owner_of(leg)->stream, owner_of(leg)->framing, trailers);
    owner_of(leg)->request_is_sent = true;
}

static void send_abort(struct leg *leg, enum stream_end how)
{
    owner_of(leg)->ending = how;
}

static bool is_congested(const struct leg *leg)
{
    return stream_is_congested(owner_of(leg)->stream);
}

static void send_half_close(struct leg *leg, enum stream_end how)
{
    stream_finish(owner_of(leg)->stream, how);
}

/* Between exchanges a server has nothing to say but goodbye. */
static bool is_spent(const struct http1_server *self)
{
    const struct stream *stream = self->stream;

    return self->ending != STREAM_OPEN || stream->end != STREAM_OPEN || stream->output_over ||
           stream->finish != STREAM_OPEN || buffer_size(&stream->in) > 0;
}

static bool offer(struct server *server, struct exchange *exchange)
{
    struct http1_server *self = server->state;
    bool is_repeatable = request_is_safe(&exchange->request);

    if (self->leg.exchange)
        return false;
    /* A kept connection may have just closed. What cannot be sent twice looks before it leaps. */
    if (self->was_used && !is_repeatable) {
        stream_poll(self->stream);
        stream_sync(self->stream);
    }
    if (self->was_used && is_spent(self))
        return false;
    self->may_resend = self->was_used && is_repeatable;
    self->was_used = true;
    exchange_attach(exchange, &self->leg);
    return true;
}

static const char *response_fault(const struct head *request, const struct head *head)
{
    if (head->status == 101 &&
        !(request->upgrade.size > 0 && bytes_are(head->upgrade, "websocket")))
        return "a switch of protocol that was not asked for";
    if (head->framing == FRAMING_CHUNKED && request->is_http10)
        return "chunks in answer to HTTP/1.0";
    return NULL;
}

/* From here on the connection is the session's, and no longer speaks HTTP. */
static void hand_over(struct http1_server *self, struct exchange *exchange)
{
    struct session *session = exchange->session;

    session->server = TAKE(self->server->line.stream);
    session->tunnel = TAKE(self->server->line.tunnel);
    request_move(&session->request, &exchange->request);
    exchange_complete(exchange);
}

static void read_head(struct http1_server *self, struct exchange *exchange)
{
    struct http_field fields[HEAD_FIELDS_MAX];
    struct head head = {.fields = fields};
    struct refusal refusal;

    if (buffer_size(&self->stream->in) > 0)
        self->may_resend = false;
    enum progress progress =
        parser_read_head(&self->response, self->stream, exchange->request.method, &head, &refusal);
    if (progress == PROGRESS_WAITING) {
        if (self->stream->end != STREAM_OPEN && !(self->may_resend && exchange_retry(exchange)))
            server_explain_silence(self->server, exchange);
        return;
    }
    const char *fault =
        progress == PROGRESS_DONE ? response_fault(&exchange->request.head, &head) : refusal.detail;
    if (fault) {
        exchange_blame_server(exchange, "invalid_upstream_response", "sent a bad response", fault);
        return;
    }
    /* After an early reply, the server cannot be sure where the next request would start. */
    if (head.status >= 200 && (head.closes || !self->request_is_sent))
        self->ending = STREAM_CLOSED;
    self->rejected = head.status >= 300;
    head.closes = false;
    exchange_take_response(exchange, &head);
    if (head.status == 101)
        hand_over(self, exchange);
}

static void read_body(struct http1_server *self, struct exchange *exchange)
{
    struct refusal refusal;
    enum progress progress =
        parser_forward_body(&self->response, self->stream, &self->leg, &refusal);

    if (progress == PROGRESS_DONE ||
        (progress == PROGRESS_WAITING && !stream_is_drained(self->stream)))
        return;
    /* A framed body shows by itself that it is short; any other is told by how it ends. */
    enum stream_end how =
        self->response.framing == FRAMING_UNTIL_CLOSE ? self->stream->end : STREAM_CUT;
    if (how == STREAM_CLOSED)
        leg_pass_end(&self->leg, NULL);
    else
        exchange_abort(exchange, how);
}

static void finish(struct http1_server *self, struct exchange *exchange)
{
    const struct stream *stream = self->stream;
    bool uploading = !self->request_is_sent || stream_backlog(stream) > 0;

    /* A server may say yes first and read afterwards. */
    if (uploading && !self->rejected && !stream->output_over && stream->end == STREAM_OPEN)
        return;
    if (uploading)
        self->ending = STREAM_FAILED;
    exchange_complete(exchange);
}

static bool is_delivering(const struct server *server)
{
    return stream_backlog(server->line.stream) > 0;
}

static enum stream_end advance(struct server *server)
{
    struct http1_server *self = server->state;
    struct leg *leg = &self->leg;

    if (leg->exchange && !leg->exchange->is_responding && !leg_must_wait(leg))
        read_head(self, leg->exchange);
    if (!server->line.stream)
        return STREAM_CLOSED; /* it was handed over */
    if (leg->exchange && leg->exchange->is_responding && !leg->exchange->response_ended)
        read_body(self, leg->exchange);
    if (leg->exchange && leg->exchange->response_ended)
        finish(self, leg->exchange);
    if (leg->exchange || !is_spent(self))
        return STREAM_OPEN;
    /* An HTTP/2 client can be done before the server has all of its upload. */
    if (self->ending == STREAM_CLOSED && is_delivering(server))
        return STREAM_OPEN;
    return self->ending != STREAM_OPEN ? self->ending : STREAM_CLOSED;
}

static void free_state(struct server *server)
{
    struct http1_server *self = server->state;

    parser_free(&self->response);
    free(self);
}

void http1_server_begin(struct server *server)
{
    static const struct leg_ops leg_ops = {send_head,    send_data,       send_end, send_abort,
                                           is_congested, send_half_close, NULL};
    static const struct server_ops ops = {offer, advance, is_delivering, free_state};
    struct http1_server *self = xcalloc(1, sizeof(*self));

    self->leg.ops = &leg_ops;
    self->server = server;
    self->stream = server->line.stream;
    server->ops = &ops;
    server->state = self;
}
