/* GraphQL operations, over HTTP and over WebSocket. Private to policy/. */
#pragma once

#include "policy/decision.h"

struct decision graphql_decide(const struct panel *panel, const struct http_request *request);

struct decision graphql_decide_message(const struct panel *panel, struct bytes message);
