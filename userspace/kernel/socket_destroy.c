#include "kernel/socket_destroy.h"

#include <bpf/bpf.h>
#include <linux/if_ether.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/address.h"
#include "base/io.h"
#include "base/memory.h"

#define LISTING_BYTES 32768
#define CONNECTED (~(1U << TCP_LISTEN | 1U << TCP_TIME_WAIT | 1U << TCP_CLOSE))

static int diag_open(void)
{
    return socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
}

static struct osh_address get_address(const __be32 from[4], bool is_ipv6_socket)
{
    return is_ipv6_socket ? (struct osh_address){{from[0], from[1], from[2], from[3]}}
                          : address_from_ipv4(ntohl(from[0]));
}

static void put_address(__be32 to[4], const struct osh_address *address, bool is_ipv6_socket)
{
    if (is_ipv6_socket)
        memcpy(to, address, sizeof(*address));
    else
        to[0] = address->words[3];
}

int socket_destroy(const struct osh_event *event)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        .header = {sizeof(request), SOCK_DESTROY, NLM_F_REQUEST},
        .body =
            {
                .sdiag_family = event->is_ipv6_socket ? AF_INET6 : AF_INET,
                .sdiag_protocol = IPPROTO_TCP,
                .id.idiag_sport = htons(event->local_port),
                .id.idiag_dport = htons(event->port),
                .id.idiag_if = event->device,
                .id.idiag_cookie = {(uint32_t)event->cookie, event->cookie >> 32},
            },
    };
    struct osh_address peer = event->address, host_loopback = address_from_ipv4(OSH_HOST_LOOPBACK);

    if (address_equal(&peer, &host_loopback))
        peer = address_from_ipv4(INADDR_LOOPBACK);
    put_address(request.body.id.idiag_src, &event->local_address, event->is_ipv6_socket);
    put_address(request.body.id.idiag_dst, &peer, event->is_ipv6_socket);

    AUTO_CLOSE int netlink = diag_open();
    return netlink < 0 ? -errno : io_write_all(netlink, &request, sizeof(request));
}

static int review(int program, const struct inet_diag_msg *listed)
{
    const struct inet_diag_sockid *id = &listed->id;
    bool is_ipv6_socket = listed->idiag_family == AF_INET6;
    struct osh_event event = {
        .address = get_address(id->idiag_dst, is_ipv6_socket),
        .port = ntohs(id->idiag_dport),
        .local_address = get_address(id->idiag_src, is_ipv6_socket),
        .local_port = ntohs(id->idiag_sport),
        .device = id->idiag_if,
        .is_ipv6_socket = is_ipv6_socket,
        .cookie = (uint64_t)id->idiag_cookie[1] << 32 | id->idiag_cookie[0],
    };
    char packet[ETH_HLEN + sizeof(event)] = {0};
    struct __sk_buff context = {.ifindex = event.device};
    LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = packet, .data_size_in = sizeof(packet),
                .ctx_in = &context, .ctx_size_in = sizeof(context));

    memcpy(packet + ETH_HLEN, &event, sizeof(event));
    int r = bpf_prog_test_run_opts(program, &run);
    return r < 0 || run.retval ? r : socket_destroy(&event);
}

static int ask_for_connections(int netlink, int family, uint64_t cgroup_id)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
        struct nlattr filter;
        struct inet_diag_bc_op test;
        uint64_t cgroup_id;
    } request = {
        .header = {sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
        .body = {.sdiag_family = family, .sdiag_protocol = IPPROTO_TCP, .idiag_states = CONNECTED},
        .cgroup_id = cgroup_id,
    };
    /* A filter accepts by jumping to its end, and rejects by jumping past it. */
    uint8_t size = sizeof(request.test) + sizeof(cgroup_id);

    request.filter = (struct nlattr){sizeof(request.filter) + size, INET_DIAG_REQ_BYTECODE};
    request.test = (struct inet_diag_bc_op){INET_DIAG_BC_CGROUP_COND, size, size + 4};
    return io_write_all(netlink, &request, sizeof(request));
}

/* One socket's failure does not spare the others. */
static int review_family(int program, int family, uint64_t cgroup_id)
{
    AUTO_FREE struct nlmsghdr *listing = must(malloc(LISTING_BYTES));
    AUTO_CLOSE int netlink = diag_open();

    int r = netlink < 0 ? -errno : ask_for_connections(netlink, family, cgroup_id);
    if (r < 0)
        return r;
    for (ssize_t size; (size = io_receive(netlink, listing, LISTING_BYTES, NULL)) != 0;) {
        if (size < 0)
            return (int)size;
        for (struct nlmsghdr *it = listing; NLMSG_OK(it, size); it = NLMSG_NEXT(it, size)) {
            if (it->nlmsg_type == NLMSG_DONE || it->nlmsg_type == NLMSG_ERROR)
                return *(const int *)NLMSG_DATA(it) ?: r;
            r = review(program, NLMSG_DATA(it)) ?: r;
        }
    }
    return -EIO;
}

int socket_destroy_revoked(const char *pins, uint64_t cgroup_id)
{
    AUTO_FREE char *path = xformat("%s/review_socket", pins);
    AUTO_CLOSE int program = bpf_obj_get(path);
    if (program < 0)
        return program;

    int r = review_family(program, AF_INET, cgroup_id);
    return review_family(program, AF_INET6, cgroup_id) ?: r;
}
