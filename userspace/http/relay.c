/* Passes bytes both ways unread, and each side's end as it happened. */
#include "http/judge.h"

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
    return judge_opaque(session, refusal).verdict == VERDICT_ALLOW;
}

void relay_begin_named(struct session *session)
{
    static const struct phase phase = {advance, host_is_still_direct};

    session->phase = &phase;
}

void relay_begin_opaque(struct session *session)
{
    static const struct phase phase = {advance, address_is_still_direct};

    session->phase = &phase;
}

void relay_begin_upgraded(struct session *session)
{
    static const struct phase phase = {advance, judge_request_again};

    session->phase = &phase;
}
