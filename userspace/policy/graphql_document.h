/* Finds what an executable GraphQL document would run. Private to policy/. */
#pragma once

#include "base/bytes.h"
#include "policy/policy.h"

#define GRAPHQL_NESTING_MAX 128
#define GRAPHQL_TOKENS_MAX 20000

/* The names point into the document. */
struct graphql_operation {
    enum operation_type type;
    struct bytes name;    /* empty if it has none */
    struct bytes *fields; /* at the root, by their real names, with fragments expanded */
    size_t field_count;
    bool has_siblings; /* the document holds other operations too */
};

/* An empty NAME picks the only operation. Returns what is wrong with the document, or NULL. */
const char *graphql_parse(struct bytes document, struct bytes name,
                          struct graphql_operation *operation);
void graphql_operation_clear(struct graphql_operation *operation);

/* As a document spells it. */
const char *graphql_type_name(enum operation_type type);

/* As memcmp: unlike the names of HTTP, those of GraphQL are sensitive to case. */
int graphql_compare_names(struct bytes one, struct bytes other);
