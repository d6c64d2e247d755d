/* Passes bytes both ways unread, and each side's end as it happened. */
#include "base/text.h"
#include "http/judge.h"
#include "http/opening.h"
#include "http/websocket.h"

static void pass(struct stream *from, struct stream *to)
{
    if (!stream_is_congested(to)) {
        stream_write(to, buffer_bytes(&from->in));
        buffer_reset(&from->in);
    }
    if (stream_is_drained(from))
        stream_finish(to, from->end);
}

/* Whether FROM is gone in both directions, and all that it said has been passed on. */
static bool is_spent(const struct stream *from, const struct stream *to)
{
    return stream_is_drained(from) && to->output_over &&
           (from->output_over || from->end == STREAM_FAILED);
}

static void advance(struct session *session)
{
    struct stream *client = session->client, *server = session->server;

    pass(client, server);
    pass(server, client);
    if (is_spent(client, server) || is_spent(server, client))
        session_close(session, STREAM_FAILED);
}

static bool host_is_still_direct(struct session *session, struct refusal *refusal)
{
    enum verdict verdict = judge_connection(session, refusal).verdict;

    if (verdict == VERDICT_INSPECT)
        return refuse(refusal, 403, "policy_denied", "the endpoint is now inspected");
    return verdict == VERDICT_ALLOW;
}

static bool address_is_still_direct(struct session *session, struct refusal *refusal)
{
    bool has_name = !streq(session->host.text, address_format(&session->caller.address).text);

    return has_name ? host_is_still_direct(session, refusal)
                    : judge_opaque(session, refusal).verdict == VERDICT_ALLOW;
}

static void send_screened(struct session *session, size_t size)
{
    struct bytes held = buffer_bytes(&session->client->in), part = bytes_take_at_most(&held, size);

    bytes_skip(&part, session->screened);
    stream_write(session->server, part);
    session->screened = size;
}

static void consume_screened(struct session *session)
{
    buffer_consume(&session->client->in, session->screened);
    session->screened = 0;
}

static bool opening_may_pass(struct session *session, enum opening opening, const struct name *name,
                             struct refusal *refusal)
{
    if (opening == OPENING_TLS)
        return judge_late_name(session, name, refusal);
    if (opening == OPENING_TLS_MALFORMED || opening == OPENING_INCOMPLETE)
        return refuse(refusal, 400, "malformed_request",
                      "the TLS hello is malformed or incomplete");
    return true;
}

/* The server may speak, but a hello is held back until its name has been judged. */
static void screen(struct session *session)
{
    static const struct phase screened = {advance, address_is_still_direct};
    struct stream *client = session->client, *server = session->server;
    struct refusal refusal;
    struct name name;
    enum opening opening;

    pass(server, client);
    if (is_spent(server, client)) {
        session_close(session, STREAM_FAILED);
        return;
    }
    while ((opening = opening_find_hello(buffer_bytes(&client->in), &name)) == OPENING_PREAMBLE) {
        if (stream_is_congested(server))
            return;
        send_screened(session, OPENING_PREAMBLE_BYTES);
        consume_screened(session);
    }
    if (opening == OPENING_TOO_SHORT)
        send_screened(session, buffer_size(&client->in));
    if ((opening == OPENING_TOO_SHORT || opening == OPENING_INCOMPLETE) &&
        client->end == STREAM_OPEN && buffer_size(&client->in) < STREAM_WINDOW)
        return;

    if (opening_may_pass(session, opening, &name, &refusal)) {
        consume_screened(session);
        session->phase = &screened;
    } else {
        session_report_refusal(session, &refusal);
        session_close(session, STREAM_FAILED);
    }
}

void relay_begin_named(struct session *session)
{
    static const struct phase phase = {advance, host_is_still_direct};

    session->phase = &phase;
}

void relay_begin_opaque(struct session *session)
{
    static const struct phase phase = {screen, address_is_still_direct};

    session->phase = &phase;
}

/* Reading cannot begin midway: where a frame starts is no longer known. */
static bool upgrade_may_stay_unread(struct session *session, struct refusal *refusal)
{
    return judge_request_again(session, refusal) &&
           (!websocket_must_be_read(session, &session->request) ||
            refuse(refusal, 403, "policy_denied", "the WebSocket's messages are now inspected"));
}

void relay_begin_upgraded(struct session *session)
{
    static const struct phase phase = {advance, upgrade_may_stay_unread};

    if (websocket_must_be_read(session, &session->request))
        websocket_begin(session);
    else
        session->phase = &phase;
}
