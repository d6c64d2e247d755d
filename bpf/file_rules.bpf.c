/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
#include "file_rules.h"

static __always_inline const struct osh_edge *edge_find(const struct osh_arena *memory, __u64 table,
                                                        __u32 mask, const struct osh_edge *key)
{
    __u32 at = osh_edge_hash(key) & mask;
    const struct osh_edge *edge = arena_at(memory, table, at * sizeof(*edge));

    /* The table has spare entries at its end, so probing never wraps. */
#pragma unroll
    for (int probe = 0; probe < OSH_EDGE_PROBES; probe++, edge++) {
        if (!edge->from)
            break;
        if (!((edge->from ^ key->from) | (edge->name[0] ^ key->name[0]) |
              (edge->name[1] ^ key->name[1]) | (edge->name[2] ^ key->name[2])))
            return edge;
    }
    return NULL;
}

struct descent {
    const struct osh_arena *memory;
    const struct trail *trail;
    __u64 table;
    __u32 mask;
    __u32 names_left;
    __u32 name_used;
    __u32 node;
    __u32 rights;
    __u32 parent_rights;
};

static long descend(__u32 step, struct descent *descent)
{
    if (!descent->node || !descent->names_left)
        return 1;

    __u64 name = descent->trail->names[MASKED(descent->names_left - 1, TRAIL_NAMES)];
    __u64 size = (__u8)(name - descent->name_used);
    bool ends_name = size < OSH_EDGE_NAME_BYTES;
    struct osh_edge key = {.from = descent->node};

    barrier_var(size);
    if (size > OSH_EDGE_NAME_BYTES)
        size = OSH_EDGE_NAME_BYTES;
    bpf_probe_read_kernel(key.name, size, trail_name_text(name) + descent->name_used);
    const struct osh_edge *edge = edge_find(descent->memory, descent->table, descent->mask, &key);
    if (!edge) {
        descent->node = 0;
        return 1;
    }
    descent->node = edge->to;
    descent->name_used += OSH_EDGE_NAME_BYTES;
    if (ends_name) {
        descent->name_used = 0;
        descent->names_left--;
        descent->parent_rights = descent->rights;
        descent->rights = edge->rights;
    }
    return !descent->node;
}

VERIFIED_ALONE int trail_match(__u64 generation, const struct trail *trail)
{
    const struct osh_arena *memory = arena_get();
    if (!memory || !trail)
        return MATCH_UNDECIDED;

    const struct osh_generation *header = arena_at(memory, generation, 0);
    struct osh_edge key = {.name = {trail->way_in_id}, .from = trail->way_in};
    __u64 table = generation + header->edges;
    const struct osh_edge *edge = edge_find(memory, table, header->edge_mask, &key);
    if (!edge)
        return 0;

    struct descent descent = {
        .memory = memory,
        .trail = trail,
        .table = table,
        .mask = header->edge_mask,
        .names_left = trail->depth,
        .node = edge->to,
        .rights = edge->rights,
    };
    if (descent.node)
        bpf_loop(OSH_RULE_EDGES_MAX, descend, &descent, 0);
    __u32 match = descent.rights;
    if ((descent.names_left ? descent.rights : descent.parent_rights) & OSH_RIGHT_WRITE)
        match |= MATCH_PARENT_WRITABLE;
    if (!descent.names_left && descent.node)
        match |= MATCH_HOLDS_RULES;
    if (header->has_patterns & (OSH_PATH_DENIED | OSH_PATH_QUARANTINED))
        match |= MATCH_MAY_BE_DENIED;
    return match;
}

struct climb {
    struct trail trail;
    struct dentry *dentry;
    struct dentry *root;
    bool reached_root;
};

static long climb_step(__u32 depth, struct climb *climb)
{
    struct dentry *dentry = climb->dentry;
    struct dentry *parent = BPF_CORE_READ(dentry, d_parent);

    if (dentry == climb->root || parent == dentry) {
        climb->reached_root = dentry == climb->root || !climb->root;
        climb->trail.depth = depth;
        return 1;
    }
    climb->trail.names[MASKED(depth, TRAIL_NAMES)] =
        trail_name(BPF_CORE_READ(dentry, d_name.name), BPF_CORE_READ(dentry, d_name.len));
    climb->dentry = parent;
    return 0;
}

VERIFIED_ALONE int file_match(__u64 generation, __u64 dentry, __u64 vfsmount)
{
    struct climb climb = {.dentry = (void *)dentry};

    if (vfsmount) {
        climb.root = BPF_CORE_READ((struct vfsmount *)vfsmount, mnt_root);
        trail_enter_by_mount(&climb.trail, vfsmount);
    } else {
        climb.trail.way_in = OSH_NODE_FILESYSTEM;
        climb.trail.way_in_id = BPF_CORE_READ((struct dentry *)dentry, d_sb, s_dev);
    }
    bpf_loop(TRAIL_DEPTH_MAX, climb_step, &climb, 0);
    return climb.reached_root ? trail_match(generation, &climb.trail) : MATCH_UNDECIDED;
}
