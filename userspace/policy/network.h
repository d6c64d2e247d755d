/* The network decision. The proxy and `explain` call it, and the kernel's tables are built by it.
 */
#pragma once

#include "policy/policy.h"

enum verdict {
    VERDICT_DENY,
    VERDICT_ALLOW,   /* a connection goes straight to the server; a request is forwarded */
    VERDICT_INSPECT, /* connections only: each request needs its own decision */
    VERDICT_AUDIT,   /* requests only: it breaks the rules, but is forwarded and recorded */
};

struct decision {
    enum verdict verdict;
    const char *rule;  /* the key of the rule that decided, or NULL */
    const char *error; /* for a refusal, OpenShell's word: "policy_denied", "ssrf_denied" */
    char reason[256];
    bool breaks_rules;  /* and nothing else is wrong with it, so audit mode lets it pass */
    size_t body_wanted; /* denied only for now: ask again with the body, or this much of it */
};

struct connection {
    const char *const *binaries; /* the caller's executable first, then its scripts and ancestors */
    size_t binary_count;
    const char *host; /* the name asked for, as struct endpoint spells it, or an address as text */
    uint16_t port;
    const struct osh_address *address; /* NULL where it is not known, as in `explain` */
};

struct decision policy_decide_connection(const struct policy *policy,
                                         const struct connection *connection);

/* Decoded. Either part may hold a NUL. */
struct query_parameter {
    const char *name, *value;
    size_t name_length, value_length;
};

/* An HTTP request target in the form that rules see and the server receives. */
struct request_target {
    char *path;
    char *query; /* untouched, without the '?'; NULL if there is none */
    bool has_encoded_slash;
    struct query_parameter *parameters;
    size_t parameter_count;
};

/* Takes the origin form ("/a?b"). Whether %2F is allowed is left to the decision. */
int request_target_parse(const char *raw, size_t length, struct request_target *target,
                         struct error *error);
void request_target_clear(struct request_target *target);

/* Whether some binary may reach this name on some port. Other names are never looked up. */
bool policy_lists_name(const struct policy *policy, const char *name);

/* No rule counts for such a host. */
bool policy_quarantines_host(const struct policy *policy, const char *host);

/* host.openshell.internal and its aliases, which resolve to OSH_HOST_LOOPBACK. */
bool name_is_host_loopback(const char *name);

/* Walks the endpoints that match a host. Exact hosts are found by bisection. */
struct endpoint_search {
    const struct policy *policy;
    const char *host;
    size_t next;
};

const struct endpoint *endpoint_search_next(struct endpoint_search *search);

/* The parts of a connection's decision that do not depend on the caller. */
bool endpoint_matches_host(const struct endpoint *endpoint, const char *host);
bool endpoint_has_port(const struct endpoint *endpoint, uint16_t port);
bool endpoint_is_inspected(const struct policy *policy, const struct endpoint *endpoint,
                           const char *host);
/*
 * Why this address is out of bounds for a matching endpoint, or NULL if it may be dialled.
 * Without an address, it judges what the host and port alone can tell.
 */
const char *endpoint_refuses_address(const struct endpoint *endpoint, const char *host,
                                     const struct osh_address *address, uint16_t port);

bool middleware_covers(const struct middleware *middleware, const char *host);
