/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* The network decision: the groups that the caller belongs to, against those of its target. */
#pragma once

#include "automaton.h"
#include "socket.h"

struct {
    __uint(type, BPF_MAP_TYPE_LPM_TRIE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1 << 20);
    __type(key, struct osh_destination_key);
    __type(value, struct osh_destination);
} destinations SEC(".maps") __weak;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1 << 17);
    __type(key, struct osh_server_name_key);
    __type(value, struct osh_destination);
} server_names SEC(".maps") __weak;

static long scan_lineage_byte(__u32 at, struct scan *scan)
{
    __u8 byte = scan->text[MASKED(at, OSH_LINEAGE_BYTES)];

    if (byte == '\0') {
        scan_collect(scan);
        scan->state = OSH_STATE_START;
    } else if (scan->state == OSH_STATE_START && byte != '/') {
        scan->state = OSH_STATE_DEAD;
    } else if (scan->state != OSH_STATE_DEAD) {
        scan->state = scan_next(scan, byte);
    }
    return 0;
}

/* The route that this generation gives the connection. */
static __noinline int decide_route(__u64 generation, struct connection *connection)
{
    const struct osh_arena *memory = arena_get();
    if (!memory || !generation || connection->caller.lineage.overflowed)
        return ROUTE_REFUSED;

    struct osh_destination_key key = {
        .prefix = OSH_DESTINATION_FIXED_BITS + 128,
        .generation = OSH_GENERATION_ID(generation),
        .port = connection->caller.port,
        .address = connection->caller.address,
    };
    const struct osh_destination *destination = bpf_map_lookup_elem(&destinations, &key);
    if (!destination)
        return ROUTE_REFUSED;

    const struct osh_generation *header = arena_at(memory, generation, 0);
    struct osh_groups groups = {};
    struct scan scan = {
        .memory = memory,
        .text = connection->caller.lineage.paths,
        .matched = &groups,
        .generation = generation,
        .automaton = header->binaries,
        .state = OSH_STATE_START,
    };
    bpf_loop(connection->caller.lineage.used, scan_lineage_byte, &scan, 0);

    if (groups_overlap(&groups, &destination->inspected))
        return ROUTE_PROXY;
    if (!groups_overlap(&groups, &destination->allowed))
        return ROUTE_REFUSED;
    if (connection->awaits_name || !connection->server.name[0] ||
        groups_overlap(&groups, &destination->any_name))
        return ROUTE_DIRECT;

    connection->server.generation = key.generation;
    connection->server.port = key.port;
    const struct osh_destination *named = bpf_map_lookup_elem(&server_names, &connection->server);
    if (!named || groups_overlap(&groups, &named->inspected))
        return ROUTE_REFUSED;
    return groups_overlap(&groups, &named->allowed) ? ROUTE_DIRECT : ROUTE_REFUSED;
}
