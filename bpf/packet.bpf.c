/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* The backstop: no packet passes unless its socket's verdict, under today's policy, covers it. */
#include "headers.h"
#include "ports.h"
#include "report.h"
#include "route.h"

#define LOOPBACK_INDEX 1
#define DROP_QUIETLY 2 /* at egress: the sender sees no error */

static __always_inline struct bpf_sock *socket_of(struct __sk_buff *packet)
{
    struct bpf_sock *socket = packet->sk;
    return socket ? bpf_sk_fullsock(socket) : NULL;
}

static __always_inline struct connection *connection_of(struct __sk_buff *packet)
{
    struct bpf_sock *socket = socket_of(packet);
    return socket ? bpf_sk_storage_get(&connections, socket, NULL, 0) : NULL;
}

/* CONNECTION is NULL for a socket that was accepted. */
VERIFIED_ALONE int report_refusal(const struct socket_state *state,
                                  const struct connection *connection, struct osh_event *event)
{
    struct osh_sandbox *sandbox = state ? sandbox_of(state->cgroup_id) : NULL;
    if (!sandbox || !event)
        return 0;
    if (!connection) {
        report(sandbox, event, NULL, NULL, 0);
        return 0;
    }
    event->address = connection->caller.address;
    event->port = connection->caller.port;
    event->text_size = connection->hello.name_used;
    report(sandbox, event, &connection->caller.lineage, connection->server_name,
           OSH_SERVER_NAME_BYTES);
    return 0;
}

/* For good, and oshd is asked to end the socket: a dropped packet alone would hang the client. */
VERIFIED_ALONE int refuse_stream(struct __sk_buff *packet, struct socket_state *state,
                                 __u32 outcome)
{
    struct bpf_sock *socket = socket_of(packet);
    if (!state || !socket)
        return BLOCK;

    struct osh_event event = {
        .operation = OSH_OP_CONNECT,
        .outcome = outcome,
        .cookie = bpf_get_socket_cookie(packet),
        .device = socket->bound_dev_if,
        .is_ipv6_socket = socket->family == AF_INET6,
        .local_address = socket_source(socket),
        .local_port = socket->src_port,
    };
    state->route = ROUTE_REFUSED;
    report_refusal(state, connection_of(packet), &event);
    return BLOCK;
}

static __always_inline int judge_again(struct __sk_buff *packet, struct socket_state *state,
                                       struct connection *connection, __u64 stamp, __u32 refusal)
{
    if (decide_route(stamp, connection) != ROUTE_DIRECT)
        return refuse_stream(packet, state, refusal);
    state->generation = stamp;
    return PASS;
}

/* The segment that completes a wrong name never leaves, so the server cannot act on it. */
static __always_inline int watch_hello(struct __sk_buff *packet, struct socket_state *state,
                                       struct connection *connection, __u64 stamp)
{
    struct hello_parser *parser = &connection->hello;
    struct headers headers = {};

    if (!headers_read(packet, &headers))
        return BLOCK;
    /* One that is bound for the loopback under another address was sent there by the host's NAT. */
    if (headers.syn && packet->ifindex == LOOPBACK_INDEX &&
        same_address(&headers.to.address, &state->target)) {
        connection->is_to_this_host = true;
        if (judge_again(packet, state, connection, stamp, OSH_DENIED_HOST_LOOPBACK) != PASS)
            return BLOCK;
    }
    __u32 first = headers.sequence + headers.syn;
    __u32 size = packet->len - headers.payload;
    if (size == 0)
        return PASS;
    if (!parser->has_sequence) {
        struct bpf_sock *socket = socket_of(packet);
        const struct bpf_tcp_sock *tcp = socket ? bpf_tcp_sock(socket) : NULL;
        if (!tcp)
            return BLOCK;
        parser->has_sequence = true;
        parser->next_sequence = tcp->snd_una + (socket->state == BPF_TCP_SYN_SENT);
    }
    __s32 seen = parser->next_sequence - first;
    if (seen >= (__s32)size)
        return PASS;
    if (seen < 0)
        return BLOCK; /* past a gap: TCP will send it again in order */

    parser->next_sequence = first + size;
    /* The server would not read an urgent byte where the parser does. */
    int result =
        headers.urgent ? HELLO_MALFORMED : hello_feed(packet, connection, headers.payload + seen);
    if (result == HELLO_NEEDS_MORE)
        return PASS;
    if (result != HELLO_DONE)
        return refuse_stream(packet, state, OSH_DENIED_SERVER_NAME);
    state->awaits_hello = connection->awaits_name = false;
    if (!parser->name_used)
        return PASS;
    return judge_again(packet, state, connection, stamp, OSH_DENIED_SERVER_NAME);
}

