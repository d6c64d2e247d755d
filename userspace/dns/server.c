#include "dns/server.h"

#include <arpa/nameser.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <netinet/tcp.h>
#include <sys/queue.h>

#define QUESTION_BYTES_MAX 4096
#define UNREAD_REPLY_BYTES_MAX 16384
#define IDLE_SECONDS 30

/* A UDP socket, or one TCP connection. */
struct transport {
    struct dns_server *server;
    struct event *datagrams;
    struct bufferevent *connection;
    size_t replies_owed;
    bool client_is_done;
    LIST_ENTRY(transport) link;
};

struct dns_server {
    struct event_base *base;
    struct resolver *resolver;
    LIST_HEAD(, transport) transports;
};

static struct transport *transport_new(struct dns_server *server)
{
    struct transport *transport = xcalloc(1, sizeof(*transport));

    transport->server = server;
    LIST_INSERT_HEAD(&server->transports, transport, link);
    return transport;
}

static void transport_free(struct transport *transport)
{
    resolver_forget(transport->server->resolver, transport);
    LIST_REMOVE(transport, link);
    if (transport->connection) {
        bufferevent_free(transport->connection);
    } else {
        AUTO_CLOSE int fd = event_get_fd(transport->datagrams);
        event_free(transport->datagrams);
    }
    free(transport);
}

static void reply_by_datagram(const struct asker *asker, struct bytes packet)
{
    const struct transport *transport = asker->transport;

    /* A client asks again when a reply is lost. */
    (void)sendto(event_get_fd(transport->datagrams), packet.data, packet.size, 0,
                 (const struct sockaddr *)&asker->peer, asker->peer_size);
}

static void on_datagram(evutil_socket_t fd, short what, void *context)
{
    struct transport *transport = context;
    char packet[QUESTION_BYTES_MAX];
    struct asker asker = {reply_by_datagram, transport, NS_PACKETSZ, {0}, sizeof(asker.peer)};
    ssize_t size =
        recvfrom(fd, packet, sizeof(packet), 0, (struct sockaddr *)&asker.peer, &asker.peer_size);

    (void)what;
    if (size > 0)
        resolver_ask(transport->server->resolver, (struct bytes){packet, size}, &asker);
}

void dns_server_add_udp(struct dns_server *server, int fd)
{
    struct transport *transport = transport_new(server);

    transport->datagrams =
        must(event_new(server->base, fd, EV_READ | EV_PERSIST, on_datagram, transport));
    event_add(transport->datagrams, NULL);
}

static void reply_on_connection(const struct asker *asker, struct bytes packet)
{
    struct transport *transport = asker->transport;
    uint16_t size = htons(packet.size);

    bufferevent_write(transport->connection, &size, sizeof(size));
    bufferevent_write(transport->connection, packet.data, packet.size);
    transport->replies_owed--;
}

/* Runs when questions have arrived, and when all replies so far have left. */
static void serve_connection(struct bufferevent *connection, void *context)
{
    struct transport *transport = context;
    struct asker asker = {.reply = reply_on_connection, transport, NS_MAXMSG};
    struct evbuffer *input = bufferevent_get_input(connection);
    struct evbuffer *output = bufferevent_get_output(connection);
    char packet[QUESTION_BYTES_MAX];
    uint16_t prefix;

    while (evbuffer_get_length(output) < UNREAD_REPLY_BYTES_MAX &&
           evbuffer_copyout(input, &prefix, sizeof(prefix)) == sizeof(prefix)) {
        size_t size = ntohs(prefix);
        if (size <= sizeof(packet) && evbuffer_get_length(input) < sizeof(prefix) + size)
            break;
        evbuffer_drain(input, sizeof(prefix));
        transport->replies_owed++;
        if (size > sizeof(packet) || evbuffer_remove(input, packet, size) < 0 ||
            !resolver_ask(transport->server->resolver, (struct bytes){packet, size}, &asker)) {
            transport_free(transport);
            return;
        }
    }
    if (transport->client_is_done) {
        if (transport->replies_owed == 0 && evbuffer_get_length(output) == 0)
            transport_free(transport);
    } else if (evbuffer_get_length(output) < UNREAD_REPLY_BYTES_MAX) {
        bufferevent_enable(connection, EV_READ);
    } else {
        bufferevent_disable(connection, EV_READ);
    }
}

static void on_connection_end(struct bufferevent *connection, short what, void *context)
{
    struct transport *transport = context;

    if (what == (BEV_EVENT_READING | BEV_EVENT_EOF)) {
        transport->client_is_done = true;
        serve_connection(connection, transport);
    } else {
        transport_free(transport);
    }
}

void dns_server_add_connection(struct dns_server *server, int fd)
{
    static const struct timeval idle = {.tv_sec = IDLE_SECONDS};
    struct transport *transport = transport_new(server);

    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    transport->connection = must(bufferevent_socket_new(server->base, fd, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_setcb(transport->connection, serve_connection, serve_connection, on_connection_end,
                      transport);
    bufferevent_set_timeouts(transport->connection, &idle, &idle);
    bufferevent_enable(transport->connection, EV_READ);
}

struct dns_server *dns_server_new(struct event_base *base, struct resolver *resolver)
{
    struct dns_server *server = xcalloc(1, sizeof(*server));

    server->base = base;
    server->resolver = resolver;
    return server;
}

void dns_server_free(struct dns_server *server)
{
    for (struct transport *next, *one = LIST_FIRST(&server->transports); one; one = next) {
        next = LIST_NEXT(one, link);
        transport_free(one);
    }
    free(server);
}
