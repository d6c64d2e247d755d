/* The built-in middleware, which takes API keys out of what a client sends. */
#pragma once

#include "policy/request.h"

#define MIDDLEWARE_PAYLOAD_MAX ((size_t)256 * 1024)
#define MIDDLEWARE_REDACTOR "openshell/regex"

bool policy_has_middleware_for(const struct policy *policy, const char *host);

struct middleware_result {
    const struct middleware *failed; /* it could not read the payload, and fails closed */
    const char *why;
    bool is_rewritten;
};

/*
 * UNREADABLE, if given, says why PAYLOAD is not what the server will read. A rewritten payload is
 * added to OUT.
 */
struct middleware_result policy_run_middlewares(const struct policy *policy, const char *host,
                                                struct bytes payload, const char *unreadable,
                                                struct buffer *out);
