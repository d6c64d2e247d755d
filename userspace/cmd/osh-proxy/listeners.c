#include "cmd/osh-proxy/listeners.h"

#include <arpa/nameser.h>

#define RETRY_MICROSECONDS 50000

struct listener {
    struct services services;
    struct event *readable, *retry;
};

static void dispatch(const struct services *services, int fd)
{
    struct osh_caller caller;
    socklen_t size = sizeof(caller);

    if (getsockopt(fd, OSH_SOL, OSH_SO_CALLER, &caller, &size) < 0 || size != sizeof(caller))
        close(fd);
    else if (caller.port == NS_DEFAULTPORT)
        dns_server_add_connection(services->dns, fd);
    else
        proxy_add_connection(services->proxy, fd, &caller);
}

static void on_connection(evutil_socket_t fd, short what, void *context)
{
    struct listener *listener = context;
    int connection = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    (void)what;
    if (connection >= 0) {
        dispatch(&listener->services, connection);
    } else if (errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) {
        /* Out of descriptors. Clients wait in the backlog, which would keep waking us. */
        event_del(listener->readable);
        evtimer_add(listener->retry, &(struct timeval){.tv_usec = RETRY_MICROSECONDS});
    }
}

static void on_retry(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    event_add(((struct listener *)context)->readable, NULL);
}

int listeners_add(const struct services *services, int fd, struct error *error)
{
    int type;

    if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) < 0)
        return error_system(error, errno, "cannot use a listener");
    if (type == SOCK_DGRAM) {
        dns_server_add_udp(services->dns, fd);
        return 0;
    }

    struct listener *listener = xcalloc(1, sizeof(*listener));
    listener->services = *services;
    listener->readable =
        must(event_new(services->base, fd, EV_READ | EV_PERSIST, on_connection, listener));
    listener->retry = must(evtimer_new(services->base, on_retry, listener));
    event_add(listener->readable, NULL);
    return 0;
}
