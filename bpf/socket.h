/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* What osh keeps on each of a sandbox's sockets. */
#pragma once

#include <linux/in.h>

#include "sandbox.h"

/* What a cgroup program returns. */
#define BLOCK 0
#define PASS 1

#define DNS_PORT 53

enum route {
    ROUTE_LOCAL, /* may talk to its own sandbox's sockets, and nothing else */
    ROUTE_PROXY, /* the same, having been sent to the proxy or resolver in place of its target */
    ROUTE_DIRECT,
    ROUTE_REFUSED,
    ROUTE_HELD, /* to the proxy, but only once that has dropped a rule that has expired */
};

struct socket_state {
    __u64 cgroup_id;
    __u64 generation;          /* the stamp under which its route was allowed */
    __u64 binder;              /* cookie of the socket that holds the port; accepted ones differ */
    struct osh_address target; /* as the program gave it */
    __u16 target_port;
    __u16 bound_port; /* as the program sees it */
    __u16 real_port;
    __u8 route;
    bool awaits_hello;
    bool sought_caller;
};

struct {
    __uint(type, BPF_MAP_TYPE_SK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC | BPF_F_CLONE);
    __type(key, int);
    __type(value, struct socket_state);
} sockets SEC(".maps") __weak;

struct hello_parser {
    __u64 field;
    __u32 next_sequence;
    __u32 message_left;
    __u32 record_left;
    __u32 record_header;
    __u32 skip;
    __u32 name_size;
    __u32 name_used;
    __u32 offset; /* in the packet at hand */
    __u8 record_header_size;
    __u8 field_size;
    __u8 phase;
    bool has_sequence;
    bool in_tls;
    bool may_be_other; /* it began like TLS, but with a version that few servers take */
};

struct handoff_key {
    __u64 cgroup_id;
    struct osh_address address; /* the client's end */
    __u64 port;
};

/* The bulky part, for sockets that connect: it lets a new policy judge them again. */
struct connection {
    struct osh_caller caller;
    __u64 caller_started; /* tells it from an earlier process with the same pid */
    struct hello_parser hello;
    char server_name[OSH_SERVER_NAME_BYTES]; /* empty until a hello gives one */
    struct handoff_key handoff;
    bool awaits_name;
    bool is_to_this_host; /* by one of its own addresses, which only the SYN's route shows */
};

struct {
    __uint(type, BPF_MAP_TYPE_SK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct connection);
} connections SEC(".maps") __weak;

/* Callers on their way to the proxy, from the SYN until it asks or the client closes. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 16384);
    __type(key, struct handoff_key);
    __type(value, struct osh_caller);
} handoffs SEC(".maps") __weak;

/* A copy on the proxy's end, for a client that sends and closes before the proxy has asked. */
struct {
    __uint(type, BPF_MAP_TYPE_SK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct osh_caller);
} callers SEC(".maps") __weak;

/* Feeds a segment's new bytes to the parser, which fills in connection->server_name. */
enum hello_result {
    HELLO_NEEDS_MORE,
    HELLO_DONE,
    HELLO_MALFORMED
};
int hello_feed(struct __sk_buff *packet, struct connection *connection, __u32 offset);

static __always_inline struct osh_address ipv4_address(__be32 address)
{
    return (struct osh_address){{0, 0, bpf_htonl(0xffff), address}};
}

static __always_inline bool is_ipv4(const struct osh_address *address)
{
    return !(address->words[0] | address->words[1]) && address->words[2] == bpf_htonl(0xffff);
}

static __always_inline bool same_address(const struct osh_address *a, const struct osh_address *b)
{
    return !((a->words[0] ^ b->words[0]) | (a->words[1] ^ b->words[1]) |
             (a->words[2] ^ b->words[2]) | (a->words[3] ^ b->words[3]));
}

static __always_inline bool is_loopback(const struct osh_address *address)
{
    if (is_ipv4(address))
        return bpf_ntohl(address->words[3]) >> 24 == 127;
    return !(address->words[0] | address->words[1] | address->words[2]) &&
           address->words[3] == bpf_htonl(1);
}

static __always_inline bool is_unspecified(const struct osh_address *address)
{
    return !address->words[3] &&
           (is_ipv4(address) || !(address->words[0] | address->words[1] | address->words[2]));
}

