#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/text.h"
#include "cmd/oshd/sandbox.h"
#include "kernel/process.h"

_Static_assert(OSH_PROXY_CHANNEL_FD == SPAWN_CHANNEL_FD, "the proxy looks for its channel there");

#define LAST_WORDS_MS 200
#define CHANNEL_BYTES (1 << 20)
#define RECORDS_AT_ONCE 64

/* A proxy gets this long to take a message or a policy, and is not restarted sooner after a death.
 */
static const struct timeval patience = {.tv_sec = 5};
static const struct timeval restart_pause = {.tv_usec = 100000};

static bool send_record(struct sandbox *sandbox, const void *record, size_t size,
                        const struct fd_list *fds)
{
    return io_send(sandbox->runtime.proxy.channel.fd, record, size, fds) == (ssize_t)size;
}

static void answer_waiting(struct sandbox *sandbox)
{
    for (struct call *call; (call = LIST_FIRST(&sandbox->runtime.proxy.awaiting_policy));) {
        LIST_REMOVE(call, waiting);
        call_reply(call, sandbox_summary(sandbox));
    }
}

static void confirm_policy(struct sandbox *sandbox)
{
    evtimer_del(sandbox->runtime.proxy.timer);
    answer_waiting(sandbox);
}

static void end_proxy(struct sandbox *sandbox)
{
    struct proxy *proxy = &sandbox->runtime.proxy;

    if (!proxy->channel.event)
        return;
    pidfd_send_signal(proxy->pidfd, SIGKILL, NULL, 0);
    close_fd(&proxy->pidfd);
    watch_stop(&proxy->channel);
    /* The next one starts with the policy of its day. */
    confirm_policy(sandbox);
    evtimer_add(proxy->timer, &restart_pause);
}

static void take_event(struct sandbox *sandbox, struct osh_proxy_event *event)
{
    static const char *const kinds[] = {"net", "http", "dns"};
    static const char *const operations[] = {"connect", "request", "resolve"};
    static const char *const actions[] = {"allow", "deny", "audit"};

    if (event->kind >= ARRAY_SIZE(kinds) || event->action >= ARRAY_SIZE(actions))
        return;
    event->binary[sizeof(event->binary) - 1] = event->target[sizeof(event->target) - 1] = '\0';
    event->rule[sizeof(event->rule) - 1] = event->reason[sizeof(event->reason) - 1] = '\0';
    audit_record(sandbox, &(struct audit_event){
                              .kind = kinds[event->kind],
                              .action = actions[event->action],
                              .operation = operations[event->kind],
                              .binary = event->binary,
                              .pid = event->pid,
                              .target = event->target,
                              .rule = event->rule,
                              .reason = event->reason,
                              .count = event->count,
                          });
}

static bool answer_name(struct sandbox *sandbox, struct osh_proxy_name *record)
{
    struct runtime *runtime = &sandbox->runtime;
    struct network_target target = {&sandbox->daemon->kernel,
                                    {sandbox->revision.policy, &runtime->compiled,
                                     sandbox->daemon->settings.config.upstream_proxy},
                                    OSH_GENERATION_ID(runtime->slot->generation)};

    names_answer(&runtime->names, &target, record);
    return send_record(sandbox, record, sizeof(*record), NULL);
}

/* 1 for a record, 0 if none is waiting, -1 if the proxy is gone or broke the protocol. */
static int take_record(struct sandbox *sandbox)
{
    union {
        struct osh_proxy_header header;
        struct osh_proxy_name name;
        struct osh_proxy_event events[OSH_PROXY_EVENTS_MAX];
    } record;
    ssize_t size = io_receive(sandbox->runtime.proxy.channel.fd, &record, sizeof(record), NULL);

    if (size < (ssize_t)sizeof(record.header))
        return size == -EAGAIN ? 0 : -1;
    if (record.header.type == OSH_PROXY_RESOLVED && size == sizeof(record.name))
        return answer_name(sandbox, &record.name) ? 1 : -1;
    if (record.header.type == OSH_PROXY_ENFORCING) {
        if (record.header.id == sandbox->revision.number)
            confirm_policy(sandbox);
        return 1;
    }
    if (record.header.type != OSH_PROXY_EVENT || size % sizeof(record.events[0]) != 0)
        return -1;
    for (size_t i = 0; i < size / sizeof(record.events[0]); i++)
        take_event(sandbox, &record.events[i]);
    return 1;
}

void proxy_drain(struct sandbox *sandbox)
{
    int r = sandbox->runtime.proxy.channel.event ? 1 : 0;

    for (int i = 0; r > 0 && i < RECORDS_AT_ONCE; i++)
        r = take_record(sandbox);
    if (r < 0)
        end_proxy(sandbox);
}

static void on_channel(evutil_socket_t channel, short what, void *sandbox)
{
    (void)channel;
    (void)what;
    proxy_drain(sandbox);
}

static bool send_policy(struct sandbox *sandbox)
{
    struct osh_proxy_header header = {OSH_PROXY_POLICY, sandbox->revision.number};
    AUTO_FREE char *text = must(json_dumps(sandbox->revision.document, JSON_COMPACT));
    AUTO_CLOSE int file = io_memory_file(text, strlen(text));

    evtimer_add(sandbox->runtime.proxy.timer, &patience);
    return file >= 0 && send_record(sandbox, &header, sizeof(header), &(struct fd_list){{file}, 1});
}

