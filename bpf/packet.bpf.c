/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* The backstop: no packet passes unless its socket's verdict, under today's policy, covers it. */
#include <linux/if_ether.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/tcp.h>

#include "ports.h"
#include "report.h"
#include "route.h"

struct headers {
    struct end from, to;
    __u32 payload; /* offset */
    __u32 sequence;
    bool tcp, syn, ack, reset;
};

VERIFIED_ALONE int headers_read(struct __sk_buff *packet, struct headers *headers)
{
    struct tcphdr transport = {}; /* a UDP header starts with the same two ports */
    __u32 offset, protocol;

    if (!headers)
        return false;
    if (packet->protocol == bpf_htons(ETH_P_IP)) {
        struct iphdr ip;
        if (bpf_skb_load_bytes(packet, 0, &ip, sizeof(ip)))
            return false;
        headers->from.address = ipv4_address(ip.saddr);
        headers->to.address = ipv4_address(ip.daddr);
        offset = ip.ihl * 4;
        protocol = ip.protocol;
    } else {
        struct ipv6hdr ip;
        if (bpf_skb_load_bytes(packet, 0, &ip, sizeof(ip)))
            return false;
        __builtin_memcpy(&headers->from.address, &ip.saddr, sizeof(ip.saddr));
        __builtin_memcpy(&headers->to.address, &ip.daddr, sizeof(ip.daddr));
        offset = sizeof(ip);
        protocol = ip.nexthdr;
    }
    headers->tcp = protocol == IPPROTO_TCP;
    if ((!headers->tcp && protocol != IPPROTO_UDP) ||
        bpf_skb_load_bytes(packet, offset, &transport,
                           headers->tcp ? sizeof(transport) : offsetof(struct tcphdr, seq)))
        return false;
    headers->from.port = bpf_ntohs(transport.source);
    headers->to.port = bpf_ntohs(transport.dest);
    headers->payload = offset + transport.doff * 4;
    headers->sequence = bpf_ntohl(transport.seq);
    headers->syn = transport.syn;
    headers->ack = transport.ack;
    headers->reset = transport.rst;
    return true;
}

static __always_inline struct bpf_sock *socket_of(struct __sk_buff *packet)
{
    struct bpf_sock *socket = packet->sk;
    return socket ? bpf_sk_fullsock(socket) : NULL;
}

/* Reports, and marks a stream for oshd to end: a dropped packet alone would hang the client. */
VERIFIED_ALONE int refuse_socket(struct __sk_buff *packet, struct socket_state *state,
                                 __u32 outcome)
{
    struct osh_sandbox *sandbox = state ? sandbox_of(state->cgroup_id) : NULL;
    struct bpf_sock *socket = socket_of(packet);
    if (!sandbox || !socket)
        return 0;

    const struct connection *connection = bpf_sk_storage_get(&connections, socket, NULL, 0);
    struct osh_event event = {
        .operation = OSH_OP_SEND,
        .outcome = outcome,
        .address = state->target,
        .port = state->target_port,
    };
    if (socket->protocol == IPPROTO_TCP) {
        state->route = ROUTE_REFUSED;
        event.operation = OSH_OP_CONNECT;
        event.cookie = bpf_get_socket_cookie(packet);
        event.is_ipv6_socket = socket->family == AF_INET6;
        event.local_address = socket_source(socket);
        event.local_port = socket->src_port;
    }
    if (!connection)
        return 0;
    event.text_size = connection->hello.name_used;
    report(sandbox, &event, &connection->caller.lineage, connection->server.name,
           OSH_SERVER_NAME_BYTES);
    return 0;
}

static __always_inline int judge_again(struct __sk_buff *packet, struct socket_state *state,
                                       struct connection *connection, __u64 generation,
                                       __u32 refusal)
{
    if (decide_route(generation, connection) != ROUTE_DIRECT) {
        refuse_socket(packet, state, refusal);
        return BLOCK;
    }
    state->generation = generation;
    return PASS;
}

/* The segment that completes a wrong name never leaves, so the server cannot act on it. */
static __always_inline int watch_hello(struct __sk_buff *packet, struct socket_state *state,
                                       struct connection *connection, __u64 generation)
{
    struct hello_parser *parser = &connection->hello;
    struct headers headers = {};

