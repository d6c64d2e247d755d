/* JSON-RPC calls, and MCP, which is framed the same way. Private to policy/. */
#pragma once

#include "policy/decision.h"

#define INVALID_JSON_RPC "invalid_jsonrpc_request"

/* One message of a request. It borrows from the parsed body. */
struct rpc_call {
    const char *method; /* NULL for a response */
    const json_t *params;
    const char *tool; /* these two only in MCP's tools/call */
    const json_t *arguments;
};

struct decision json_rpc_decide(const struct panel *panel, const struct http_request *request);
