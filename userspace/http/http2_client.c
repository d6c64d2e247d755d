/* HTTP/2 towards the client. Each stream is an exchange, and a refusal ends only its own. */
#include "http/http2.h"
#include "http/http2_head.h"
#include "http/judge.h"
#include "http/servers.h"

/* The client is on this host, so a small window costs it no speed. */
#define CLIENT_WINDOW (256 * 1024)

struct client_stream {
    struct http2_leg leg;
    struct exchange exchange;
    bool upload_failed; /* after a whole response, which the client gets first */
};

static void send_head(struct leg *base, struct head *head)
{
    struct http2_leg *leg = (struct http2_leg *)base;
    nghttp2_session *frames = leg->http2->frames;
    nghttp2_data_provider provider;
    struct http2_fields fields;

    http2_write_response(head, &leg->http2->session->proxy->scratch, &fields);
    int outcome = head->status < 200
                      ? nghttp2_submit_headers(frames, NGHTTP2_FLAG_NONE, leg->id, NULL,
                                               fields.items, fields.count, NULL)
                      : nghttp2_submit_response(frames, leg->id, fields.items, fields.count,
                                                http2_provide_body(leg, head, &provider));
    if (outcome < 0)
        http2_reset(leg, NGHTTP2_INTERNAL_ERROR);
}

static void send_abort(struct leg *leg, enum stream_end how)
{
    (void)how;
    if (leg->exchange->response_ended)
        ((struct client_stream *)leg)->upload_failed = true;
    else if (leg->exchange->is_responding)
        http2_fail((struct http2_leg *)leg);
    else
        http2_reset((struct http2_leg *)leg, NGHTTP2_INTERNAL_ERROR);
}

static void send_back(struct leg *leg)
{
    http2_reset((struct http2_leg *)leg, NGHTTP2_REFUSED_STREAM);
}

static struct http2_leg *open_stream(struct http2 *http2)
{
    static const struct leg_ops ops = {send_head,  http2_send_data,    http2_send_end,
                                       send_abort, http2_is_congested, NULL,
                                       send_back};
    struct client_stream *stream = xcalloc(1, sizeof(*stream));

    http2_add_leg(http2, &stream->leg, &ops);
    exchange_init(&stream->exchange, http2->session, &stream->leg.leg);
    return &stream->leg;
}

static void take_fault(struct http2_leg *leg, const struct refusal *refusal)
{
    leg->input_is_over = true;
    if (leg->leg.exchange->stage != EXCHANGE_OVER)
        exchange_refuse(leg->leg.exchange, refusal);
}

static void take_head(struct http2_leg *leg, bool ends)
{
    CLEANUP(buffer_free) struct buffer cookies = {0};
    struct refusal refusal;
    struct head head;

    if (!http2_read_request(&leg->http2->received, ends, leg->http2->stream->tls, &cookies, &head,
                            &refusal)) {
        take_fault(leg, &refusal);
        return;
    }
    http2_expect_body(leg, &head);
    exchange_take_request(leg->leg.exchange, &head);
}

static void close_stream(struct http2_leg *leg, uint32_t error)
{
    struct exchange *exchange = leg->leg.exchange;

    /* The client has said and heard everything, but the server may have yet to get it all. */
    if (error == NGHTTP2_NO_ERROR && exchange->server && exchange->request_ended &&
        exchange->response_ended)
        exchange_complete(exchange);
    exchange_free(exchange);
    free(leg);
}

static void reset_failed_uploads(struct http2 *http2)
{
    struct http2_leg *leg;

    LIST_FOREACH (leg, &http2->legs, link) {
        struct client_stream *stream = (struct client_stream *)leg;
        if (stream->upload_failed &&
            nghttp2_session_get_stream_local_close(http2->frames, leg->id) == 1) {
            stream->upload_failed = false;
            http2_reset(leg, NGHTTP2_INTERNAL_ERROR);
        }
    }
}

static void advance(struct session *session)
{
    struct http2 *http2 = session->front;
    struct refusal refusal;

    http2_receive(http2);
    servers_advance(session);
    reset_failed_uploads(http2);
    http2_transmit(http2);
    if (http2->fault) {
        refuse(&refusal, 400, "malformed_request", "the client broke HTTP/2: %s", http2->fault);
        session_report_refusal(session, &refusal);
    }
    if (http2_is_over(http2) || session->client->output_over)
        session_close(session, STREAM_CLOSED);
}

static bool review(struct session *session, struct refusal *refusal)
{
    struct exchange *exchange;
    bool is_in_use = false;

    TAILQ_FOREACH (exchange, &session->exchanges, link) {
        if (!exchange_may_go_on(exchange, refusal))
            exchange_refuse(exchange, refusal);
        is_in_use |= exchange->server != NULL;
    }
    if (!is_in_use && judge_connection(session, refusal).verdict == VERDICT_DENY)
        servers_hang_up(session);
    return true;
}

static void free_front(void *http2)
{
    http2_clear(http2);
    free(http2);
}

void http2_client_begin(struct session *session)
{
    static const struct http2_role role = {open_stream,  take_head,        take_fault,
                                           close_stream, REQUEST_HEAD_MAX, CLIENT_WINDOW};
    static const struct phase phase = {advance, review};

    session->front = xcalloc(1, sizeof(struct http2));
    session->free_front = free_front;
    http2_init(session->front, &role, session, session->client);
    stream_clear_deadline(session->client);
    session->phase = &phase;
}
