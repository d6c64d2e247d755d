#include "base/address.h"
#include "cmd/osh-init/init.h"

static int bind_loopback(struct init *init, const char *loopback, int type, uint16_t *port)
{
    struct osh_address address;
    union {
        struct sockaddr_storage storage;
        struct sockaddr any;
        struct sockaddr_in ipv4; /* its port lies where IPv6's does */
    } name;

    address_parse(loopback, &address);
    socklen_t size = address_to_sockaddr(&address, 0, &name.storage);
    AUTO_CLOSE int fd = socket(name.any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, &name.any, size) < 0 || getsockname(fd, &name.any, &size) < 0 ||
        (type == SOCK_STREAM && listen(fd, SOMAXCONN) < 0))
        return -errno;
    *port = ntohs(name.ipv4.sin_port);
    init->built_fds.fds[init->built_fds.count++] = TAKE_FD(fd);
    return 0;
}

static int bind_family(struct init *init, enum osh_family family, const char *loopback)
{
    return bind_loopback(init, loopback, SOCK_STREAM, &init->built.proxy_port[family])
               ?: bind_loopback(init, loopback, SOCK_DGRAM, &init->built.resolver_port[family]);
}

int services_bind(struct init *init, struct error *error)
{
    int r = bind_family(init, OSH_IPV4, "127.0.0.1");
    if (r < 0)
        return error_system(error, r, "cannot listen on 127.0.0.1 (is the loopback up?)");
    bind_family(init, OSH_IPV6, "::1"); /* many hosts have none */
    return 0;
}
