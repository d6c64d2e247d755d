/* YAML text as a JSON tree that remembers where each of its parts was written. */
#pragma once

#include "policy/policy.h"

#define TREE_BYTES_MAX (4U << 20) /* of the text, and again with its aliases written out */
#define TREE_VALUES_MAX 500000
#define TREE_DEPTH_MAX 32

struct tree {
    const char *name;
    json_t *root;     /* JSON null for a text without a document */
    bool has_aliases; /* so one node may stand in several places */
    struct tree_spot *spots;
    size_t spot_count;
};

/* NAME stands for the text in messages, and must outlive the tree. */
int tree_parse(const char *name, const char *text, size_t size, struct tree *tree,
               struct error *error);
void tree_clear(struct tree *tree);

/* "name:line:column", allocated. It takes a tree, and serves as policy_source.locate. */
char *tree_locate(const void *tree, const struct document_spot *spot);
