/* Resolves a path a component at a time, noting where a sandbox could have steered it. */
#pragma once

#include "policy/policy.h"

struct walk {
    char *real;     /* past a failure, the rest is appended as written */
    int failure;    /* an errno, or 0 */
    char *planted;  /* the first symlink on the way that lies in a writable directory, or NULL */
    char *obstacle; /* the file that stood where a directory was needed, or NULL */
};

/* WRITABLE holds real paths. The walk does not look inside what STOPS_AT accepts. */
struct walk walk_path(const char *path, const struct strings *writable,
                      bool (*stops_at)(const char *));
void walk_clear(struct walk *walk);

/* Whether PATH lies strictly below one of the DIRECTORIES. */
bool lies_in_any(const char *path, const struct strings *directories);