VERIFIED_ALONE int judge_direct(struct __sk_buff *packet, struct socket_state *state,
                                __u64 generation, bool outgoing)
{
    struct connection *connection = connection_of(packet);
    __u64 stamp = stamp_now(generation);

    if (!state || !connection)
        return BLOCK;
    if (stamp && state->generation != stamp &&
        judge_again(packet, state, connection, stamp, OSH_DENIED_REVOKED) != PASS)
        return BLOCK;
    return outgoing && state->awaits_hello ? watch_hello(packet, state, connection, stamp) : PASS;
}

/* The proxy judges its own connections, but honours an expired rule until oshd has told it. */
VERIFIED_ALONE int judge_proxied(struct __sk_buff *packet, struct socket_state *state,
                                 __u64 generation)
{
    __u64 stamp = stamp_now(generation);

    if (!state)
        return BLOCK;
    if (state->generation != stamp && lapsed_groups(stamp) && state->target_port != DNS_PORT) {
        int route = decide_route(stamp, connection_of(packet));
        /* The proxy's reset is not sent twice, and may come before the next generation. */
        if (route == ROUTE_HELD || route == ROUTE_REFUSED)
            return is_bare_reset(packet) ? PASS : BLOCK;
    }
    state->generation = stamp;
    return PASS;
}

static __always_inline void hand_off(struct __sk_buff *packet, const struct socket_state *state,
                                     const struct end *client)
{
    struct connection *connection = connection_of(packet);

    if (!connection)
        return;
    connection->handoff = (struct handoff_key){state->cgroup_id, client->address, client->port};
    bpf_map_update_elem(&handoffs, &connection->handoff, &connection->caller, BPF_ANY);
}

static __always_inline void keep_caller(struct __sk_buff *packet, struct socket_state *state,
                                        const struct end *client)
{
    struct bpf_sock *socket = socket_of(packet);
    if (!socket || socket->state == BPF_TCP_LISTEN)
        return;

    struct handoff_key key = {state->cgroup_id, client->address, client->port};
    struct osh_caller *caller = bpf_map_lookup_elem(&handoffs, &key);
    state->sought_caller = true;
    if (caller)
        bpf_sk_storage_get(&callers, socket, caller, BPF_SK_STORAGE_GET_F_CREATE);
}

static __always_inline bool serves_host(const struct socket_state *state, __u64 generation)
{
    return state->real_port && state->real_port == state->bound_port &&
           is_published(generation, state->real_port);
}

/* A socket that connected to its target is reported here, and any other by its sendmsg hook. */
static __always_inline int refuse_datagram(struct __sk_buff *packet,
                                           const struct socket_state *state)
{
    const struct connection *connection = connection_of(packet);

    if (connection)
        report_refusal(state, connection,
                       &(struct osh_event){.operation = OSH_OP_SEND, .outcome = OSH_DENIED});
    return BLOCK;
}

/* Both ends must be the sandbox's own. For TCP the handshake settles that once. */
VERIFIED_ALONE int judge_local(struct __sk_buff *packet, struct socket_state *state,
                               __u64 generation, bool outgoing)
{
    struct headers headers = {};

    if (!state || !headers_read(packet, &headers))
        return BLOCK;
    if (headers.tcp && state->route == ROUTE_REFUSED)
        return outgoing && headers.reset && packet->len == headers.payload ? PASS : BLOCK;
    /* Not by address: a socket that is bound to a device sends even to 127.0.0.1 through it. */
    __u32 device = packet->ingress_ifindex;
    barrier_var(device);
    if (outgoing)
        device = packet->ifindex;
    if (device != LOOPBACK_INDEX)
        return outgoing && !headers.tcp ? refuse_datagram(packet, state) : BLOCK;
    if (headers.tcp && !headers.syn) {
        if (!outgoing && !state->target_port && !state->sought_caller)
            keep_caller(packet, state, &headers.from);
        return PASS;
    }

    struct end near = outgoing ? headers.from : headers.to;
    struct end far = outgoing ? headers.to : headers.from;
    bool is_server = headers.tcp && headers.ack == outgoing;
    bool is_opening = headers.tcp && outgoing && !is_server;
    if (is_server && is_loopback(&far.address) && serves_host(state, generation))
        return PASS;
    if (is_opening) {
        if (state->route == ROUTE_PROXY)
            hand_off(packet, state, &near);
        near.port = 0; /* finds the listener, not an earlier connection in TIME-WAIT */
    }
    enum owner owner = receiver_of(packet, state->cgroup_id, headers.tcp, &near, &far);
    /* A listener that has just closed answers with a reset, and any other answer is judged. */
    if (owner == OWNER_SANDBOX || (is_opening && owner == OWNER_NOBODY))
        return PASS;
    if (headers.tcp || !outgoing)
        return BLOCK;
    return owner == OWNER_NOBODY ? DROP_QUIETLY : refuse_datagram(packet, state);
}

