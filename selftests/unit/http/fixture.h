/* A proxy between a client and a server that the test plays, on one event loop over loopback. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <time.h>

#include "base/text.h"
#include "http/proxy.h"
#include "http/stream.h"
#include "yaml/policy_file.h"

/* Two of the names that a policy can give to loopback, and so two names with one address. */
#define HOST "host.openshell.internal"
#define NEIGHBOUR "host.docker.internal"
#define BINARY "/usr/bin/client"

/* Endpoints, for load(). */
#define READ_ONLY "{host: " HOST ", port: PORT, protocol: rest, access: read-only}"
#define FULL "{host: " HOST ", port: PORT, protocol: rest, access: full}"
#define DIRECT_NEIGHBOUR "{host: " NEIGHBOUR ", port: PORT}"

#define HOST_LINE "Host: " HOST ":PORT\r\n"
#define GET "GET /a HTTP/1.1\r\n" HOST_LINE "\r\n"
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

static struct {
    struct proxy_options options;
    struct bindings *bindings;
    struct proxy *proxy;
    struct policy_file policy;
    struct osh_caller caller;
    int channel[2], listener;
    struct stream *client, *server;
    struct osh_proxy_event events[OSH_PROXY_EVENTS_MAX];
    size_t event_count, events_taken;
} rig;

static inline int listen_on_loopback(uint32_t *port)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);

    if (fd < 0)
        abort();
    assert_return_code(bind(fd, (struct sockaddr *)&address, sizeof(address)), errno);
    assert_return_code(listen(fd, 8), errno);
    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
    *port = ntohs(address.sin_port);
    return fd;
}

/* A copy of TEXT with the server's port in place of each "PORT". */
static inline char *with_port(const char *text)
{
    struct buffer result = {0};

    for (const char *found; (found = strstr(text, "PORT")); text = found + strlen("PORT")) {
        buffer_add(&result, (struct bytes){text, found - text});
        buffer_add_digits(&result, rig.caller.port, 10);
    }
    buffer_add(&result, (struct bytes){text, strlen(text) + 1});
    return result.memory;
}

static inline void load_with(const char *endpoints, const char *sections)
{
    AUTO_FREE char *filled = with_port(endpoints);
    AUTO_FREE char *text = xformat("version: 1\nnetwork_policies:\n  rule:\n    endpoints: [%s]\n"
                                   "    binaries: [{path: " BINARY "}]\n%s",
                                   filled, sections);
    struct policy_file previous = rig.policy;
    struct error error;

    rig.policy = (struct policy_file){0};
    if (policy_file_parse("test", text, strlen(text), &rig.policy, &error) < 0)
        fail_msg("%s", error.message);
    proxy_set_policy(rig.proxy, rig.policy.policy);
    policy_file_clear(&previous);
}

static inline void load(const char *endpoints)
{
    load_with(endpoints, "");
}

static inline void sync_peer(void *peer)
{
    struct stream *stream = *(struct stream **)peer;

    while (stream && stream_sync(stream))
        continue;
}

static inline void drop(struct stream **peer)
{
    if (*peer)
        stream_free(TAKE(*peer));
}

