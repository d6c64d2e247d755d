/* Path patterns as one deterministic automaton, which the kernel runs a byte at a time. */
#pragma once

#include "policy/policy.h"

#define AUTOMATON_DEAD 0
#define AUTOMATON_START 1
#define AUTOMATON_STATES_MAX 32768

struct automaton {
    uint8_t class_of[256];
    size_t class_count;
    size_t state_count;
    uint16_t *next; /* next[state * class_count + class_of[byte]] */
    /* State S accepts the patterns accepted[first_accepted[S]] to accepted[first_accepted[S+1]-1].
     */
    uint32_t *first_accepted;
    uint32_t *accepted;
};

/* Without DIALECTS, all are binaries. Refuses what needs more than AUTOMATON_STATES_MAX. */
int automaton_build(const char *const *patterns, const enum glob_dialect *dialects, size_t count,
                    struct automaton *automaton, struct error *error);
void automaton_clear(struct automaton *automaton);
