/* What the Model Context Protocol adds to JSON-RPC. Private to policy/. */
#pragma once

#include "policy/json_rpc.h"

#define TOOLS_CALL "tools/call"

/* Whether this is the GET on which a server sends its own messages. */
bool mcp_opens_stream(const struct http_request *request);

/* Returns SO_FAR if the request's protocol version is one of the handler's. */
struct decision mcp_check_version(const struct endpoint *handler,
                                  const struct http_request *request, struct decision so_far);

/* Completes a tools/call with its tool and arguments, or refuses it. */
struct decision mcp_read_tool(const struct endpoint *handler, struct rpc_call *call);

/* False if the call names a tool in a way that strict_tool_names forbids. */
bool mcp_admits_name(const struct endpoint *endpoint, const struct rpc_call *call);

bool mcp_matches(const struct matcher *matcher, const struct rpc_call *call);

/* Whether allow_all_known_mcp_methods lets the call pass without a rule. */
bool mcp_allows_unlisted(const struct endpoint *endpoint, const struct rpc_call *call);

/* Applies osh.mcp to a tools/call that ALLOWS has allowed. */
struct decision mcp_judge_arguments(const struct panel *panel, const struct endpoint *allows,
                                    const struct rpc_call *call);
