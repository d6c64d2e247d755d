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

#define MEMOS 1024

/* A process's lineage only grows, so its size stands for its content. */
struct memo_key {
    __u64 generation;
    __u64 started;
    __u64 pid_and_size;
};

/* The groups that a caller was last found to be in. */
struct memo {
    __u64 version; /* odd while it is being written */
    struct memo_key key;
    struct osh_groups groups;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, MEMOS);
    __type(key, __u32);
    __type(value, struct memo);
} memos SEC(".maps") __weak;

static __always_inline bool memo_read(struct memo *memo, const struct memo_key *key,
                                      struct osh_groups *groups)
{
    __u64 version = *(volatile __u64 *)&memo->version;

    barrier();
    if (version % 2 || memo->key.generation != key->generation ||
        memo->key.started != key->started || memo->key.pid_and_size != key->pid_and_size)
        return false;
    *groups = memo->groups;
    return __sync_val_compare_and_swap(&memo->version, version, version) == version;
}

static __always_inline void memo_write(struct memo *memo, const struct memo_key *key,
                                       const struct osh_groups *groups)
{
    __u64 version = *(volatile __u64 *)&memo->version & ~1ULL;

    if (__sync_val_compare_and_swap(&memo->version, version, version + 1) != version)
        return;
    memo->key = *key;
    memo->groups = *groups;
    __sync_fetch_and_add(&memo->version, 1);
}

struct lineage_scan {
    struct scan scan;
    __u32 at, size;
};

static __always_inline bool has_nul(__u64 word)
{
    return (word - 0x0101010101010101ULL) & ~word & 0x8080808080808080ULL;
}

static long scan_lineage_step(__u32 step, struct lineage_scan *lineage)
{
    struct scan *scan = &lineage->scan;
    const char *next = &scan->text[MASKED(lineage->at, OSH_LINEAGE_BYTES)];
    __u8 byte = *next;

    /* Most ancestors are listed nowhere, which shows early in their paths. */
    if (scan->state == OSH_STATE_DEAD && !has_nul(*(const __u64 *)next)) {
        lineage->at += sizeof(__u64) - 1;
    } else if (byte == '\0') {
        scan_collect(scan);
        scan->state = OSH_STATE_START;
    } else if (scan->state == OSH_STATE_START && byte != '/') {
        scan->state = OSH_STATE_DEAD;
    } else if (scan->state != OSH_STATE_DEAD) {
        scan->state = scan_next(scan, byte);
    }
    return ++lineage->at >= lineage->size;
}

static __always_inline void find_groups(__u64 generation, const struct connection *connection,
                                        struct osh_groups *groups)
{
    const struct osh_lineage *caller = &connection->caller.lineage;
    struct memo_key key = {generation, connection->caller_started,
                           (__u64)caller->pid << 32 | caller->used};
    struct memo *memo = bpf_map_lookup_elem(&memos, &(__u32){caller->pid % MEMOS});
    if (memo && memo_read(memo, &key, groups))
        return;

    const struct osh_arena *memory = arena_get();
    *groups = (struct osh_groups){};
    if (!memory || !memo)
        return;
    const struct osh_generation *header = arena_at(memory, generation, 0);
    struct lineage_scan lineage = {
        .scan.memory = memory,
        .scan.text = caller->paths,
        .scan.matched = groups,
        .scan.generation = generation,
        .scan.automaton = header->binaries,
        .scan.state = OSH_STATE_START,
        .size = caller->used,
    };
    bpf_loop(lineage.size, scan_lineage_step, &lineage, 0);
    memo_write(memo, &key, groups);
}

/*
 * A stamp is a generation at one moment. If it has temporary rules, the bits that no offset uses
 * hold one more than the number that have ended. So one word says how long a verdict is good for,
 * and a socket whose stamp is the bare generation need never read the clock.
 */
#define STAMP_PHASE(stamp) (OSH_GENERATION_OFFSET(stamp) / OSH_ARENA_BYTES)

VERIFIED_ALONE int phase_now(__u64 generation)
{
    const struct osh_arena *memory = arena_get();
    if (!memory || !generation)
        return 0;

    const struct osh_generation *header = arena_at(memory, generation, 0);
    return header->expiry_count ? 1 + osh_lapsed_count(header, bpf_ktime_get_boot_ns()) : 0;
}

static __always_inline __u64 stamp_now(__u64 generation)
{
    return generation + (__u64)(__u8)phase_now(generation) * OSH_ARENA_BYTES;
}

/* As a mask of the first word of a struct osh_groups. */
static __always_inline __u64 lapsed_groups(__u64 stamp)
{
    return STAMP_PHASE(stamp) > 1 ? ~0ULL >> (OSH_EXPIRIES_MAX + 1 - STAMP_PHASE(stamp)) : 0;
}

static __always_inline bool has_server_name(const struct connection *connection)
{
    return !connection->awaits_name && connection->server_name[0];
}

/* These two have large frames, so they must never be on the stack together. */
static __noinline const struct osh_destination *
find_server_name(__u64 generation, const struct connection *connection)
{
    /* Not kept on the socket, where two processors could judge under two generations at once. */
    struct osh_server_name_key key;

    key.generation = OSH_GENERATION_ID(generation);
    key.port = connection->caller.port;
    bpf_probe_read_kernel(key.name, sizeof(key.name), connection->server_name);
    return bpf_map_lookup_elem(&server_names, &key);
}

/* NAMED is the entry of the connection's server name, if it has both. */
static __noinline int route_caller(__u64 stamp, const struct connection *connection,
                                   const struct osh_destination *destination,
                                   const struct osh_destination *named)
{
    struct osh_groups groups;

    find_groups(stamp, connection, &groups);
    __u64 lapsed = groups.words[0] & lapsed_groups(stamp);
    groups.words[0] ^= lapsed;
    if (!groups_overlap(&groups, &destination->allowed) ||
        (connection->is_to_this_host && !groups_overlap(&groups, &destination->spelled_out)))
        return ROUTE_REFUSED;
    /* A direct name stays so when an inspected one later turns up on its address. */
    if (named && groups_overlap(&groups, &named->allowed) &&
        !groups_overlap(&groups, &named->inspected))
        return ROUTE_DIRECT;
    if (groups_overlap(&groups, &destination->inspected))
        return lapsed & destination->allowed.words[0] ? ROUTE_HELD : ROUTE_PROXY;
    return !has_server_name(connection) || groups_overlap(&groups, &destination->any_name)
               ? ROUTE_DIRECT
               : ROUTE_REFUSED;
}

/* The route that the policy of this stamp gives the connection. */
VERIFIED_ALONE int decide_route(__u64 stamp, const struct connection *connection)
{
    if (!connection || !stamp || connection->caller.lineage.overflowed)
        return ROUTE_REFUSED;

    struct osh_destination_key key = {
        .prefix = OSH_DESTINATION_FIXED_BITS + 128,
        .generation = OSH_GENERATION_ID(stamp),
        .port = connection->caller.port,
        .address = connection->caller.address,
    };
    const struct osh_destination *destination = bpf_map_lookup_elem(&destinations, &key);
    if (!destination)
        return ROUTE_REFUSED;
    return route_caller(stamp, connection, destination,
                        has_server_name(connection) ? find_server_name(stamp, connection) : NULL);
}
