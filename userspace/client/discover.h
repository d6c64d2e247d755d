/* Finds what the caller's tools need beyond the policy, so that they work as they do outside. */
#pragma once

#include "ipc/definition.h"

/* The repository of a linked worktree, and the name and address that commits are made under. */
void discover_git(struct definition *definition);

/* The install trees of COMMAND, which may be NULL, and of the toolchains in the home that PATH
 * names. */
void discover_tools(struct definition *definition, const char *command,
                    const struct file_rules *rules);
