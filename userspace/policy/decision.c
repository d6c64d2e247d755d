#include "policy/decision.h"

#include <stdarg.h>
#include <stdio.h>

struct decision decision_deny(const struct endpoint *endpoint, const char *error,
                              const char *format, ...)
{
    struct decision decision = {VERDICT_DENY, endpoint ? endpoint->rule->key : NULL,
                                .error = error};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(decision.reason, sizeof(decision.reason), format, arguments);
    va_end(arguments);
    return decision;
}

struct decision decision_break_rules(const struct endpoint *handler, const struct endpoint *denies,
                                     const char *what)
{
    struct decision decision =
        decision_deny(denies ?: handler, POLICY_DENIED, "%.221s %s", what,
                      denies ? "blocked by deny rule" : "not permitted by policy");

    decision.breaks_rules = true;
    return decision;
}

struct decision decision_allow(const struct endpoint *endpoint)
{
    return (struct decision){.verdict = VERDICT_ALLOW, .rule = endpoint->rule->key};
}

struct decision decision_want_body(const struct endpoint *endpoint, size_t limit)
{
    struct decision decision =
        decision_deny(endpoint, POLICY_DENIED, "this request cannot be judged without its body");

    decision.body_wanted = limit;
    return decision;
}

void keep_first(const struct endpoint **kept, const struct endpoint *endpoint)
{
    if (!*kept || endpoint->rule < (*kept)->rule)
        *kept = endpoint;
}
