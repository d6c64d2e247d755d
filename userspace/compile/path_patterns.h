#pragma once

#include "compile/block.h"
#include "compile/layout.h"
#include "osh/maps.h"

/* Appends the automaton for the `osh` key's file, exec and quarantine rules, if there are any. */
int path_patterns_compile(const struct policy *policy, const struct places *places,
                          const struct file_layout *layout, struct block *block,
                          struct osh_generation *header, struct error *error);
