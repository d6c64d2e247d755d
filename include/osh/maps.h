/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* The maps through which oshd tells the kernel programs what each sandbox may do. */
#pragma once

#include "osh/caller.h"

/* Names the directory of pins. Raise it with any change to this file, caller.h or event.h. */
#define OSH_LAYOUT_VERSION 1

/*
 * Sandboxes. A cgroup has exactly one slot that it can be in, so a process outside every sandbox
 * leaves each hook after one comparison. oshd makes another cgroup if the slot is taken.
 */
#define OSH_SLOT_BITS 13
#define OSH_SLOTS (1U << OSH_SLOT_BITS)

static inline __u32 osh_slot_of(__u64 cgroup_id)
{
    return ((__u32)cgroup_id * 0x9e3779b1U) >> (32 - OSH_SLOT_BITS);
}

enum osh_backend {
    OSH_BACKEND_NONE, /* osh-init is still building the view, and nothing else runs */
    OSH_BACKEND_LANDLOCK,
    OSH_BACKEND_BPF_LSM,
};

enum osh_family {
    OSH_IPV4,
    OSH_IPV6,
    OSH_FAMILIES,
};

struct osh_sandbox {
    __u64 cgroup_id;
    __u64 generation; /* its id, then its offset in the arena: one store publishes a policy */
    __u64 lost_events;
    __u32 backend;
    __u32 bound_ports;
    __u16 proxy_port[OSH_FAMILIES]; /* 0 where the host lacks the family */
    __u16 resolver_port[OSH_FAMILIES];
    __u32 mode;
    __u32 has_pinned_binaries;
    __u32 reserved[4];
};

#define OSH_MODE_TRACE 1       /* report each allowed open */
#define OSH_MODE_QUARANTINED 2 /* deny everything, until oshd has frozen it and after */

#define OSH_GENERATION(id, offset) ((__u64)(id) << 32 | (offset))
#define OSH_GENERATION_ID(generation) ((__u32)((generation) >> 32))
#define OSH_GENERATION_OFFSET(generation) ((__u32)(generation))

/* Generations. Each is one immutable block of the arena; offsets count from the block's start. */
#define OSH_ARENA_BYTES (1U << 24)
#define OSH_ARENA_SLACK 2048 /* lets the verifier see that a masked offset can hold any record */

struct osh_arena {
    __u8 bytes[OSH_ARENA_BYTES + OSH_ARENA_SLACK];
    __u64 has_traced; /* some sandbox has had OSH_MODE_TRACE, so calls that succeed matter too */
};

/* Rules with the same binaries form a group, and a set of groups is a bit mask. */
#define OSH_GROUPS_MAX 1024
#define OSH_GROUP_WORDS (OSH_GROUPS_MAX / 64)

struct osh_groups {
    __u64 words[OSH_GROUP_WORDS];
};

#define OSH_STATE_DEAD 0
#define OSH_STATE_START 1

struct osh_automaton {
    __u32 class_of; /* __u8[256] */
    __u32 class_count;
    __u32 next;    /* __u16[state * class_count + class] */
    __u32 accepts; /* __u32[state]: the offset of a struct osh_groups, or 0 */
};

/*
 * The `osh` key's rules are patterns over a path's text. What their automaton accepts applies to
 * everything below, too. It is a struct osh_groups whose words mean this:
 */
enum osh_path_word {
    OSH_WORD_KINDS,
    /* The rest have a bit for each by_binary grant. */
    OSH_WORD_READ,
    OSH_WORD_WRITE,
    OSH_WORD_OVERRULED, /* what was granted above ends here */
    OSH_WORD_BINARY,    /* this path, and none below it, is one of the grant's binaries */
};

#define OSH_PATH_DENIED 0x1
#define OSH_PATH_QUARANTINED 0x2
#define OSH_PATH_EXEC_ALLOWED 0x4
#define OSH_PATH_EXEC_DENIED 0x8
#define OSH_PATH_GRANTED 0x10
#define OSH_BINARY_GRANTS_MAX 64

#define OSH_LISTEN_MAX 16

/* The groups of temporary rules come first, in the order they end, and each has one of these. */
#define OSH_EXPIRIES_MAX 64

