/* What the deciders of connections and of each protocol's requests share. Private to policy/. */
#pragma once

#include "policy/request.h"

#define POLICY_DENIED "policy_denied"

/* A refusal that holds in audit mode too. ENDPOINT may be NULL. */
struct decision decision_deny(const struct endpoint *endpoint, const char *error,
                              const char *format, ...) __attribute__((format(printf, 3, 4)));

/* WHAT is well formed, but DENIES blocks it or, where that is NULL, no rule allows it. */
struct decision decision_break_rules(const struct endpoint *handler, const struct endpoint *denies,
                                     const char *what);

struct decision decision_allow(const struct endpoint *endpoint);
struct decision decision_want_body(const struct endpoint *endpoint, size_t limit);

/* Rules are sorted by key, and the first one is reported, so that file order never matters. */
void keep_first(const struct endpoint **kept, const struct endpoint *endpoint);

/* The inspected endpoints that have a say: host, port, caller and path all match. */
struct panel {
    const struct endpoint *handler; /* gives the protocol, its options and the mode */
    struct panel_member {
        const struct endpoint *endpoint; /* of any protocol */
        bool may_allow; /* one that refuses the address can take access away, but never add any */
    } *members;
    size_t count;
};
