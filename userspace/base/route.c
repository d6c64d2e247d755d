#include "base/route.h"

#include <linux/rtnetlink.h>
#include <string.h>

#include "base/address.h"
#include "base/memory.h"

/* Only the routing table knows: a whole range can be local, and bind may accept any address. */
bool route_stays_on_host(const struct osh_address *address)
{
    bool is_ipv4 = address_is_ipv4(address);
    size_t size = is_ipv4 ? sizeof(struct in_addr) : sizeof(struct in6_addr);
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct rtattr attribute;
        struct osh_address destination;
    } question = {
        .header = {NLMSG_LENGTH(sizeof(struct rtmsg) + RTA_LENGTH(size)), RTM_GETROUTE,
                   NLM_F_REQUEST, 0, 0},
        .route = {.rtm_family = is_ipv4 ? AF_INET : AF_INET6, .rtm_dst_len = size * 8},
        .attribute = {RTA_LENGTH(size), RTA_DST},
    };
    struct {
        struct nlmsghdr header;
        union {
            struct rtmsg route;
            int error;
        };
    } answer;
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);

    memcpy(&question.destination, &address->words[is_ipv4 ? 3 : 0], size);
    /* The kernel answers before send returns. */
    if (fd < 0 || send(fd, &question, question.header.nlmsg_len, 0) < 0 ||
        recv(fd, &answer, sizeof(answer), 0) != sizeof(answer))
        return true;
    if (answer.header.nlmsg_type == RTM_NEWROUTE)
        return answer.route.rtm_type == RTN_LOCAL;
    /* No route, or one of the kinds unreachable, prohibit and blackhole. */
    return answer.error != -ENETUNREACH && answer.error != -EHOSTUNREACH &&
           answer.error != -EACCES && answer.error != -EINVAL;
}
