/* A session's first phase: learn whom the client wants, and choose what becomes of it. */
#include "http/judge.h"
#include "http/opening.h"

static void begin_relay(struct session *session, const struct decision *decision,
                        void (*begin)(struct session *))
{
    session_report(session, OSH_PROXY_ALLOW, decision->rule, decision->reason);
    stream_clear_deadline(session->client);
    if (!session->server)
        session_dial(session);
    begin(session);
}

static void begin_opaque_relay(struct session *session, const struct decision *decision)
{
    /* The upstream proxy has to be told a name. */
    if (session->proxy->gateway) {
        struct name host;
        judge_likeliest_host(session, &host);
        session_set_host(session, &host);
    }
    begin_relay(session, decision, relay_begin_opaque);
}

static void refuse_with_alert(struct session *session, const struct refusal *refusal)
{
    static const char fatal_access_denied[] = {21, 3, 3, 0, 2, 2, 49};

    session_report_refusal(session, refusal);
    stream_write(session->client, (struct bytes){fatal_access_denied, sizeof(fatal_access_denied)});
    session_close(session, STREAM_CLOSED);
}

static void take_tls(struct session *session, bool named)
{
    struct refusal refusal, unnamed_refusal;
    struct decision decision = judge_connection(session, &refusal);

    if (decision.verdict == VERDICT_ALLOW) {
        begin_relay(session, &decision, relay_begin_named);
        return;
    }
    if (decision.verdict == VERDICT_DENY && !named) {
        decision = judge_opaque(session, &unnamed_refusal);
        if (decision.verdict == VERDICT_ALLOW) {
            begin_opaque_relay(session, &decision);
            return;
        }
    }
    /* A refused client gets its handshake too: only inside it can the refusal be read. */
    if (decision.verdict == VERDICT_DENY)
        session_report_refusal(session, &refusal);

    SSL *tls = tls_accept_as(session->proxy->options.tls, &session->host);
    if (!tls) {
        refuse(&refusal, 503, "tls_termination_unavailable", "no certificate could be issued");
        refuse_with_alert(session, &refusal);
        return;
    }
    stream_start_tls(session->client, tls);
    http1_client_begin(session);
}

static void take_opaque(struct session *session)
{
    struct refusal refusal;
    struct decision decision = judge_opaque(session, &refusal);

    if (decision.verdict == VERDICT_ALLOW) {
        begin_opaque_relay(session, &decision);
        return;
    }
    if (bytes_start_with(buffer_bytes(&session->client->in), HTTP2_OPENING)) {
        http2_client_begin(session);
        return;
    }
    /* A client that only probed the port has nothing to be refused. */
    if (!stream_is_drained(session->client)) {
        CLEANUP(buffer_free) struct buffer response = {0};
        session_report_refusal(session, &refusal);
        refusal_write(&refusal, &response);
        stream_write(session->client, buffer_bytes(&response));
    }
    session_close(session, STREAM_CLOSED);
}

static void read_opening(struct session *session)
{
    struct stream *client = session->client;
    struct refusal refusal;
    struct name name;
    enum opening opening = opening_classify(buffer_bytes(&client->in), &name);

    if (opening == OPENING_INCOMPLETE && client->end == STREAM_OPEN && !client->overdue &&
        buffer_size(&client->in) < STREAM_WINDOW)
        return;
    /* Being slow or long must not be a way to pass as some other protocol. */
    if (opening == OPENING_INCOMPLETE)
        opening = bytes_start_with(buffer_bytes(&client->in), "\x16") ? OPENING_TLS_MALFORMED
                                                                      : OPENING_HTTP;
    if (opening == OPENING_TLS)
        session_set_host(session, &name);

    if (opening == OPENING_TLS || opening == OPENING_TLS_UNNAMED) {
        take_tls(session, opening == OPENING_TLS);
    } else if (opening == OPENING_HTTP) {
        http1_client_begin(session);
    } else if (opening == OPENING_OTHER) {
        take_opaque(session);
    } else {
        refuse(&refusal, 400, "malformed_request", "the TLS hello is malformed or incomplete");
        refuse_with_alert(session, &refusal);
    }
}

/* Says whether the wait for a first byte is over, and if so moves on. */
static bool hear_client(struct session *session)
{
    static const struct phase opening = {.advance = read_opening};

    if (buffer_size(&session->client->in) > 0) {
        /* It was only slow. The server has had no byte, and the client will be judged afresh. */
        session_hang_up(session, STREAM_CLOSED);
        stream_set_deadline(session->client, session->proxy->options.patience.head);
        session->phase = &opening;
    } else if (session->client->end == STREAM_CLOSED) {
        take_opaque(session);
    } else if (session->client->end == STREAM_FAILED) {
        session->phase = NULL;
    } else {
        return false;
    }
    return true;
}

static void await_either_side(struct session *session)
{
    const struct stream *server = session->server;

    if (hear_client(session))
        return;
    if (server ? buffer_size(&server->in) > 0 || server->end != STREAM_OPEN
               : session->client->overdue)
        take_opaque(session);
}

static bool may_still_wait(struct session *session, struct refusal *refusal)
{
    return !session->server || judge_opaque(session, refusal).verdict == VERDICT_ALLOW;
}

static void await_client(struct session *session)
{
    static const struct phase either_side = {await_either_side, may_still_wait};
    struct refusal refusal;

    if (hear_client(session) || !session->client->overdue)
        return;
    /* In some protocols, such as SMTP and MySQL, the server speaks first. */
    struct decision decision = judge_opaque(session, &refusal);
    if (decision.verdict == VERDICT_ALLOW && session->proxy->gateway) {
        begin_opaque_relay(session, &decision);
        return;
    }
    if (decision.verdict == VERDICT_ALLOW) {
        stream_clear_deadline(session->client);
        session_dial(session);
    } else {
        stream_set_deadline(session->client, session->proxy->options.patience.head);
    }
    session->phase = &either_side;
}

void identify_begin(struct session *session)
{
    static const struct phase silent = {.advance = await_client};
    struct refusal refusal;
    struct name host;

    /* What is here only for the upstream proxy's sake, under one name, has nothing to wait for. */
    if (session->proxy->gateway && judge_likeliest_host(session, &host) <= 1) {
        struct decision decision = judge_opaque(session, &refusal);
        if (decision.verdict == VERDICT_ALLOW) {
            begin_opaque_relay(session, &decision);
            return;
        }
    }
    stream_set_deadline(session->client, session->proxy->options.patience.silence);
    session->phase = &silent;
}
