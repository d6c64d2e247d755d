#include "policy/json_rpc.h"

#include "base/text.h"
#include "policy/json_rpc_body.h"
#include "policy/mcp.h"

static struct decision refuse(const struct endpoint *handler, const char *cause)
{
    return decision_deny(handler, INVALID_JSON_RPC, "%s", cause);
}

struct envelope {
    const json_t *version, *id, *method, *params, *result, *error;
};

static const char *find_fault(const struct envelope *message, bool takes_responses)
{
    const json_t *id = message->id, *params = message->params;

    if (!streq(json_text(message->version) ?: "", "2.0"))
        return "each message must be an object with \"jsonrpc\": \"2.0\"";
    if (id && !json_is_string(id) && !json_is_number(id) && !json_is_null(id))
        return "\"id\" must be a string, a number or null";
    if (!!message->method + !!message->result + !!message->error != 1)
        return "a message must have exactly one of \"method\", \"result\" and \"error\"";
    if (!message->method && !takes_responses)
        return "a json-rpc endpoint takes calls only, and this is a response";
    if (!message->method)
        return message->result && !id ? "a result needs an \"id\"" : NULL;
    if (!*(json_text(message->method) ?: ""))
        return "\"method\" must be a string, not empty and without a NUL";
    if (params && !json_is_object(params) && !json_is_array(params) && !json_is_null(params))
        return "\"params\" must be an object or an array";
    return NULL;
}

static struct decision read_call(const struct endpoint *handler, const json_t *message,
                                 struct rpc_call *call)
{
    bool is_mcp = handler->protocol == PROTOCOL_MCP;
    struct envelope envelope = {0};
    const struct {
        const char *name;
        const json_t **value;
    } members[] = {
        {"jsonrpc", &envelope.version}, {"id", &envelope.id},         {"method", &envelope.method},
        {"params", &envelope.params},   {"result", &envelope.result}, {"error", &envelope.error},
    };

    for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
        if (!json_member(message, members[i].name, members[i].value))
            return json_refuse_lookalike(handler, INVALID_JSON_RPC, members[i].name);
    }
    const char *fault = find_fault(&envelope, is_mcp);
    if (fault)
        return refuse(handler, fault);
    *call = (struct rpc_call){.method = json_text(envelope.method), .params = envelope.params};
    return is_mcp ? mcp_read_tool(handler, call) : decision_allow(handler);
}

static bool any_matches(const struct endpoint *endpoint, const struct matchers *matchers,
                        const struct rpc_call *call)
{
    for (size_t i = 0; i < matchers->count; i++) {
        const struct matcher *matcher = &matchers->items[i];
        if (endpoint->protocol == PROTOCOL_MCP && mcp_matches(matcher, call))
            return true;
        if (endpoint->protocol == PROTOCOL_JSON_RPC &&
            (streq(matcher->method, "*") || streq(matcher->method, call->method)))
            return true;
    }
    return false;
}

/* What is no call, MCP's event stream and a client's responses, needs no rule. */
static bool allows_call(const struct endpoint *endpoint, const struct rpc_call *call)
{
    if (!call->method)
        return true;
    if (endpoint->protocol == PROTOCOL_MCP && !mcp_admits_name(endpoint, call))
        return false;
    return any_matches(endpoint, &endpoint->allow, call) ||
           (endpoint->protocol == PROTOCOL_MCP && mcp_allows_unlisted(endpoint, call));
}

static struct decision judge_call(const struct panel *panel, const struct rpc_call *call)
{
    const struct endpoint *allows = NULL, *denies = NULL;

    for (size_t i = 0; i < panel->count; i++) {
        const struct endpoint *endpoint = panel->members[i].endpoint;
        if (call->method && any_matches(endpoint, &endpoint->deny, call))
            keep_first(&denies, endpoint);
        if (panel->members[i].may_allow && endpoint->protocol == panel->handler->protocol &&
            allows_call(endpoint, call))
            keep_first(&allows, endpoint);
    }
    if (allows && !denies)
        return call->tool ? mcp_judge_arguments(panel, allows, call) : decision_allow(allows);

    AUTO_FREE char *what = xformat("%.80s%s%.128s", call->method ?: "the message",
                                   call->tool ? " " : "", call->tool ?: "");
    AUTO_FREE char *printable = text_printable(what);
    return decision_break_rules(panel->handler, denies, printable);
}

static struct decision judge_body(const struct panel *panel, const struct http_request *request,
                                  const json_t *body)
{
    const struct endpoint *handler = panel->handler;
    bool is_batch = json_is_array(body);
    size_t count = is_batch ? json_array_size(body) : 1;
    struct decision outcome = refuse(handler, "the batch is empty");
    struct rpc_call call = {0};

    /* A broken rule does not end the loop: audit mode must still refuse a malformed message. */
    for (size_t i = 0; i < count; i++) {
        struct decision decision =
            read_call(handler, is_batch ? json_array_get(body, i) : body, &call);
        if (decision.verdict == VERDICT_ALLOW)
            decision = judge_call(panel, &call);
        if (decision.verdict == VERDICT_DENY && !decision.breaks_rules)
            return decision;
        if (i == 0 || (decision.breaks_rules && !outcome.breaks_rules))
            outcome = decision;
    }
    bool negotiates = !is_batch && call.method && streq(call.method, "initialize");
    if (count == 0 || handler->protocol != PROTOCOL_MCP || negotiates)
        return outcome;
    return mcp_check_version(handler, request, outcome);
}

struct decision json_rpc_decide(const struct panel *panel, const struct http_request *request)
{
    const struct endpoint *handler = panel->handler;
    json_auto_t *body = NULL;
    struct decision refusal;

    if (handler->protocol == PROTOCOL_MCP && mcp_opens_stream(request))
        return mcp_check_version(handler, request, judge_call(panel, &(struct rpc_call){0}));
    if (!streq(request->method, "POST")) {
        AUTO_FREE char *what = xformat("%.20s %.200s", request->method, request->target->path);
        return decision_break_rules(handler, NULL, what);
    }
    if (!json_body_read(panel, request, INVALID_JSON_RPC, &body, &refusal))
        return refusal;
    return judge_body(panel, request, body);
}
