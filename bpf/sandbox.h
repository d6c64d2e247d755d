/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* What every program shares: which sandbox it is in, that sandbox's policy, and who is asking. */
#pragma once

#include "kernel_types.h"
#include "osh/caller.h"
#include "osh/event.h"
#include "osh/maps.h"

/* Keeps callers cheap to load. Weak, so the compiler assumes no more of it than the verifier. */
#define VERIFIED_ALONE __attribute__((noinline, weak))

/* Bounds an index in a way that the compiler cannot prove needless and so hide from the verifier.
 */
#define MASKED(value, size)   \
    ({                        \
        __u64 bits = (value); \
        barrier_var(bits);    \
        bits &((size) - 1);   \
    })

/* Functions that are verified alone take numbers. Arithmetic makes one of a typed pointer. */
static __always_inline __u64 as_number(const void *pointer)
{
    __u64 number = (__u64)pointer;

    asm("%0 = -%0; %0 = -%0" : "+r"(number));
    return number;
}

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, OSH_SLOTS);
    __type(key, __u32);
    __type(value, struct osh_sandbox);
} sandboxes SEC(".maps") __weak;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct osh_arena));
} arena SEC(".maps") __weak;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 65536);
    __type(key, __u32);
    __type(value, struct osh_lineage);
} processes SEC(".maps") __weak;

static __always_inline struct osh_sandbox *sandbox_of(__u64 cgroup_id)
{
    __u32 slot = osh_slot_of(cgroup_id);
    struct osh_sandbox *sandbox = bpf_map_lookup_elem(&sandboxes, &slot);

    return sandbox && sandbox->cgroup_id == cgroup_id ? sandbox : NULL;
}

static __always_inline struct osh_sandbox *current_sandbox(void)
{
    return sandbox_of(bpf_get_current_cgroup_id());
}

static __always_inline __u32 current_pid(void)
{
    return bpf_get_current_pid_tgid() >> 32;
}

static __always_inline struct osh_lineage *lineage_of(__u32 pid)
{
    return bpf_map_lookup_elem(&processes, &pid);
}

static __always_inline struct osh_lineage *current_lineage(void)
{
    return lineage_of(current_pid());
}

/* Read once for each decision, so that a decision never mixes two policies. */
static __always_inline __u64 generation_of(const struct osh_sandbox *sandbox)
{
    return *(const volatile __u64 *)&sandbox->generation;
}

static __always_inline const struct osh_arena *arena_get(void)
{
    __u32 only = 0;
    return bpf_map_lookup_elem(&arena, &only);
}

static __always_inline const void *arena_at(const struct osh_arena *memory, __u64 generation,
                                            __u32 offset)
{
    return &memory->bytes[MASKED(OSH_GENERATION_OFFSET(generation) + offset, OSH_ARENA_BYTES)];
}
