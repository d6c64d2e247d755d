/*
 * HTTP/1 between a client and its server, one exchange at a time. A pipelined request stays in the
 * client's buffer, unparsed, until the one before it is answered.
 */
#include "base/text.h"
#include "http/judge.h"
#include "http/parser.h"
#include "http/tunnel.h"

enum stage {
    STAGE_IDLE,
    STAGE_AWAITING_RESPONSE,
    STAGE_RESPONDING,
};

struct exchange {
    enum stage stage;
    struct parser request, response;
    struct buffer sent_head;
    bool may_resend;
    bool is_http10, asks_upgrade;
    bool rejected; /* the response's status says that the request's body is not wanted */
    bool client_closes, server_closes;
};

static void send_refusal(struct session *session, const struct refusal *refusal)
{
    const char *method = session->request.method;
    struct buffer *response = &session->proxy->scratch;

    buffer_reset(response);
    refusal_write(refusal, !method || !streq(method, "HEAD"), response);
    stream_write(session->client, buffer_bytes(response));
    session_close(session, STREAM_CLOSED);
}

static void refuse_request(struct session *session, const struct refusal *refusal)
{
    session_report_refusal(session, refusal);
    if (session->exchange->stage == STAGE_RESPONDING)
        session_close(session, STREAM_FAILED);
    else
        send_refusal(session, refusal);
}

static void blame_server(struct session *session, const char *error, const char *what,
                         const char *why)
{
    struct refusal refusal;

    refuse(&refusal, 502, error, "%s:%u %s: %s", session->host.text, session->caller.port, what,
           why);
    /* The request was allowed, and is logged as such. An impostor deserves a line of its own. */
    if (tls_refused_peer(session->server->tls))
        session_report_refusal(session, &refusal);
    send_refusal(session, &refusal);
}

/* Between exchanges a server has nothing to say but goodbye. */
static void drop_spent_server(struct session *session)
{
    const struct stream *server = session->server;

    if (server && (server->end != STREAM_OPEN || server->output_over || buffer_size(&server->in)))
        session_hang_up(session, STREAM_CLOSED);
}

static bool is_safe(const char *method)
{
    return streq(method, "GET") || streq(method, "HEAD") || streq(method, "OPTIONS");
}

static bool expects_body(const char *method)
{
    return streq(method, "POST") || streq(method, "PUT") || streq(method, "PATCH");
}

static void forward_head(struct session *session, struct head *head)
{
    struct exchange *exchange = session->exchange;
    bool has_body = head->framing != FRAMING_NONE;

    /* A kept connection may have just closed. What cannot be sent twice looks before it leaps. */
    exchange->may_resend = session->server && is_safe(head->method) && !has_body;
    if (session->server && !exchange->may_resend) {
        stream_poll(session->server);
        stream_sync(session->server);
        drop_spent_server(session);
    }
    exchange->stage = STAGE_AWAITING_RESPONSE;
    exchange->is_http10 = head->is_http10;
    exchange->asks_upgrade = head->upgrade.size > 0;
    exchange->client_closes = head->closes;
    /* Many servers do not read the body of a GET, and would take it for the next request. */
    head->closes |= has_body && !expects_body(head->method);
    exchange->server_closes = head->closes;

    buffer_reset(&exchange->sent_head);
    head_write_request(head, &session->request.origin, &session->request.target,
                       &exchange->sent_head);
    if (!session->server)
        session_dial(session);
    stream_write(session->server, buffer_bytes(&exchange->sent_head));
}

static void await_request(struct session *session)
{
    struct stream *client = session->client;
    bool begun = buffer_size(&client->in) > 0;
    struct refusal refusal;

    if (client->end == STREAM_OPEN && !client->overdue) {
        if (begun && !client->has_deadline)
            stream_set_deadline(client, session->proxy->options.patience.head);
    } else if (begun) {
        refuse(&refusal, client->overdue ? 408 : 400, "malformed_request",
               "the head is incomplete");
        refuse_request(session, &refusal);
    } else {
        session_hang_up(session, STREAM_CLOSED);
        session_close(session, STREAM_CLOSED);
    }
}

