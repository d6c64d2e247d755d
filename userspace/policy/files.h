/* The file decision: the rule with the most specific path wins. */
#pragma once

#include "policy/policy.h"

enum file_access {
    FILE_NONE,
    FILE_READ, /* read, list and execute */
    FILE_WRITE,
};

enum file_origin {
    ORIGIN_POLICY,   /* listed in filesystem_policy */
    ORIGIN_WORKDIR,  /* include_workdir */
    ORIGIN_BUILT_IN, /* added by osh; skipped where the host lacks it */
};

struct file_rule {
    char *path; /* a normalized host path */
    enum file_access access;
    enum file_origin origin;
    bool is_private; /* the sandbox has its own directory here, and sees nothing of the host's */
    bool is_socket;  /* listed in osh.sockets */
};

struct file_rules {
    struct file_rule *items; /* sorted by path, each path once */
    size_t count;
};

/* What a policy's container words mean on this host. */
struct places {
    const char *workdir;      /* /sandbox */
    const char *home;         /* ~ */
    bool has_network;         /* there was a network rule at start, which brings the system paths */
    struct strings tools;     /* install trees, readable where no rule covers them */
    const char *git_worktree; /* the work directory's own part of a repository elsewhere, or NULL */
};

/* Rewrites a leading /sandbox or ~ in a path. */
char *places_expand(const struct places *places, const char *path);

/* The same for a pattern, so that nothing in a place's own name acts as a wildcard. */
char *places_expand_pattern(const struct places *places, const char *pattern);

/* The policy's paths on this host, with the built-in ones. */
int policy_file_rules(const struct policy *policy, const struct places *places,
                      struct file_rules *rules, struct error *error);
void file_rules_clear(struct file_rules *rules);

/* The rule that governs a normalized path with no symlink in it, or NULL, which denies. */
const struct file_rule *file_rules_find(const struct file_rules *rules, const char *path);

/* Sorts rules whose paths were changed. For each path it keeps one: listed first, then stricter. */
void file_rules_sort(struct file_rules *rules);

/* The first of the `osh` key's path globs that matches PATH or a directory above it, or NULL. */
const struct glob *path_globs_find(const struct globs *globs, const struct places *places,
                                   const char *path);