static bool send_start(struct sandbox *sandbox)
{
    const struct runtime *runtime = &sandbox->runtime;
    struct osh_proxy_header header = {OSH_PROXY_START, 0};
    AUTO_FREE char *pem = xformat("%s%s", runtime->authority.key, runtime->authority.certificate);
    AUTO_CLOSE int authority = io_memory_file(pem, strlen(pem));
    const char *settings = sandbox->daemon->settings.text;
    AUTO_CLOSE int config = io_memory_file(settings, strlen(settings));
    AUTO_CLOSE int trust = open(sandbox->daemon->trust_file, O_RDONLY | O_CLOEXEC);

    explicit_bzero(pem, strlen(pem));
    if (trust < 0)
        trust = io_memory_file("", 0); /* then no server passes verification */
    struct fd_list fds = {{authority, trust, config}, 3};
    for (size_t i = 0; i < runtime->services.count; i++)
        fds.fds[fds.count++] = runtime->services.fds[i];
    return send_record(sandbox, &header, sizeof(header), &fds);
}

static bool send_known_names(struct sandbox *sandbox)
{
    const struct names *names = &sandbox->runtime.names;
    bool sent = true;

    for (size_t i = 0; sent && i < names->known_count; i++) {
        const struct known_name *name = &names->known[i];
        for (size_t done = 0; sent && done < name->count; done += OSH_NAME_ADDRESSES_MAX) {
            struct osh_proxy_name record = {.header.type = OSH_PROXY_ANSWER,
                                            .count =
                                                MIN(name->count - done, OSH_NAME_ADDRESSES_MAX)};
            strncpy(record.name, name->text, sizeof(record.name) - 1);
            memcpy(record.addresses, name->addresses + done,
                   record.count * sizeof(*name->addresses));
            sent = send_record(sandbox, &record, sizeof(record), NULL);
        }
    }
    return sent;
}

static bool start_proxy(struct sandbox *sandbox)
{
    struct daemon *daemon = sandbox->daemon;
    struct proxy *proxy = &sandbox->runtime.proxy;
    AUTO_FREE char *uid =
        xformat("%tu", IDENTITY_FIRST_PROXY_ID + (sandbox->runtime.slot - daemon->kernel.slots));
    int pair[2];

    mirrors_keep_up(&daemon->mirrors);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return false;
    AUTO_CLOSE int ours = pair[0];
    pid_t pid = process_spawn(
        &(struct spawn){daemon->proxy_program, uid, pair[1], -1, 0, daemon->mirrors.directory},
        &proxy->pidfd);
    close(pair[1]);
    if (pid < 0)
        return false;

    /* Room for an answer to every lookup that it may have outstanding. */
    setsockopt(ours, SOL_SOCKET, SO_SNDBUFFORCE, &(int){CHANNEL_BYTES}, sizeof(int));
    /* It has met no hostile byte yet, so waiting for it to take a long table of names is safe. */
    setsockopt(ours, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    watch_start(&proxy->channel, daemon->loop, TAKE_FD(ours), on_channel, sandbox);
    bool started = send_start(sandbox) && send_known_names(sandbox) && send_policy(sandbox);
    evutil_make_socket_nonblocking(proxy->channel.fd);
    return started;
}

static void on_first_use(evutil_socket_t service, short what, void *context)
{
    struct sandbox *sandbox = context;
    struct proxy *proxy = &sandbox->runtime.proxy;

    (void)service;
    (void)what;
    for (size_t i = 0; i < sandbox->runtime.services.count; i++)
        event_del(proxy->wakers[i]);
    if (start_proxy(sandbox))
        return;
    complain("cannot start the proxy of sandbox %s: %s", sandbox->name, strerror(errno));
    end_proxy(sandbox);
    evtimer_add(proxy->timer, &restart_pause);
}

static void on_timer(evutil_socket_t none, short what, void *context)
{
    struct sandbox *sandbox = context;

    (void)none;
    (void)what;
    if (sandbox->runtime.proxy.channel.event)
        end_proxy(sandbox);
    else
        proxy_await_use(sandbox);
}

void proxy_await_use(struct sandbox *sandbox)
{
    struct event_base *loop = sandbox->daemon->loop;
    struct runtime *runtime = &sandbox->runtime;
    struct proxy *proxy = &runtime->proxy;

    if (!proxy->timer)
        proxy->timer = must(evtimer_new(loop, on_timer, sandbox));
    for (size_t i = 0; i < runtime->services.count; i++) {
        if (!proxy->wakers[i])
            proxy->wakers[i] =
                must(event_new(loop, runtime->services.fds[i], EV_READ, on_first_use, sandbox));
        event_add(proxy->wakers[i], NULL);
    }
}

void proxy_send_policy(struct sandbox *sandbox, struct call *call)
{
    struct proxy *proxy = &sandbox->runtime.proxy;

    if (call)
        LIST_INSERT_HEAD(&proxy->awaiting_policy, call, waiting);
    if (!proxy->channel.event)
        answer_waiting(sandbox);
    else if (!send_policy(sandbox))
        end_proxy(sandbox);
}

void proxy_stop(struct sandbox *sandbox)
{
    struct proxy *proxy = &sandbox->runtime.proxy;
    int64_t deadline = clock_now() + LAST_WORDS_MS;

    /* It answers the end of the channel with the events that it still holds. */
    if (proxy->channel.event)
        shutdown(proxy->channel.fd, SHUT_WR);
    while (proxy->channel.event && clock_now() < deadline &&
           poll(&(struct pollfd){.fd = proxy->channel.fd, .events = POLLIN}, 1, LAST_WORDS_MS) > 0)
        proxy_drain(sandbox);
    end_proxy(sandbox);
    for (size_t i = 0; i < ARRAY_SIZE(proxy->wakers); i++) {
        if (proxy->wakers[i])
            event_free(proxy->wakers[i]);
    }
    if (proxy->timer)
        event_free(proxy->timer);
}
