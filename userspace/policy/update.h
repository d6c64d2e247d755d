/* Edits to a policy's document, as `osh policy update` words them. */
#pragma once

#include "policy/policy.h"

/* Removals apply first, then new endpoints, then allow and deny rules. */
struct update {
    struct strings remove_rules;     /* keys */
    struct strings remove_endpoints; /* host:port */
    struct strings add_endpoints;    /* host:port[:access[:protocol[:enforcement[:options]]]] */
    struct strings add_allows;       /* host:port:METHOD:path */
    struct strings add_denies;
    /* These two say who gets a new endpoint, and narrow down which rule the other edits mean. */
    struct strings binaries;
    const char *rule_name;
    int64_t expires; /* what is added ends then, unless this is 0 */
};

/* DOCUMENT must be valid, and is so afterwards. On failure it is left half edited. */
int policy_update(json_t *document, const struct update *update, struct error *error);

/* The map or the list under KEY, which is made if it was left out. */
json_t *document_section(json_t *object, const char *key);
json_t *document_list(json_t *object, const char *key);