static __always_inline struct osh_address loopback_address(bool ipv4)
{
    return ipv4 ? ipv4_address(bpf_htonl(INADDR_LOOPBACK))
                : (struct osh_address){{0, 0, 0, bpf_htonl(1)}};
}

/* Each word is read through a volatile, as the verifier wants contexts read at fixed offsets. */
#define WORDS_OF(field)                                                                    \
    ((struct osh_address){{*(volatile __u32 *)&(field)[0], *(volatile __u32 *)&(field)[1], \
                           *(volatile __u32 *)&(field)[2], *(volatile __u32 *)&(field)[3]}})

static __always_inline struct osh_address socket_peer(const struct bpf_sock *socket)
{
    return socket->family == AF_INET ? ipv4_address(socket->dst_ip4) : WORDS_OF(socket->dst_ip6);
}

static __always_inline struct osh_address socket_source(const struct bpf_sock *socket)
{
    return socket->family == AF_INET ? ipv4_address(socket->src_ip4) : WORDS_OF(socket->src_ip6);
}

struct end {
    struct osh_address address;
    __u16 port; /* in host order */
};

static __always_inline struct end end_given(const struct bpf_sock_addr *call, bool ipv6_hook)
{
    return (struct end){ipv6_hook ? WORDS_OF(call->user_ip6) : ipv4_address(call->user_ip4),
                        bpf_ntohs(call->user_port)};
}

static __always_inline void end_give(struct bpf_sock_addr *call, bool ipv6_hook,
                                     const struct end *end)
{
    if (ipv6_hook) {
#pragma unroll
        for (int i = 0; i < 4; i++)
            *(volatile __u32 *)&call->user_ip6[i] = end->address.words[i];
    } else {
        call->user_ip4 = end->address.words[3];
    }
    call->user_port = bpf_htons(end->port);
}

enum owner {
    OWNER_NOBODY,
    OWNER_SANDBOX,
    OWNER_OTHER
};

/* The socket that would receive a packet sent FROM one end TO the other. Release it. */
static __always_inline struct bpf_sock *socket_find(void *context, bool tcp, const struct end *from,
                                                    const struct end *to)
{
    struct bpf_sock_tuple tuple = {};

    if (is_ipv4(&to->address)) {
        tuple.ipv4.saddr = from->address.words[3];
        tuple.ipv4.daddr = to->address.words[3];
        tuple.ipv4.sport = bpf_htons(from->port);
        tuple.ipv4.dport = bpf_htons(to->port);
    } else {
        __builtin_memcpy(tuple.ipv6.saddr, &from->address, sizeof(from->address));
        __builtin_memcpy(tuple.ipv6.daddr, &to->address, sizeof(to->address));
        tuple.ipv6.sport = bpf_htons(from->port);
        tuple.ipv6.dport = bpf_htons(to->port);
    }
    __u32 size = is_ipv4(&to->address) ? sizeof(tuple.ipv4) : sizeof(tuple.ipv6);
    return tcp ? bpf_sk_lookup_tcp(context, &tuple, size, BPF_F_CURRENT_NETNS, 0)
               : bpf_sk_lookup_udp(context, &tuple, size, BPF_F_CURRENT_NETNS, 0);
}

static __always_inline enum owner receiver_of(void *context, __u64 cgroup_id, bool tcp,
                                              const struct end *from, const struct end *to)
{
    struct bpf_sock *socket = socket_find(context, tcp, from, to);
    if (!socket)
        return OWNER_NOBODY;

    const struct socket_state *state = bpf_sk_storage_get(&sockets, socket, NULL, 0);
    enum owner owner = state && state->cgroup_id == cgroup_id ? OWNER_SANDBOX : OWNER_OTHER;
    bpf_sk_release(socket);
    return owner;
}

/* Defines a socket address program for each family over one function. */
#define ADDRESS_HOOKS(hook, function)             \
    SEC("cgroup/" #hook "4")                      \
    int on_##hook##4(struct bpf_sock_addr * call) \
    {                                             \
        return function(call, false);             \
    }                                             \
    SEC("cgroup/" #hook "6")                      \
    int on_##hook##6(struct bpf_sock_addr * call) \
    {                                             \
        return function(call, true);              \
    }