static void read_request(struct session *session)
{
    struct http_field fields[HEAD_FIELDS_MAX];
    struct head head = {.fields = fields};
    struct refusal refusal;

    drop_spent_server(session);
    if (stream_is_congested(session->client))
        return;
    enum progress progress =
        parser_read_head(&session->exchange->request, session->client, NULL, &head, &refusal);
    if (progress == PROGRESS_WAITING) {
        await_request(session);
        return;
    }
    if (progress == PROGRESS_REFUSED) {
        refuse_request(session, &refusal);
        return;
    }

    struct decision decision = judge_head(session, &head, &refusal);
    if (decision.verdict == VERDICT_DENY) {
        refuse_request(session, &refusal);
        return;
    }
    session->refusal_reported = false;
    session_report(session, decision.verdict == VERDICT_AUDIT ? OSH_PROXY_AUDIT : OSH_PROXY_ALLOW,
                   decision.rule, decision.reason);
    stream_clear_deadline(session->client);
    forward_head(session, &head);
}

static bool forward_request_body(struct session *session)
{
    struct stream *client = session->client;
    struct refusal refusal;

    if (parser_forward_body(&session->exchange->request, client, session->server, &refusal) ==
        PROGRESS_REFUSED) {
        refuse_request(session, &refusal);
        return false;
    }
    /* The server decides whether that is a half-close or a client that gave up. */
    if (stream_is_drained(client))
        stream_finish(session->server, client->end);
    return true;
}

static void handle_silent_end(struct session *session)
{
    struct exchange *exchange = session->exchange;
    const struct stream *server = session->server;

    if (tunnel_refusal(session->tunnel)) {
        struct refusal refusal = *tunnel_refusal(session->tunnel);
        send_refusal(session, &refusal);
        return;
    }
    if (exchange->may_resend && !stream_is_drained(session->client)) {
        exchange->may_resend = false;
        session_hang_up(session, STREAM_FAILED);
        session_dial(session);
        stream_write(session->server, buffer_bytes(&exchange->sent_head));
        /* A dial that failed on the spot brings no event. */
        server = session->server;
        if (server->end == STREAM_OPEN)
            return;
    }
    blame_server(session, "upstream_unreachable",
                 tls_refused_peer(server->tls) ? "failed certificate verification"
                                               : "did not answer",
                 server->failure ? server->failure : "it closed the connection");
}

static const char *response_fault(const struct exchange *exchange, const struct head *head)
{
    if (head->status == 101 && !(exchange->asks_upgrade && bytes_are(head->upgrade, "websocket")))
        return "a switch of protocol that was not asked for";
    if (head->framing == FRAMING_CHUNKED && exchange->is_http10)
        return "chunks in answer to HTTP/1.0";
    return NULL;
}

static void forward_response_head(struct session *session, struct head *head)
{
    struct exchange *exchange = session->exchange;
    struct buffer *text = &session->proxy->scratch;

    if (head->status >= 200) {
        /* After an early reply, neither side can be sure where the next request would start. */
        bool early = parser_is_in_body(&exchange->request);
        exchange->stage = STAGE_RESPONDING;
        exchange->rejected = head->status >= 300;
        exchange->server_closes |= head->closes || early;
        exchange->client_closes |= head->framing == FRAMING_UNTIL_CLOSE || early;
    }
    head->closes = head->status >= 200 && exchange->client_closes;
    buffer_reset(text);
    head_write_response(head, text);
    if (head->status >= 200 || !exchange->is_http10)
        stream_write(session->client, buffer_bytes(text));
    if (head->status == 101)
        relay_begin_upgraded(session);
}

