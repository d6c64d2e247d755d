#include "policy/mcp.h"

#include <ctype.h>

#include "base/text.h"
#include "policy/json_rpc_body.h"

#define TOOL_NAME_LENGTH_MAX 128
#define INVALID_VERSION "invalid_mcp_protocol_version"

static bool lists_event_stream(struct bytes accept)
{
    do {
        struct bytes range = bytes_take_before(&accept, ",");
        if (bytes_are(bytes_trim(bytes_take_before(&range, ";")), "text/event-stream"))
            return true;
    } while (bytes_skip(&accept, 1));
    return false;
}

bool mcp_opens_stream(const struct http_request *request)
{
    if (!streq(request->method, "GET") || request->has_body)
        return false;
    for (size_t i = 0; i < request->field_count; i++) {
        if (bytes_are(request->fields[i].name, "accept") &&
            lists_event_stream(request->fields[i].value))
            return true;
    }
    return false;
}

struct decision mcp_check_version(const struct endpoint *handler,
                                  const struct http_request *request, struct decision so_far)
{
    struct bytes stated = bytes_of(mcp_version_name(MCP_2025_03_26));
    size_t count = request_find_field(request, "mcp-protocol-version", &stated);
    enum mcp_version version = 0;

    if (count > 1)
        return decision_deny(handler, INVALID_VERSION, "MCP-Protocol-Version is repeated");
    while (mcp_version_name(version) && !bytes_are(bytes_trim(stated), mcp_version_name(version)))
        version++;
    if (!mcp_version_name(version))
        return decision_deny(handler, INVALID_VERSION,
                             "MCP-Protocol-Version names no revision that osh knows");
    for (size_t i = 0; i < handler->mcp.versions.count; i++) {
        if (handler->mcp.versions.items[i] == version)
            return so_far;
    }
    return decision_deny(handler, POLICY_DENIED, "MCP revision %s%s is not listed in mcp.versions",
                         mcp_version_name(version),
                         count ? "" : ", which a request without MCP-Protocol-Version has,");
}

static int is_name_character(int byte)
{
    return isalnum(byte) || byte == '_' || byte == '.' || byte == '-';
}

bool mcp_admits_name(const struct endpoint *endpoint, const struct rpc_call *call)
{
    return !call->tool || !endpoint->mcp.strict_tool_names ||
           (*call->tool && strlen(call->tool) <= TOOL_NAME_LENGTH_MAX &&
            bytes_all(bytes_of(call->tool), is_name_character));
}

struct decision mcp_read_tool(const struct endpoint *handler, struct rpc_call *call)
{
    const json_t *name;

    if (!call->method || strcasecmp(call->method, TOOLS_CALL) != 0)
        return decision_allow(handler);
    if (!streq(call->method, TOOLS_CALL))
        return decision_deny(handler, INVALID_JSON_RPC,
                             "the method differs from " TOOLS_CALL " only by case");
    if (!json_member(call->params, "name", &name))
        return json_refuse_lookalike(handler, INVALID_JSON_RPC, "name");
    if (!json_member(call->params, "arguments", &call->arguments))
        return json_refuse_lookalike(handler, INVALID_JSON_RPC, "arguments");
    call->tool = json_text(name);
    if (!call->tool)
        return decision_deny(handler, INVALID_JSON_RPC,
                             TOOLS_CALL " needs params.name, a string without a NUL");
    if (!mcp_admits_name(handler, call))
        return decision_deny(handler, INVALID_JSON_RPC,
                             "under strict_tool_names, a tool's name is 1 to %d letters, digits, "
                             "\"_\", \".\" and \"-\"",
                             TOOL_NAME_LENGTH_MAX);
    return decision_allow(handler);
}

bool mcp_matches(const struct matcher *matcher, const struct rpc_call *call)
{
    return glob_matches(&matcher->mcp_method, call->method) &&
           (matcher->tool.count == 0 ||
            (call->tool && globs_find(&matcher->tool, call->tool, strlen(call->tool))));
}

bool mcp_allows_unlisted(const struct endpoint *endpoint, const struct rpc_call *call)
{
    for (size_t i = 0; call->tool && i < endpoint->allow.count; i++) {
        if (endpoint->allow.items[i].tool.count > 0)
            return false;
    }
    return endpoint->mcp.allow_all_methods;
}
