#include "policy/middleware.h"

#include <ctype.h>

#include "policy/utf8.h"

#define KEY_PREFIX "sk-"
#define KEY_TAIL_MIN 16

bool policy_has_middleware_for(const struct policy *policy, const char *host)
{
    for (size_t i = 0; i < policy->middlewares.count; i++)
        if (middleware_covers(&policy->middlewares.items[i], host))
            return true;
    return false;
}

static int is_key_character(int byte)
{
    return isalnum(byte) || byte == '_' || byte == '-';
}

static bool redact(struct bytes rest, struct buffer *out)
{
    struct bytes unwritten = rest, skipped;
    bool found = false;

    while (bytes_take_through(&rest, KEY_PREFIX, &skipped)) {
        size_t before = unwritten.size - rest.size - strlen(KEY_PREFIX);
        if (bytes_take_while(&rest, is_key_character).size < KEY_TAIL_MIN)
            continue;
        buffer_add(out, bytes_take_at_most(&unwritten, before));
        buffer_add_text(out, "[REDACTED]");
        unwritten = rest;
        found = true;
    }
    if (found)
        buffer_add(out, unwritten);
    return found;
}

struct middleware_result policy_run_middlewares(const struct policy *policy, const char *host,
                                                struct bytes payload, const char *unreadable,
                                                struct buffer *out)
{
    bool applies = false;

    if (!unreadable && payload.size > MIDDLEWARE_PAYLOAD_MAX)
        unreadable = "it is larger than 256 KiB";
    if (!unreadable && !text_is_utf8(payload))
        unreadable = "it is not UTF-8";
    for (size_t i = 0; i < policy->middlewares.count; i++) {
        const struct middleware *middleware = &policy->middlewares.items[i];
        if (!middleware_covers(middleware, host))
            continue;
        if (unreadable && !middleware->fails_open)
            return (struct middleware_result){.failed = middleware, .why = unreadable};
        applies = true;
    }
    /* Every entry is the same redactor, and a second pass would find nothing. */
    return (struct middleware_result){.is_rewritten =
                                          applies && !unreadable && redact(payload, out)};
}
