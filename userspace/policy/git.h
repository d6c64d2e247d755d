/* Pushes, by the refs that they change. Private to policy/. */
#pragma once

#include "policy/decision.h"

struct decision git_decide(const struct policy *policy, const struct connection *connection,
                           const struct http_request *request, struct decision so_far);
