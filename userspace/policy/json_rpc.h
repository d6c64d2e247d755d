/* JSON-RPC calls, and MCP, which is framed the same way. Private to policy/. */
#pragma once

#include "policy/decision.h"

struct decision json_rpc_decide(const struct panel *panel, const struct http_request *request);