struct osh_expiry {
    __u64 deadline; /* in nanoseconds of the boot clock, which runs on through a suspend */
    __s64 time;     /* as the policy gives it, by which a later generation knows it again */
};

struct osh_generation {
    __u32 size;
    __u32 edges; /* struct osh_edge[edge_mask + 1] */
    __u32 edge_mask;
    __u32 has_patterns; /* the OSH_PATH_* kinds that `paths` holds */
    struct osh_automaton binaries;
    struct osh_automaton paths;
    __u16 listen[OSH_LISTEN_MAX]; /* TCP ports that the host's loopback may reach */
    __u32 expiry_count;
    struct osh_expiry expiries[OSH_EXPIRIES_MAX];
};

static inline __u32 osh_lapsed_count(const struct osh_generation *header, __u64 now)
{
    __u32 count = 0;

    while (count < OSH_EXPIRIES_MAX && count < header->expiry_count &&
           header->expiries[count].deadline <= now)
        count++;
    return count;
}

/*
 * File rules: a trie of path components, stored as a hash table of its edges. Each mount is a way
 * in, so a walk never crosses one. So is each filesystem, for the hooks that are given no mount.
 */
#define OSH_RIGHT_READ 1
#define OSH_RIGHT_WRITE 2
#define OSH_RIGHT_CONNECT 4
/* Edges under a filesystem also carry the offset of the struct osh_mount that shows them. */
#define OSH_RIGHTS_MOUNT_SHIFT 8

struct osh_mount {
    __u16 root_size; /* of what is mounted, as a path in its filesystem; 0 for "/" */
    __u16 point_size;
    char point[];
};

#define OSH_MOUNT_POINT_MAX 500

#define OSH_NODE_MOUNT 0xffff      /* name[0] is a mount id */
#define OSH_NODE_FILESYSTEM 0xfffe /* name[0] is a superblock's device number */
#define OSH_NODES_MAX 0xfffd

#define OSH_EDGE_NAME_BYTES 24 /* a name that leaves no room for a NUL goes on in the next edge */
#define OSH_EDGE_PROBES 4
#define OSH_RULE_EDGES_MAX 32 /* from a way in to the deepest rule */

struct osh_edge {
    __u64 name[OSH_EDGE_NAME_BYTES / 8];
    __u16 from; /* 0 marks an empty entry */
    __u16 to;   /* 0 if no rule lies deeper */
    __u32 rights;
};

static inline __u32 osh_edge_hash(const struct osh_edge *edge)
{
    __u64 mixed = (edge->name[0] + edge->from) * 0x9e3779b97f4a7c15ULL;
    mixed = ((mixed >> 29) ^ mixed ^ edge->name[1]) * 0xbf58476d1ce4e5b9ULL;
    return (((mixed >> 29) ^ mixed ^ edge->name[2]) * 0x94d049bb133111ebULL) >> 40;
}

/* Network rules. oshd adds entries to a generation as the sandbox resolves names. */
#define OSH_DESTINATION_FIXED_BITS 64

struct osh_destination_key {
    __u32 prefix; /* OSH_DESTINATION_FIXED_BITS and the address's own */
    __u32 generation;
    __u32 port;
    struct osh_address address;
};

struct osh_destination {
    struct osh_groups allowed;
    struct osh_groups inspected; /* beats allowed */
    struct osh_groups any_name;  /* allowed by address, so whatever the TLS server name */
    struct osh_groups
        spelled_out; /* by no wildcard or range, so it may be the host's own address */
};

#define OSH_SERVER_NAME_BYTES 256

/* The other key to a struct osh_destination: the name in a direct connection's TLS hello. */
struct osh_server_name_key {
    __u32 generation;
    __u32 port;
    char name[OSH_SERVER_NAME_BYTES];
};

/* A listed binary that the sandbox could write must stay the file that it first was. */
struct osh_pinned_key {
    __u64 cgroup_id;
    char path[OSH_BINARY_PATH_MAX];
};

struct osh_pinned_binary {
    __u64 changed_ns; /* its ctime, which no process can set; 0 until it is first run */
    __u64 size;
};

#define OSH_PINNED_SCRIPT \
    1 /* as changed_ns: a script has no inode left when the kernel tells us of it */
#define OSH_CHANGED_SUFFIX " (changed)"

#define OSH_BOUND_PORTS_MAX 1024 /* for each sandbox */
