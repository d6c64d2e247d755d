/* Patterns, each of which puts a path in one group, compiled to a struct osh_automaton. */
#pragma once

#include "compile/block.h"
#include "osh/maps.h"
#include "policy/policy.h"

struct patterns {
    char **texts;
    enum glob_dialect *dialects;
    uint16_t *groups;
    size_t count;
};

void patterns_add(struct patterns *patterns, const char *text, enum glob_dialect dialect,
                  size_t group);
void patterns_add_binaries(struct patterns *patterns, const struct strings *binaries, size_t group);
void patterns_clear(struct patterns *patterns);

int patterns_compile(const struct patterns *patterns, struct block *block,
                     struct osh_automaton *out, struct error *error);