/* Spares the handshake a second look. The kernel counts a data segment before it sends it. */
static __always_inline bool needs_watching(struct __sk_buff *packet, struct bpf_sock *socket,
                                           const struct socket_state *state)
{
    if (!state->awaits_hello)
        return false;
    const struct bpf_tcp_sock *tcp = bpf_tcp_sock(socket);
    return !tcp || tcp->data_segs_out || packet->ifindex == LOOPBACK_INDEX;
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
    if (sandbox && (sandbox->mode & OSH_MODE_QUARANTINED))
        return BLOCK;
    /* A socket can disconnect and then listen, which must not bring its verdict along. */
    if (socket->state == BPF_TCP_LISTEN) {
        state->route = ROUTE_LOCAL;
        state->target_port = 0;
    }
    if (state->route != ROUTE_DIRECT) {
        if (state->route == ROUTE_PROXY && state->generation != generation &&
            judge_proxied(packet, state, generation) != PASS)
            return BLOCK;
        return judge_local(packet, state, generation, outgoing);
    }
    if (state->generation == generation && !(outgoing && needs_watching(packet, socket, state)))
        return PASS;
    return judge_direct(packet, state, generation, outgoing);
}

SEC("cgroup_skb/egress")
int on_egress(struct __sk_buff *packet)
{
    return MASKED(judge_packet(packet, true), 4);
}

SEC("cgroup_skb/ingress")
int on_ingress(struct __sk_buff *packet)
{
    return MASKED(judge_packet(packet, false), 2);
}

static __noinline struct bpf_sock *socket_named(struct __sk_buff *context,
                                                const struct osh_event *event)
{
    return socket_find(context, true, &(struct end){event->address, event->port},
                       &(struct end){event->local_address, event->local_port});
}

static __noinline bool has_foreign_peer(struct __sk_buff *context, const struct socket_state *state,
                                        const struct osh_event *event)
{
    return receiver_of(context, state->cgroup_id, true,
                       &(struct end){event->local_address, event->local_port},
                       &(struct end){event->address, event->port}) == OWNER_OTHER;
}

static __always_inline int review(struct __sk_buff *context, struct bpf_sock *socket,
                                  struct osh_event *event)
{
    struct socket_state *state = bpf_sk_storage_get(&sockets, socket, NULL, 0);
    const struct connection *connection = bpf_sk_storage_get(&connections, socket, NULL, 0);
    const struct osh_sandbox *sandbox = state ? sandbox_of(state->cgroup_id) : NULL;

    if (!sandbox || socket->state == BPF_TCP_LISTEN)
        return PASS;
    /* The event that asked for a refused socket's end may have been lost. */
    if (state->route == ROUTE_REFUSED || (sandbox->mode & OSH_MODE_QUARANTINED))
        return BLOCK;
    if (state->route == ROUTE_DIRECT) {
        if (decide_route(stamp_now(generation_of(sandbox)), connection) == ROUTE_DIRECT)
            return PASS;
    } else if (state->target_port || serves_host(state, generation_of(sandbox)) ||
               !has_foreign_peer(context, state, event)) {
        return PASS;
    }
    state->route = ROUTE_REFUSED;
    event->operation = OSH_OP_CONNECT;
    event->outcome = OSH_DENIED_REVOKED;
    event->cookie = 0; /* the one who asked ends it */
    event->address = event->local_address;
    event->port = event->local_port;
    report_refusal(state, connection, event);
    return BLOCK;
}

/*
 * Never attached. After a reload oshd runs it for each of the sandbox's connections, so that an
 * idle one need not wait for its next packet. The "packet" is an event that names the socket.
 */
SEC("cgroup_skb/ingress")
int review_socket(struct __sk_buff *question)
{
    struct osh_event event;

    if (bpf_skb_load_bytes(question, 0, &event, sizeof(event)))
        return BLOCK;
    struct bpf_sock *socket = socket_named(question, &event);
    if (!socket)
        return PASS;
    int verdict = review(question, socket, &event);
    bpf_sk_release(socket);
    return verdict;
}
