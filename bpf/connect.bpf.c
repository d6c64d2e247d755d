/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Decides each connect and datagram: let it go, send it to the proxy, or refuse it. */
#include "ports.h"
#include "report.h"
#include "route.h"

struct task_struct___started {
    __u64 start_time;
} __attribute__((preserve_access_index));

SEC("cgroup/sock_create")
int on_socket(struct bpf_sock *socket)
{
    struct osh_sandbox *sandbox = current_sandbox();
    if (!sandbox)
        return BLOCK;

    /* Every other kind (MPTCP, SCTP, ping, raw) has ways to send that the hooks below miss. */
    if (!(socket->type == SOCK_STREAM && socket->protocol == IPPROTO_TCP) &&
        !(socket->type == SOCK_DGRAM && socket->protocol == IPPROTO_UDP)) {
        struct osh_event event = {
            .operation = OSH_OP_SOCKET,
            .outcome = OSH_DENIED,
            .port = socket->protocol,
        };
        report(sandbox, &event, current_lineage(), NULL, 0);
        bpf_set_retval(-EPROTONOSUPPORT);
        return BLOCK;
    }
    struct socket_state state = {.cgroup_id = sandbox->cgroup_id};
    return bpf_sk_storage_get(&sockets, socket, &state, BPF_SK_STORAGE_GET_F_CREATE) ? PASS : BLOCK;
}

VERIFIED_ALONE int report_target(const struct socket_state *state,
                                 const struct osh_lineage *lineage, __u32 operation, __u32 outcome)
{
    struct osh_sandbox *sandbox = state ? sandbox_of(state->cgroup_id) : NULL;
    if (!sandbox)
        return 0;

    struct osh_event event = {
        .pid = lineage ? 0 : current_pid(),
        .operation = operation,
        .outcome = outcome,
        .address = state->target,
        .port = state->target_port,
    };
    report(sandbox, &event, lineage, NULL, 0);
    return 0;
}

static __always_inline int fail_with(int error)
{
    bpf_set_retval(-error);
    return BLOCK;
}

static __always_inline struct connection *connection_start(struct bpf_sock *socket,
                                                           const struct socket_state *state)
{
    const struct osh_lineage *lineage = current_lineage();
    const struct connection *earlier = bpf_sk_storage_get(&connections, socket, NULL, 0);

    if (earlier) {
        bpf_map_delete_elem(&handoffs, &earlier->handoff);
        bpf_sk_storage_delete(&connections, socket);
    }
    struct connection *connection =
        bpf_sk_storage_get(&connections, socket, NULL, BPF_SK_STORAGE_GET_F_CREATE);
    if (!connection || !lineage)
        return NULL;
    bpf_probe_read_kernel(
        &connection->caller.lineage,
        offsetof(struct osh_lineage, paths) + MASKED(lineage->used, OSH_LINEAGE_BYTES), lineage);
    connection->caller.address = state->target;
    connection->caller.port = state->target_port;
    connection->awaits_name = true;

    struct task_struct___started *task = (void *)bpf_get_current_task();
    return BPF_CORE_READ_INTO(&connection->caller_started, task, start_time) ? NULL : connection;
}

static __always_inline int redirect(struct socket_state *state, struct end *end,
                                    const __u16 service_ports[OSH_FAMILIES])
{
    bool ipv4 = is_ipv4(&end->address) || !service_ports[OSH_IPV6];

    end->address = loopback_address(ipv4);
    end->port = ipv4 ? service_ports[OSH_IPV4] : service_ports[OSH_IPV6];
    state->route = ROUTE_PROXY;
    return PASS;
}

static __always_inline bool means_this_host(const struct osh_address *address)
{
    return is_loopback(address) || is_unspecified(address);
}

static __always_inline enum owner aim_at_loopback(struct bpf_sock_addr *call,
                                                  struct socket_state *state, struct end *end)
{
    struct end from = {loopback_address(is_ipv4(&end->address))};

    if (is_unspecified(&end->address))
        end->address = from.address;
    end->port = port_paired(state->cgroup_id, call->protocol, end->port, false) ?: end->port;
    state->route = ROUTE_LOCAL;
    return receiver_of(call, state->cgroup_id, call->protocol == IPPROTO_TCP, &from, end);
}

static __always_inline int route_stream(struct bpf_sock_addr *call, struct osh_sandbox *sandbox,
                                        struct socket_state *state, struct end *end)
{
    if (end->port != DNS_PORT && means_this_host(&end->address)) {
        enum owner owner = aim_at_loopback(call, state, end);
        if (owner == OWNER_OTHER)
            report_target(state, current_lineage(), OSH_OP_CONNECT, OSH_DENIED_HOST_LOOPBACK);
        /* As if the sandbox had a loopback of its own, so that wait-for-port loops work. */
        return owner == OWNER_SANDBOX ? PASS : fail_with(ECONNREFUSED);
    }

    struct connection *connection = connection_start(call->sk, state);
    if (!connection) {
        report_target(state, current_lineage(), OSH_OP_CONNECT, OSH_DENIED_UNDECIDED);
        return fail_with(EACCES);
    }
    __u64 stamp = stamp_now(generation_of(sandbox));
    int route = end->port == DNS_PORT ? ROUTE_PROXY : decide_route(stamp, connection);
    state->generation = route == ROUTE_HELD ? 0 : stamp;
    if (route == ROUTE_PROXY || route == ROUTE_HELD)
        return redirect(state, end, sandbox->proxy_port);
    if (route != ROUTE_DIRECT) {
        report_target(state, current_lineage(), OSH_OP_CONNECT,
                      connection->caller.lineage.overflowed ? OSH_DENIED_UNDECIDED : OSH_DENIED);
        return fail_with(EACCES);
    }
    if (is_ipv4(&end->address) && end->address.words[3] == bpf_htonl(OSH_HOST_LOOPBACK))
        end->address = loopback_address(true);
    state->route = ROUTE_DIRECT;
    state->awaits_hello = true;
    report_target(state, &connection->caller.lineage, OSH_OP_CONNECT, OSH_ALLOWED);
    return PASS;
}

