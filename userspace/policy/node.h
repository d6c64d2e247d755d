/* A place in the document being read, and the messages that point to it. Private to policy/. */
#pragma once

#include "policy/policy.h"

struct node {
    const struct node *parent; /* NULL for the document */
    const json_t *value;       /* NULL for a key that is absent */
    const char *key;           /* NULL for an item of a list */
    size_t index;
    bool denies; /* it is part of a deny rule, whose globs are read more widely */
};

struct reader {
    struct pool *pool;
    const struct policy_source *source; /* NULL for plain JSON */
    struct error *error;
};

/* Returns from the caller if the call failed. */
#define TRY(call)             \
    do {                      \
        int failure = (call); \
        if (failure < 0)      \
            return failure;   \
    } while (0)

struct node node_member(const struct node *parent, const char *key);
struct node node_item(const struct node *parent, size_t index);

/* Null, and an empty string, list or map, count as left out. */
bool node_is_given(const struct node *node);
bool node_has(const struct node *node, const char *key);

/* "file:line:column", or without a file a path such as "a.b[0]". Allocated. */
char *node_locate(const struct reader *reader, const struct node *node);

/* These point to NODE's member KEY, or to NODE itself where KEY is NULL or absent. */
int node_refuse(const struct reader *reader, const struct node *node, const char *key,
                const char *format, ...) __attribute__((format(printf, 4, 5)));
void node_warn(const struct reader *reader, const struct node *node, const char *key,
               const char *format, ...) __attribute__((format(printf, 4, 5)));

/* Points to the key under which NODE stands. Like node_refuse, it returns -EINVAL. */
int node_refuse_key(const struct reader *reader, const struct node *node, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
