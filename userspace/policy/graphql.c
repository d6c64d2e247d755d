#include "policy/graphql.h"

#include "base/text.h"
#include "policy/graphql_rules.h"
#include "policy/json_rpc_body.h"

static struct decision invalid(const struct panel *panel, const char *problem)
{
    return decision_deny(panel->handler, INVALID_GRAPHQL, "%s", problem);
}

static struct decision decide_object(const struct panel *panel, const json_t *object)
{
    struct graphql_call call;
    const char *problem = graphql_call_read(object, &call);

    return problem ? invalid(panel, problem) : graphql_decide_call(panel, &call);
}

static struct decision decide_batch(const struct panel *panel, const json_t *batch)
{
    struct decision worst = invalid(panel, "the batch is empty");

    for (size_t i = 0; i < json_array_size(batch); i++) {
        struct decision decision = decide_object(panel, json_array_get(batch, i));
        /* A broken rule does not end the search, or audit mode would pass what is malformed. */
        if (decision.verdict == VERDICT_DENY && !decision.breaks_rules)
            return decision;
        if (i == 0 || (decision.breaks_rules && !worst.breaks_rules))
            worst = decision;
    }
    return worst;
}

/* Under another type, such as application/graphql, a server reads the body in another way. */
static bool is_labelled_json(const struct http_request *request)
{
    struct bytes type;

    return request_find_field(request, "content-type", &type) == 1 &&
           bytes_are(bytes_trim(bytes_take_before(&type, ";")), "application/json");
}

static struct decision decide_post(const struct panel *panel, const struct http_request *request)
{
    json_auto_t *body = NULL;
    struct decision refusal;

    if (!is_labelled_json(request))
        return invalid(panel, "a GraphQL POST needs Content-Type: application/json");
    if (!json_body_read(panel, request, INVALID_GRAPHQL, &body, &refusal))
        return refusal;
    return json_is_array(body) ? decide_batch(panel, body) : decide_object(panel, body);
}

struct decision graphql_decide(const struct panel *panel, const struct http_request *request)
{
    json_auto_t *in_url = must(json_object());
    const char *problem = graphql_url_read(panel->handler, request->target, in_url);

    if (problem)
        return invalid(panel, problem);
    if (streq(request->method, "GET"))
        return request->has_body ? invalid(panel, "a GraphQL GET cannot have a body")
                                 : decide_object(panel, in_url);
    if (!streq(request->method, "POST"))
        return invalid(panel, "a GraphQL request is a GET or a POST");
    if (json_object_size(in_url) > 0)
        return invalid(panel, "a POST cannot have GraphQL parameters in its URL too");
    return decide_post(panel, request);
}

/* Of graphql-transport-ws and the older graphql-ws alike. None of these runs an operation. */
static bool is_lifecycle(const char *type)
{
    static const char *const types[] = {
        "connection_init", "connection_terminate", "ping", "pong", "complete", "stop",
    };

    for (size_t i = 0; i < ARRAY_SIZE(types); i++)
        if (streq(type, types[i]))
            return true;
    return false;
}

struct decision graphql_decide_message(const struct panel *panel, struct bytes message)
{
    const struct endpoint *handler = panel->handler;
    const json_t *type_member, *payload;
    json_auto_t *object = NULL;
    struct decision refusal;

    if (message.size > handler->max_body_bytes)
        return decision_deny(handler, "request_too_large",
                             "the message is over this endpoint's limit of %u bytes",
                             handler->max_body_bytes);
    if (!json_text_read(handler, message, INVALID_GRAPHQL, &object, &refusal))
        return refusal;
    if (!json_member(object, "type", &type_member))
        return json_refuse_lookalike(handler, INVALID_GRAPHQL, "type");
    if (!json_member(object, "payload", &payload))
        return json_refuse_lookalike(handler, INVALID_GRAPHQL, "payload");

    const char *type = json_text(type_member) ?: "";
    if (streq(type, "subscribe") || streq(type, "start"))
        return decide_object(panel, payload);
    if (is_lifecycle(type))
        return decision_allow(handler);
    return invalid(panel, "the message has no \"type\" that a GraphQL client sends");
}
