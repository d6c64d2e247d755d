/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
#include "ports.h"

#define PAIR_REMOVED (-(1 << 30))

VERIFIED_ALONE int is_published(__u64 generation, __u16 port)
{
    const struct osh_arena *memory = arena_get();
    bool found = false;

    if (!memory || !generation)
        return false;
    const struct osh_generation *header = arena_at(memory, generation, 0);
    for (int i = 0; i < OSH_LISTEN_MAX; i++)
        found |= header->listen[i] == port;
    return found;
}

static __always_inline int bind_port(struct bpf_sock_addr *call, bool ipv6_hook)
{
    struct socket_state *state = bpf_sk_storage_get(&sockets, call->sk, NULL, 0);
    const struct osh_sandbox *sandbox = state ? sandbox_of(state->cgroup_id) : NULL;
    if (!sandbox)
        return BLOCK;
    if (state->binder) {
        bpf_set_retval(-EINVAL);
        return BLOCK;
    }

    __u16 port = bpf_ntohs(call->user_port);
    state->bound_port = port;
    if (port && call->protocol == IPPROTO_TCP && is_published(generation_of(sandbox), port))
        return PASS;
    /* A second bind gets the same real port, so the kernel's own rules settle any conflict. */
    call->user_port = bpf_htons(port_paired(state->cgroup_id, call->protocol, port, false));
    return PASS;
}

ADDRESS_HOOKS(bind, bind_port)

static __always_inline bool pair_hold(struct osh_sandbox *sandbox, __u16 protocol, __u16 port,
                                      __u16 real_port)
{
    struct port_key key = {sandbox->cgroup_id, protocol, port, false};
    struct port_key real_key = {sandbox->cgroup_id, protocol, real_port, true};
    struct port_pair *held = bpf_map_lookup_elem(&ports, &key);

    if (held)
        return held->other == real_port && __sync_fetch_and_add(&held->holders, 1) >= 0;
    if (sandbox->bound_ports >= OSH_BOUND_PORTS_MAX ||
        bpf_map_update_elem(&ports, &key, &(struct port_pair){real_port, 1}, BPF_NOEXIST))
        return false;
    bpf_map_update_elem(&ports, &real_key, &(struct port_pair){port}, BPF_ANY);
    __sync_fetch_and_add(&sandbox->bound_ports, 1);
    return true;
}

static __always_inline int record_port(struct bpf_sock *socket)
{
    struct socket_state *state = bpf_sk_storage_get(&sockets, socket, NULL, 0);
    struct osh_sandbox *sandbox = state ? sandbox_of(state->cgroup_id) : NULL;
    if (!sandbox)
        return BLOCK;

    __u16 real_port = socket->src_port;
    __u16 port = state->bound_port ?: real_port;
    if (port && pair_hold(sandbox, socket->protocol, port, real_port)) {
        state->binder = bpf_get_socket_cookie(socket);
        state->bound_port = port;
        state->real_port = real_port;
    } else if (state->bound_port) {
        bpf_set_retval(-EADDRINUSE);
        return BLOCK;
    }
    return PASS;
}

SEC("cgroup/post_bind4")
int on_bound4(struct bpf_sock *socket)
{
    return record_port(socket);
}

SEC("cgroup/post_bind6")
int on_bound6(struct bpf_sock *socket)
{
    return record_port(socket);
}

SEC("cgroup/sock_release")
int on_release(struct bpf_sock *socket)
{
    const struct connection *connection = bpf_sk_storage_get(&connections, socket, NULL, 0);
    if (connection && connection->handoff.cgroup_id)
        bpf_map_delete_elem(&handoffs, &connection->handoff);

    const struct socket_state *state = bpf_sk_storage_get(&sockets, socket, NULL, 0);
    if (!state || !state->binder || state->binder != bpf_get_socket_cookie(socket))
        return PASS;

    struct port_key key = {state->cgroup_id, socket->protocol, state->bound_port, false};
    struct port_key real_key = {state->cgroup_id, socket->protocol, state->real_port, true};
    struct port_pair *pair = bpf_map_lookup_elem(&ports, &key);
    /* Another socket may take hold of the pair between these two steps. */
    if (!pair || __sync_fetch_and_sub(&pair->holders, 1) != 1 ||
        __sync_val_compare_and_swap(&pair->holders, 0, PAIR_REMOVED) != 0)
        return PASS;
    bpf_map_delete_elem(&ports, &real_key);
    bpf_map_delete_elem(&ports, &key);
    struct osh_sandbox *sandbox = sandbox_of(state->cgroup_id);
    if (sandbox)
        __sync_fetch_and_sub(&sandbox->bound_ports, 1);
    return PASS;
}

static __always_inline int show_bound_port(struct bpf_sock_addr *call, bool ipv6_hook)
{
    const struct socket_state *state = bpf_sk_storage_get(&sockets, call->sk, NULL, 0);

    if (state && state->real_port && call->user_port == bpf_htons(state->real_port))
        call->user_port = bpf_htons(state->bound_port);
    return PASS;
}

ADDRESS_HOOKS(getsockname, show_bound_port)
