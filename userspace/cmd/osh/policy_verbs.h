/* The verbs of `osh policy`. Each takes its own name as argv[0] and returns the exit status. */
#pragma once

#include "policy/files.h"
#include "yaml/policy_file.h"

enum {
    POLICY_EXIT_OK,
    POLICY_EXIT_DENIED,
    POLICY_EXIT_ERROR,
};

int policy_lint(int argc, char **argv);
int policy_explain(int argc, char **argv);
int policy_set(int argc, char **argv);
int policy_update_verb(int argc, char **argv);
int policy_get(int argc, char **argv);
int policy_list(int argc, char **argv);
int policy_rollback(int argc, char **argv);

/* Prints a verb's help to stdout, or its usage to stderr, and returns the exit status. */
int policy_help(const char *verb);
int policy_misused(const char *verb);

/* Reads a policy and prints its warnings, or says why it cannot. */
bool policy_read_aloud(const char *name, struct policy_file *file);

/* A question put to `explain`. The policy is bound to this host, and the paths have no links. */
struct question {
    const struct policy *policy;
    const struct places *places;
    const struct file_rules *rules;
    const char *const *binaries; /* the caller, then its ancestors */
    size_t binary_count;
};

int explain_url(const struct question *question, const char *method, const char *url);
int explain_path(const struct question *question, const char *path, enum file_access access);

/* Prints "allow" or "deny" and the line that says why, and returns the exit status. */
int explain_answer(bool is_allowed, const char *format, ...) __attribute__((format(printf, 2, 3)));
