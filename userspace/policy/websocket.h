/* What a client sends on a WebSocket. Private to policy/. */
#pragma once

#include "policy/decision.h"

struct decision websocket_decide(const struct panel *panel, const struct request_target *target,
                                 bool is_text, struct bytes message);