    if (!headers_read(packet, &headers))
        return BLOCK;
    __u32 first = headers.sequence + headers.syn;
    __u32 size = packet->len - headers.payload;
    if (!parser->has_sequence) {
        parser->has_sequence = true;
        parser->next_sequence = first;
    }
    __s32 seen = parser->next_sequence - first;
    if (size == 0 || seen >= (__s32)size)
        return PASS;
    if (seen < 0)
        return BLOCK; /* past a gap: TCP will send it again in order */

    parser->next_sequence = first + size;
    int result = hello_feed(packet, connection, headers.payload + seen);
    if (result == HELLO_NEEDS_MORE)
        return PASS;
    if (result != HELLO_DONE) {
        refuse_socket(packet, state, OSH_DENIED_SERVER_NAME);
        return BLOCK;
    }
    state->awaits_hello = connection->awaits_name = false;
    if (!parser->name_used)
        return PASS;
    return judge_again(packet, state, connection, generation, OSH_DENIED_SERVER_NAME);
}

VERIFIED_ALONE int judge_direct(struct __sk_buff *packet, struct socket_state *state,
                                __u64 generation, bool outgoing)
{
    struct bpf_sock *socket = socket_of(packet);
    struct connection *connection =
        socket ? bpf_sk_storage_get(&connections, socket, NULL, 0) : NULL;

    if (!state || !connection)
        return BLOCK;
    if (generation && state->generation != generation &&
        judge_again(packet, state, connection, generation, OSH_DENIED_REVOKED) != PASS)
        return BLOCK;
    return outgoing && state->awaits_hello ? watch_hello(packet, state, connection, generation)
                                           : PASS;
}

static __always_inline void hand_off(struct __sk_buff *packet, const struct socket_state *state,
                                     const struct end *client)
{
    struct bpf_sock *socket = socket_of(packet);
    struct connection *connection =
        socket ? bpf_sk_storage_get(&connections, socket, NULL, 0) : NULL;

    if (!connection)
        return;
    connection->handoff = (struct handoff_key){state->cgroup_id, client->address, client->port};
    bpf_map_update_elem(&handoffs, &connection->handoff, &connection->caller, BPF_ANY);
}

/* Both ends must be the sandbox's own. For TCP the handshake settles that once. */
VERIFIED_ALONE int judge_local(struct __sk_buff *packet, struct socket_state *state,
                               __u64 generation, bool outgoing)
{
    struct headers headers = {};

    if (!state || !headers_read(packet, &headers))
        return BLOCK;
    struct end near = outgoing ? headers.from : headers.to;
    struct end far = outgoing ? headers.to : headers.from;
    if (headers.tcp && state->route == ROUTE_REFUSED)
        return outgoing && headers.reset && packet->len == headers.payload ? PASS : BLOCK;
    if (!is_loopback(&far.address)) {
        if (outgoing && !headers.tcp)
            refuse_socket(packet, state, OSH_DENIED);
        return BLOCK;
    }
    if (headers.tcp && !headers.syn)
        return PASS;

    bool is_server = headers.tcp && headers.ack == outgoing;
    if (is_server && state->real_port == state->bound_port && state->real_port &&
        is_published(generation, state->real_port))
        return PASS;
    if (receiver_of(packet, state->cgroup_id, headers.tcp, &near, &far) != OWNER_SANDBOX)
        return BLOCK;
    if (headers.tcp && outgoing && !is_server && state->route == ROUTE_PROXY)
        hand_off(packet, state, &near);
    return PASS;
}

static __always_inline int judge_packet(struct __sk_buff *packet, bool outgoing)
{
    struct bpf_sock *socket = socket_of(packet);
    struct socket_state *state = socket ? bpf_sk_storage_get(&sockets, socket, NULL, 0) : NULL;
    if (!state)
        return BLOCK;

    /* With the sandbox gone no policy is left, but what its sockets hold must still be sent. */
    const struct osh_sandbox *sandbox = sandbox_of(state->cgroup_id);
    __u64 generation = sandbox ? generation_of(sandbox) : 0;
    /* A socket can disconnect and then listen, which must not bring its verdict along. */
    if (state->route != ROUTE_DIRECT || socket->state == BPF_TCP_LISTEN)
        return judge_local(packet, state, generation, outgoing) & PASS;
    if (state->generation == generation && !(outgoing && state->awaits_hello))
        return PASS;
    return judge_direct(packet, state, generation, outgoing) & PASS;
}

SEC("cgroup_skb/egress")
int on_egress(struct __sk_buff *packet)
{
    return judge_packet(packet, true);
}

SEC("cgroup_skb/ingress")
int on_ingress(struct __sk_buff *packet)
{
    return judge_packet(packet, false);
}