/* Address sorting in libc probes with a UDP connect, so only a send is refused. */
static __always_inline int route_datagram(struct bpf_sock_addr *call, struct osh_sandbox *sandbox,
                                          struct socket_state *state, struct end *end, bool sends)
{
    if (end->port == DNS_PORT)
        return redirect(state, end, sandbox->resolver_port);
    if (means_this_host(&end->address) && aim_at_loopback(call, state, end) != OWNER_OTHER)
        return PASS;
    if (!sends) {
        connection_start(call->sk, state);
        return PASS;
    }
    state->route = ROUTE_LOCAL;
    report_target(state, current_lineage(), OSH_OP_SEND, OSH_DENIED);
    return fail_with(EACCES);
}

static __always_inline bool is_resolver(const struct osh_sandbox *sandbox, const struct end *end)
{
    return is_loopback(&end->address) && (end->port == sandbox->resolver_port[OSH_IPV4] ||
                                          end->port == sandbox->resolver_port[OSH_IPV6]);
}

static __always_inline int route_call(struct bpf_sock_addr *call, bool ipv6_hook, bool sends)
{
    struct socket_state *state = bpf_sk_storage_get(&sockets, call->sk, NULL, 0);
    struct osh_sandbox *sandbox = state ? sandbox_of(state->cgroup_id) : NULL;
    if (!sandbox || (sandbox->mode & OSH_MODE_QUARANTINED))
        return fail_with(EACCES);

    struct end end = end_given(call, ipv6_hook);
    /* A connected socket comes here too: with no address, or with the one that it was sent to. */
    if (sends && (!end.port || is_resolver(sandbox, &end)))
        return PASS;
    state->target = end.address;
    state->target_port = end.port;
    if (!sends)
        state->route = ROUTE_REFUSED;
    int verdict = !sends && call->protocol == IPPROTO_TCP
                      ? route_stream(call, sandbox, state, &end)
                      : route_datagram(call, sandbox, state, &end, sends);
    if (verdict != PASS)
        return BLOCK;
    end_give(call, ipv6_hook, &end);
    return PASS;
}

#define route_connect(call, ipv6_hook) route_call(call, ipv6_hook, false)
#define route_send(call, ipv6_hook) route_call(call, ipv6_hook, true)
ADDRESS_HOOKS(connect, route_connect)
ADDRESS_HOOKS(sendmsg, route_send)

/* Resolvers check where an answer came from, and programs should see the peer they asked for. */
static __always_inline int show_peer(struct bpf_sock_addr *call, bool ipv6_hook)
{
    const struct socket_state *state = bpf_sk_storage_get(&sockets, call->sk, NULL, 0);
    const struct osh_sandbox *sandbox = state ? sandbox_of(state->cgroup_id) : NULL;
    struct end end = end_given(call, ipv6_hook);
    if (!sandbox || !is_loopback(&end.address))
        return PASS;

    bool went_elsewhere = call->protocol == IPPROTO_TCP
                              ? state->route != ROUTE_LOCAL
                              : state->target_port == DNS_PORT && is_resolver(sandbox, &end);
    if (went_elsewhere)
        end = (struct end){state->target, state->target_port};
    else if (call->protocol == IPPROTO_TCP && state->target_port)
        end.port = state->target_port; /* the listener, and so its pair, may be gone */
    else
        end.port = port_paired(state->cgroup_id, call->protocol, end.port, true) ?: end.port;
    end_give(call, ipv6_hook, &end);
    return PASS;
}

ADDRESS_HOOKS(getpeername, show_peer)
ADDRESS_HOOKS(recvmsg, show_peer)

/* The proxy's sockets are accepted from listeners that osh-init made, so they come here too. */
SEC("cgroup/getsockopt")
int on_get_option(struct bpf_sockopt *option)
{
    struct bpf_sock *socket = option->sk;

    if (option->level != OSH_SOL || option->optname != OSH_SO_CALLER) {
        option->optlen = 0; /* leaves the kernel's answer as it is */
        return PASS;
    }
    const struct socket_state *state = bpf_sk_storage_get(&sockets, socket, NULL, 0);
    void *value = option->optval;
    if (!state || value + sizeof(struct osh_caller) > option->optval_end)
        return BLOCK;

    struct handoff_key key = {state->cgroup_id, socket_peer(socket), bpf_ntohs(socket->dst_port)};
    const struct osh_caller *caller =
        bpf_map_lookup_elem(&handoffs, &key) ?: bpf_sk_storage_get(&callers, socket, NULL, 0);
    if (!caller)
        return BLOCK;
    bpf_probe_read_kernel(value, sizeof(*caller), caller);
    bpf_map_delete_elem(&handoffs, &key);
    bpf_sk_storage_delete(&callers, socket);
    option->optlen = sizeof(*caller);
    barrier(); /* or the two stores become one, which the verifier refuses */
    option->retval = 0;
    return PASS;
}
