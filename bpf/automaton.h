/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Runs an automaton over NUL-terminated paths, and collects the groups that accept any of them. */
#pragma once

#include "sandbox.h"

struct scan {
    const struct osh_arena *memory;
    const char *text;
    struct osh_groups *matched;
    __u64 generation;
    struct osh_automaton automaton;
    __u32 state;
};

static __always_inline __u32 scan_next(const struct scan *scan, __u8 byte)
{
    const __u8 *class = arena_at(scan->memory, scan->generation, scan->automaton.class_of + byte);
    __u32 entry = scan->state * scan->automaton.class_count + *class;

    return *(const __u16 *)arena_at(scan->memory, scan->generation,
                                    scan->automaton.next + entry * sizeof(__u16));
}

static __always_inline const struct osh_groups *scan_accepted(const struct scan *scan)
{
    __u32 offset = *(const __u32 *)arena_at(scan->memory, scan->generation,
                                            scan->automaton.accepts + scan->state * sizeof(__u32));
    return offset ? arena_at(scan->memory, scan->generation, offset) : NULL;
}

static __always_inline void scan_collect(const struct scan *scan)
{
    const struct osh_groups *accepted = scan_accepted(scan);
    if (!accepted)
        return;
#pragma unroll
    for (int i = 0; i < OSH_GROUP_WORDS; i++)
        scan->matched->words[i] |= accepted->words[i];
}

static __always_inline bool groups_overlap(const struct osh_groups *a, const struct osh_groups *b)
{
    __u64 common = 0;

#pragma unroll
    for (int i = 0; i < OSH_GROUP_WORDS; i++) {
        common |= a->words[i] & b->words[i];
        barrier_var(common);
    }
    return common;
}
