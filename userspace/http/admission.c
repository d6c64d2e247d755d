#include "http/admission.h"

#include "base/text.h"
#include "http/judge.h"
#include "http/websocket.h"
#include "policy/middleware.h"

static bool canonicalize(struct bytes raw, struct request_target *target, struct refusal *refusal)
{
    CLEANUP(buffer_free) struct buffer rooted = {0};
    struct error error;

    /* What is left of an absolute target with no path. */
    if (raw.size == 0 || bytes_start_with(raw, "?")) {
        buffer_add_text(&rooted, "/");
        buffer_add(&rooted, raw);
        raw = buffer_bytes(&rooted);
    }
    return request_target_parse(raw.data, raw.size, target, &error) == 0 ||
           refuse(refusal, 400, "invalid_request_target", "%s", error.message);
}

static bool origin_is_that_of_connection(struct session *session, const struct origin *origin,
                                         struct refusal *refusal)
{
    /* With no TLS server name to go by, each request speaks for itself. */
    if (!session->client->tls)
        session_set_host(session, &origin->host);
    if (streq(origin->host.text, session->host.text) && origin->port == session->caller.port)
        return true;
    return refuse(refusal, 403, "request_authority_mismatch",
                  "the request is for %s:%u, but the connection is to %s:%u", origin->host.text,
                  origin->port, session->host.text, session->caller.port);
}

/* After any other switch of protocol, requests could pass that no rule has seen. */
static bool upgrade_is_supported(const struct head *head, struct refusal *refusal)
{
    if (head->upgrade.size == 0)
        return true;
    if (!bytes_are(head->upgrade, "websocket"))
        return refuse(refusal, 403, "unsupported_l7_protocol",
                      "an upgrade to %.*s cannot be inspected", (int)head->upgrade.size,
                      head->upgrade.data);
    if (!streq(head->method, "GET") || head->framing != FRAMING_NONE || head->is_http10)
        return refuse(refusal, 400, "malformed_request",
                      "a WebSocket upgrade must be an HTTP/1.1 GET with no body");
    return true;
}

bool admit_head(struct session *session, struct head *head, struct request *request,
                struct refusal *refusal)
{
    bool secure = session->client->tls;

    request->method = head->method;
    request->origin = (struct origin){session->host, session->caller.port,
                                      session->caller.port != (secure ? 443 : 80)};
    if (streq(head->method, "CONNECT"))
        return refuse(refusal, 403, "unsupported_l7_protocol",
                      "a CONNECT tunnel cannot be inspected");
    if (!head_take_origin(head, secure, &request->origin, refusal) ||
        !canonicalize(head->target, &request->target, refusal) ||
        !origin_is_that_of_connection(session, &request->origin, refusal) ||
        !upgrade_is_supported(head, refusal))
        return false;
    request_keep_head(request, head);
    return true;
}

static bool meets_middleware(const struct session *session, const struct request *request)
{
    return request->asked.has_body &&
           policy_has_middleware_for(session->proxy->policy, request->origin.host.text);
}

/* Why no middleware could read the body, where the head already shows that; or NULL. */
static const char *why_unreadable(const struct request *request)
{
    struct bytes type = {0};

    if (request_body_is_encoded(&request->asked))
        return "it has a Content-Encoding";
    if (request->head.has_length && request->head.length > MIDDLEWARE_PAYLOAD_MAX)
        return "it is larger than 256 KiB";
    /* Its end may wait for an answer, so holding it could stall both sides. */
    request_find_field(&request->asked, "content-type", &type);
    return bytes_are(bytes_take_before(&type, "+;"), "application/grpc") ? "it is a gRPC stream"
                                                                         : NULL;
}

static bool run_middleware(const struct session *session, const struct request *request,
                           const char *unreadable, struct buffer *rewritten,
                           struct refusal *refusal)
{
    struct middleware_result result =
        policy_run_middlewares(session->proxy->policy, request->origin.host.text,
                               buffer_bytes(&request->body), unreadable, rewritten);

    return !result.failed ||
           refuse(refusal, 403, "middleware_failed", "middleware %.200s cannot read the body: %s",
                  result.failed->key, result.why);
}

/* Judges a rewritten body again, into DECISION. */
static bool pass_middleware(struct session *session, struct request *request,
                            struct decision *decision, struct refusal *refusal)
{
    CLEANUP(buffer_free) struct buffer rewritten = {0};

    if (!run_middleware(session, request, why_unreadable(request), &rewritten, refusal)) {
        refusal->rule = decision->rule;
        return false;
    }
    if (buffer_size(&rewritten) == 0)
        return true;
    buffer_reset(&request->body);
    buffer_add(&request->body, buffer_bytes(&rewritten));
    request_show_body(request, true);
    *decision = judge_request(session, request, refusal);
    if (decision->verdict == VERDICT_ALLOW)
        bytes_to_text(bytes_of("a key in the body was redacted"), decision->reason,
                      sizeof(decision->reason));
    return decision->verdict != VERDICT_DENY;
}

enum admission admit_request(struct session *session, struct request *request, size_t *body_wanted,
                             struct refusal *refusal)
{
    const struct http_request *asked = &request->asked;
    struct decision decision = judge_request(session, request, refusal);
    bool has_middleware = decision.verdict != VERDICT_DENY && meets_middleware(session, request);
    size_t wanted =
        has_middleware && !why_unreadable(request) ? MIDDLEWARE_PAYLOAD_MAX : decision.body_wanted;

    if (wanted && asked->has_body &&
        (!asked->body || (asked->body_is_cut && asked->body->size <= wanted))) {
        *body_wanted = wanted;
        return ADMISSION_NEEDS_BODY;
    }
    if (decision.verdict == VERDICT_DENY ||
        (has_middleware && !pass_middleware(session, request, &decision, refusal)))
        return ADMISSION_REFUSED;
    /* A compressed message could not be read. */
    if (asked->asks_upgrade && websocket_must_be_read(session, request))
        request_drop_field(request, "sec-websocket-extensions");
    session->refusal_reported = false;
    session_report_request(session, request,
                           decision.verdict == VERDICT_AUDIT ? OSH_PROXY_AUDIT : OSH_PROXY_ALLOW,
                           decision.rule, decision.reason);
    return ADMISSION_GRANTED;
}

bool admit_again(struct session *session, const struct request *request, bool is_coming,
                 struct refusal *refusal)
{
    return judge_request(session, request, refusal).verdict != VERDICT_DENY &&
           (!is_coming || !meets_middleware(session, request) ||
            run_middleware(session, request, "it was already under way", NULL, refusal));
}