/* Says whether it passed a head on. */
static bool read_response(struct session *session)
{
    struct exchange *exchange = session->exchange;
    struct http_field fields[HEAD_FIELDS_MAX];
    struct head head = {.fields = fields};
    struct refusal refusal;

    if (stream_is_congested(session->client))
        return false;
    if (buffer_size(&session->server->in) > 0)
        exchange->may_resend = false;
    enum progress progress = parser_read_head(&exchange->response, session->server,
                                              session->request.method, &head, &refusal);
    if (progress == PROGRESS_WAITING) {
        if (session->server->end != STREAM_OPEN)
            handle_silent_end(session);
        return false;
    }

    const char *fault =
        progress == PROGRESS_DONE ? response_fault(exchange, &head) : refusal.detail;
    if (fault)
        blame_server(session, "invalid_upstream_response", "sent a bad response", fault);
    else
        forward_response_head(session, &head);
    return !fault;
}

static void end_exchange(struct session *session)
{
    struct exchange *exchange = session->exchange;
    const struct stream *server = session->server;
    bool uploading = parser_is_in_body(&exchange->request) || stream_backlog(server) > 0;

    /* A server may say yes first and read afterwards. */
    if (uploading && !exchange->rejected && !server->output_over && server->end == STREAM_OPEN)
        return;
    if (uploading || exchange->server_closes || exchange->client_closes)
        session_hang_up(session, uploading ? STREAM_FAILED : STREAM_CLOSED);
    session_clear_request(session);
    exchange->stage = STAGE_IDLE;
    if (exchange->client_closes)
        session_close(session, STREAM_CLOSED);
}

static void forward_response_body(struct session *session)
{
    struct parser *response = &session->exchange->response;
    struct stream *server = session->server;
    struct refusal refusal;
    enum progress progress = parser_forward_body(response, server, session->client, &refusal);

    if (progress == PROGRESS_DONE) {
        end_exchange(session);
    } else if (progress == PROGRESS_REFUSED || stream_is_drained(server)) {
        /* A framed body shows by itself that it is short; any other is told by how it ends. */
        enum stream_end how = response->framing == FRAMING_UNTIL_CLOSE ? server->end : STREAM_CUT;
        session_hang_up(session, STREAM_CLOSED);
        session_close(session, how);
    }
}

/* Says whether there may be more to do with the bytes at hand. */
static bool step(struct session *session)
{
    enum stage stage = session->exchange->stage;

    if (stage == STAGE_IDLE)
        read_request(session);
    else if (!forward_request_body(session))
        return false;
    else if (stage == STAGE_AWAITING_RESPONSE)
        return read_response(session);
    else
        forward_response_body(session);
    return session->exchange->stage != stage;
}

static void advance(struct session *session)
{
    const struct phase *http1 = session->phase;
    const struct stream *client = session->client;

    if (client->end == STREAM_FAILED || client->output_over) {
        struct refusal refusal;
        if (!stream_is_established(client)) {
            refuse(&refusal, 400, "malformed_request", "the client's TLS handshake failed: %s",
                   client->failure);
            session_report_refusal(session, &refusal);
        }
        session->phase = NULL;
    }
    while (session->phase == http1 && step(session))
        continue;
}

static bool review(struct session *session, struct refusal *refusal)
{
    if (session->exchange->stage != STAGE_IDLE)
        return judge_request_again(session, refusal);
    /* The client stays, so that its next request gets a refusal that it can read. */
    if (session->server && judge_connection(session, refusal).verdict == VERDICT_DENY)
        session_hang_up(session, STREAM_CLOSED);
    return true;
}

void http1_begin(struct session *session)
{
    static const struct phase phase = {advance, review};

    session->exchange = xcalloc(1, sizeof(*session->exchange));
    session->phase = &phase;
}

void exchange_free(struct exchange *exchange)
{
    if (exchange)
        buffer_free(&exchange->sent_head);
    free(exchange);
}
