/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* The file decision: walk up to the mount's root, then follow those names down the rule trie. */
#pragma once

#include "sandbox.h"

/* Only the names nearest the root can meet a rule, so a ring of them serves any depth. */
#define TRAIL_NAMES OSH_RULE_EDGES_MAX
#define TRAIL_DEPTH_MAX 4096

struct trail {
    __u64 names[TRAIL_NAMES];
    __u32 depth;
    __u32 way_in; /* OSH_NODE_MOUNT or OSH_NODE_FILESYSTEM */
    __u64 way_in_id;
};

/* A kernel address's top byte is all ones, which makes room for the length. */
static __always_inline __u64 trail_name(const unsigned char *name, __u32 length)
{
    return (__u64)name << 8 | (__u8)length;
}

static __always_inline const char *trail_name_text(__u64 name)
{
    return (const char *)(name >> 8 | 0xffULL << 56);
}

/* A match holds the path's own OSH_RIGHT_* bits, the mount above those, and these. */
#define MATCH_PARENT_WRITABLE 0x08
#define MATCH_HOLDS_RULES 0x10
#define MATCH_UNDECIDED 0x20
#define MATCH_MAY_BE_DENIED 0x40 /* by a pattern, which takes the path's text */

int trail_match(__u64 generation, const struct trail *trail);

/* With no VFSMOUNT, goes by the filesystem. */
int file_match(__u64 generation, __u64 dentry, __u64 vfsmount);

static __always_inline void trail_enter_by_mount(struct trail *trail, __u64 vfsmount)
{
    trail->way_in = OSH_NODE_MOUNT;
    trail->way_in_id = (__u32)BPF_CORE_READ(real_mount((void *)vfsmount), mnt_id);
}
