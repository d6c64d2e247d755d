#include "kernel/socket_destroy.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <string.h>

#include "base/address.h"
#include "base/io.h"
#include "base/memory.h"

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
                .id.idiag_cookie = {(uint32_t)event->cookie, event->cookie >> 32},
            },
    };
    struct osh_address peer = event->address, host_loopback = address_from_ipv4(OSH_HOST_LOOPBACK);

    if (address_equal(&peer, &host_loopback))
        peer = address_from_ipv4(INADDR_LOOPBACK);
    put_address(request.body.id.idiag_src, &event->local_address, event->is_ipv6_socket);
    put_address(request.body.id.idiag_dst, &peer, event->is_ipv6_socket);

    AUTO_CLOSE int netlink = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    return netlink < 0 ? -errno : io_write_all(netlink, &request, sizeof(request));
}
