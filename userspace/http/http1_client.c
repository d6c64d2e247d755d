/*
 * HTTP/1 towards the client, one exchange at a time. A pipelined request stays in the client's
 * buffer, unparsed, until the one before it is answered.
 */
#include "http/judge.h"
#include "http/parser.h"
#include "http/servers.h"

struct http1_client {
    struct leg leg;
    struct exchange exchange;
    struct stream *stream;
    struct parser request;
    enum framing framing; /* of the response */
    bool has_spoken, is_http10;
    enum stream_end ending; /* how the connection ends after this exchange */
};

static struct http1_client *owner_of(const struct leg *leg)
{
    return (struct http1_client *)leg;
}

static bool announces_trailers(const struct head *head)
{
    for (size_t i = 0; i < head->field_count; i++)
        if (bytes_are(head->fields[i].name, "trailer"))
            return true;
    return false;
}

static void send_head(struct leg *leg, struct head *head)
{
    struct http1_client *self = owner_of(leg);
    struct buffer *text = &self->exchange.session->proxy->scratch;

    /* Servers keep Early Hints for HTTP/2, as some HTTP/1 clients take them for the answer. */
    if (head->status < 200 && (self->is_http10 || (head->is_http2 && head->status != 100)))
        return;
    if (head->is_http2 && head->framing == FRAMING_LENGTH && announces_trailers(head))
        head->framing = FRAMING_CHUNKED;
    if (head->status >= 200) {
        /* After an early reply, it is not sure where the next request would start. */
        if (head->closes || head->framing == FRAMING_UNTIL_CLOSE ||
            parser_is_in_body(&self->request))
            self->ending = STREAM_CLOSED;
        head->closes = self->ending != STREAM_OPEN;
        self->framing = head->framing;
    }
    /* HTTP/2 needs no length to say that a body is empty. */
    if (head->is_http2 && head->framing == FRAMING_NONE &&
        response_may_have_body(head->status, self->exchange.request.method))
        head->has_length = true;
    buffer_reset(text);
    head_write_response(head, text);
    stream_write(self->stream, buffer_bytes(text));
}

static void send_data(struct leg *leg, struct bytes data)
{
    body_write(owner_of(leg)->stream, owner_of(leg)->framing, data);
}

static void send_end(struct leg *leg, const struct head *trailers)
{
    body_write_end(owner_of(leg)->stream, owner_of(leg)->framing, trailers);
}

static void send_abort(struct leg *leg, enum stream_end how)
{
    owner_of(leg)->ending = how;
}

static bool is_congested(const struct leg *leg)
{
    return stream_is_congested(owner_of(leg)->stream);
}

static void await_request(struct session *session, struct http1_client *self)
{
    struct stream *client = self->stream;
    bool begun = buffer_size(&client->in) > 0;
    struct refusal refusal;

    if (client->end == STREAM_OPEN && !client->overdue) {
        if (begun && !client->has_deadline)
            stream_set_deadline(client, session->proxy->options.patience.head);
    } else if (begun) {
        refuse(&refusal, client->overdue ? 408 : 400, "malformed_request",
               "the head is incomplete");
        exchange_refuse(&self->exchange, &refusal);
    } else {
        session_close(session, STREAM_CLOSED);
    }
}

static void read_head(struct session *session, struct http1_client *self)
{
    struct http_field fields[HEAD_FIELDS_MAX];
    struct head head = {.fields = fields};
    struct refusal refusal;

    self->is_http10 = false;
    switch (parser_read_head(&self->request, self->stream, NULL, &head, &refusal)) {
    case PROGRESS_WAITING:
        await_request(session, self);
        break;
    case PROGRESS_REFUSED:
        exchange_refuse(&self->exchange, &refusal);
        break;
    case PROGRESS_DONE:
        stream_clear_deadline(self->stream);
        self->has_spoken = true;
        self->is_http10 = head.is_http10;
        self->ending = head.closes ? STREAM_CLOSED : STREAM_OPEN;
        exchange_take_request(&self->exchange, &head);
        break;
    }
}

static void read_body(struct http1_client *self)
{
    struct refusal refusal;

    if (parser_forward_body(&self->request, self->stream, &self->leg, &refusal) == PROGRESS_REFUSED)
        exchange_refuse(&self->exchange, &refusal);
    else if (stream_is_drained(self->stream))
        exchange_take_half_close(&self->exchange, self->stream->end);
}

static void end_exchange(struct session *session, struct http1_client *self)
{
    if (session->server) {
        session_end_exchanges(session);
        servers_hang_up(session);
        relay_begin_upgraded(session);
    } else if (self->ending != STREAM_OPEN) {
        session_close(session, self->ending);
    } else {
        exchange_reset(&self->exchange);
    }
}

static void lose_client(struct session *session)
{
    struct refusal refusal;

    if (!stream_is_established(session->client)) {
        refuse(&refusal, 400, "malformed_request", "the client's TLS handshake failed: %s",
               session->client->failure);
        session_report_refusal(session, &refusal);
    }
    session->phase = NULL;
}

static void advance(struct session *session)
{
    struct http1_client *self = session->front;
    const struct stream *client = self->stream;
    enum exchange_stage stage = self->exchange.stage;

    if (client->end == STREAM_FAILED || client->output_over) {
        lose_client(session);
    } else if (!self->has_spoken && bytes_start_with(buffer_bytes(&client->in), HTTP2_OPENING)) {
        session_end_exchanges(session);
        http2_client_begin(session);
    } else if (stage == EXCHANGE_OVER) {
        end_exchange(session, self);
    } else {
        if (stage != EXCHANGE_UNUSED)
            read_body(self);
        else if (!stream_is_congested(client))
            read_head(session, self);
        servers_advance(session);
    }
}

static bool review(struct session *session, struct refusal *refusal)
{
    struct http1_client *self = session->front;
    struct exchange *exchange = &self->exchange;

    if (!exchange_may_go_on(exchange, refusal)) {
        request_move(&session->request, &exchange->request);
        return false;
    }
    /* The client stays, so that its next request gets a refusal that it can read. */
    if (!exchange->server && judge_connection(session, refusal).verdict == VERDICT_DENY)
        servers_hang_up(session);
    return true;
}

static void free_front(void *front)
{
    struct http1_client *self = front;

    exchange_free(&self->exchange);
    parser_free(&self->request);
    free(self);
}

void http1_client_begin(struct session *session)
{
    static const struct leg_ops ops = {send_head,    send_data, send_end, send_abort,
                                       is_congested, NULL,      NULL};
    static const struct phase phase = {advance, review};
    struct http1_client *self = xcalloc(1, sizeof(*self));

    self->leg.ops = &ops;
    self->stream = session->client;
    exchange_init(&self->exchange, session, &self->leg);
    session->front = self;
    session->free_front = free_front;
    session->phase = &phase;
}
