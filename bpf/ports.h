/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Private loopback: the port that a sandbox binds stands for a real one that the kernel picked. */
#pragma once

#include "socket.h"

struct port_key {
    __u64 cgroup_id;
    __u16 protocol;
    __u16 port;
    __u32 is_real; /* each pair is stored in both directions */
};

struct port_pair {
    __u32 other;
    __s32 holders; /* negative once the pair is being removed */
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1 << 17);
    __type(key, struct port_key);
    __type(value, struct port_pair);
} ports SEC(".maps") __weak;

/* The other port of the pair, or 0. */
static __always_inline __u16 port_paired(__u64 cgroup_id, __u16 protocol, __u16 port, bool is_real)
{
    struct port_key key = {cgroup_id, protocol, port, is_real};
    const struct port_pair *pair = bpf_map_lookup_elem(&ports, &key);

    return pair ? pair->other : 0;
}

/* Whether `listen` opens this TCP port to the host's loopback. It is then its own real port. */
int is_published(__u64 generation, __u16 port);