static inline void turn(void)
{
    sync_peer(&rig.client);
    sync_peer(&rig.server);
    event_base_loop(rig.options.base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
}

/* Loopback delivers at once, so a few turns finish whatever does not wait for a timer. */
static inline void settle(void)
{
    for (int i = 0; i < 20; i++)
        turn();
}

#define AWAIT(condition)                                       \
    for (time_t limit = time(NULL) + 20; !(condition); turn()) \
        if (time(NULL) > limit)                                \
    fail_msg("gave up waiting for %s", #condition)

static inline void connect_client(void)
{
    struct osh_address loopback = address_from_ipv4(INADDR_LOOPBACK);
    uint32_t port;
    AUTO_CLOSE int listener = listen_on_loopback(&port);
    int fd;

    drop(&rig.client);
    rig.client = stream_dial(rig.options.base, &loopback, port, sync_peer, &rig.client);
    AWAIT((fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK)) >= 0);
    proxy_add_connection(rig.proxy, fd, &rig.caller);
}

static inline bool try_accept_server(void)
{
    int fd = accept4(rig.listener, NULL, NULL, SOCK_NONBLOCK);

    if (fd >= 0) {
        drop(&rig.server);
        rig.server = stream_new(rig.options.base, fd, sync_peer, &rig.server);
    }
    return fd >= 0;
}

static inline void accept_server(void)
{
    AWAIT(try_accept_server());
}

static inline void expect_no_dial(void)
{
    settle();
    assert_false(try_accept_server());
}

static inline void say(struct stream *peer, const char *text)
{
    AUTO_FREE char *filled = with_port(text);

    stream_write(peer, bytes_of(filled));
    stream_sync(peer);
}

static inline char *take_text(struct stream *peer, size_t size)
{
    char *text = must(strndup(buffer_bytes(&peer->in).data, size));

    buffer_consume(&peer->in, size);
    return text;
}

static inline void hear(struct stream *peer, const char *text)
{
    AUTO_FREE char *wanted = with_port(text);

    AWAIT(buffer_size(&peer->in) >= strlen(wanted) || peer->end != STREAM_OPEN);
    size_t size = buffer_size(&peer->in);
    AUTO_FREE char *got = take_text(peer, size < strlen(wanted) ? size : strlen(wanted));
    assert_string_equal(got, wanted);
}

static inline void hear_nothing(const struct stream *peer)
{
    settle();
    assert_int_equal(buffer_size(&peer->in), 0);
    assert_int_equal(peer->end, STREAM_OPEN);
}

static inline void hear_end(const struct stream *peer, enum stream_end how)
{
    AWAIT(peer->end != STREAM_OPEN);
    assert_int_equal(buffer_size(&peer->in), 0);
    assert_int_equal(peer->end, how);
}

/* TEXT passes through unchanged. */
static inline void pass(struct stream *from, struct stream *to, const char *text)
{
    say(from, text);
    hear(to, text);
}

static inline void send_first(const char *request)
{
    connect_client();
    say(rig.client, request);
    accept_server();
    hear(rig.server, request);
}

static inline void expect_refusal(unsigned status, const char *words)
{
    AUTO_FREE char *start = xformat("HTTP/1.1 %u ", status), *filled = with_port(words);

    AWAIT(rig.client->end != STREAM_OPEN);
    AUTO_FREE char *response = take_text(rig.client, buffer_size(&rig.client->in));
    if (!text_after(response, start) || !strstr(response, filled))
        fail_msg("wanted %u and \"%s\", but got:\n%s", status, filled, response);
    assert_int_equal(rig.client->end, STREAM_CLOSED);
}

static inline bool has_event(void)
{
    if (rig.events_taken == rig.event_count) {
        ssize_t size = recv(rig.channel[1], rig.events, sizeof(rig.events), MSG_DONTWAIT);
        rig.event_count = size > 0 ? size / sizeof(*rig.events) : 0;
        rig.events_taken = 0;
    }
    return rig.events_taken < rig.event_count;
}

static inline const struct osh_proxy_event *expect_event(unsigned action, const char *target)
{
    AUTO_FREE char *filled = with_port(target);

    AWAIT(has_event());
    const struct osh_proxy_event *event = &rig.events[rig.events_taken++];
    assert_string_equal(event->target, filled);
    assert_int_equal(event->action, action);
    return event;
}

static inline void restart_proxy(void)
{
    proxy_free(rig.proxy);
    rig.proxy = proxy_new(&rig.options);
    load(READ_ONLY);
}

/* Makes every deadline but a dial's short enough for outwait_deadlines. */
static inline void shorten_deadlines(void)
{
    rig.options.patience.head = rig.options.patience.linger = 200;
    restart_proxy();
}

static inline void outwait_deadlines(void)
{
    event_base_loopexit(rig.options.base, &(struct timeval){.tv_usec = 250000});
    event_base_dispatch(rig.options.base);
}

static inline int set_up(void **state)
{
    (void)state;
    memset(&rig, 0, sizeof(rig));
    rig.caller = (struct osh_caller){
        .lineage = {.pid = 42, .used = sizeof(BINARY), .paths = BINARY},
        .address = address_from_ipv4(OSH_HOST_LOOPBACK),
    };
    rig.listener = listen_on_loopback(&rig.caller.port);
    assert_return_code(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, rig.channel), errno);
    rig.bindings = bindings_new();
    bindings_add(rig.bindings, HOST, &rig.caller.address);
    bindings_add(rig.bindings, NEIGHBOUR, &rig.caller.address);

    struct event_base *base = must(event_base_new());
    rig.options = (struct proxy_options){base,
                                         rig.bindings,
                                         audit_new(base, rig.channel[0]),
                                         tls_new(xstrdup(""), xstrdup("")),
                                         PATIENCE_DEFAULT,
                                         NULL};
    rig.proxy = proxy_new(&rig.options);
    load(READ_ONLY);
    return 0;
}

static inline int tear_down(void **state)
{
    (void)state;
    drop(&rig.client);
    drop(&rig.server);
    proxy_free(rig.proxy);
    audit_free(rig.options.audit);
    tls_free(rig.options.tls);
    bindings_free(rig.bindings);
    policy_file_clear(&rig.policy);
    event_base_free(rig.options.base);
    close_fd(&rig.listener);
    close_fd(&rig.channel[0]);
    close_fd(&rig.channel[1]);
    return 0;
}

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define RIGGED(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
