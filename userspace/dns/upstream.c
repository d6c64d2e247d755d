#include "dns/upstream.h"

#include <ares.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "base/address.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/route.h"

#define FIRST_TRY_MS 2000
#define TRIES 2

struct watch {
    struct event *event;
    LIST_ENTRY(watch) link;
};

struct upstream {
    struct event_base *base;
    const char *nameservers;
    ares_channel channel; /* lasts while lookups do, so that resolv.conf is read again */
    size_t running;
    struct event *timer;
    LIST_HEAD(, watch) watches;
};

struct job {
    struct upstream *upstream;
    const char *name;
    upstream_callback *callback;
    void *context;
};

static void close_channel(struct upstream *upstream)
{
    if (upstream->channel)
        ares_destroy(TAKE(upstream->channel));
    evtimer_del(upstream->timer);
}

/* Follows every call into c-ares, whose channel cannot be destroyed from its own callbacks. */
static void settle(struct upstream *upstream)
{
    struct timeval wait;

    if (upstream->running == 0)
        close_channel(upstream);
    else if (ares_timeout(upstream->channel, NULL, &wait))
        evtimer_add(upstream->timer, &wait);
}

static void on_ready(evutil_socket_t fd, short what, void *context)
{
    struct upstream *upstream = context;

    ares_process_fd(upstream->channel, what & EV_READ ? fd : ARES_SOCKET_BAD,
                    what & EV_WRITE ? fd : ARES_SOCKET_BAD);
    settle(upstream);
}

static void on_socket_state(void *context, ares_socket_t fd, int readable, int writable)
{
    struct upstream *upstream = context;
    struct watch *watch;

    LIST_FOREACH (watch, &upstream->watches, link)
        if (event_get_fd(watch->event) == fd)
            break;
    if (watch) {
        LIST_REMOVE(watch, link);
        event_free(watch->event);
        free(watch);
    }
    if (readable || writable) {
        short what = EV_PERSIST | (readable ? EV_READ : 0) | (writable ? EV_WRITE : 0);
        watch = xcalloc(1, sizeof(*watch));
        watch->event = must(event_new(upstream->base, fd, what, on_ready, upstream));
        event_add(watch->event, NULL);
        LIST_INSERT_HEAD(&upstream->watches, watch, link);
    }
}

static int open_channel(struct upstream *upstream)
{
    /* Older c-ares ignores NOSEARCH in ares_getaddrinfo, and newer ignores an empty list. */
    struct ares_options options = {
        .flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES,
        .ndomains = 0,
        .lookups = "fb",
        .timeout = FIRST_TRY_MS,
        .tries = TRIES,
        .sock_state_cb = on_socket_state,
        .sock_state_cb_data = upstream,
    };
    int status =
        ares_init_options(&upstream->channel, &options,
                          ARES_OPT_FLAGS | ARES_OPT_DOMAINS | ARES_OPT_LOOKUPS |
                              ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB);

    if (status == ARES_SUCCESS && upstream->nameservers)
        status = ares_set_servers_ports_csv(upstream->channel, upstream->nameservers);
    return status;
}

static struct osh_address address_of(const struct ares_addrinfo_node *node)
{
    struct osh_address address;

    if (node->ai_family == AF_INET)
        return address_from_ipv4(ntohl(((struct sockaddr_in *)node->ai_addr)->sin_addr.s_addr));
    memcpy(&address, &((struct sockaddr_in6 *)node->ai_addr)->sin6_addr, sizeof(address));
    return address;
}

/* The families take turns, so that a long list of one cannot crowd out the other. */
static void collect(const struct ares_addrinfo *found, struct osh_address *addresses,
                    struct answer *answer)
{
    const struct ares_addrinfo_node *next[] = {found->nodes, found->nodes};
    static const int families[] = {AF_INET, AF_INET6};

    for (size_t turn = 0; (next[0] || next[1]) && answer->count < OSH_NAME_ADDRESSES_MAX;
         turn = !turn) {
        while (next[turn] && next[turn]->ai_family != families[turn])
            next[turn] = next[turn]->ai_next;
        if (!next[turn])
            continue;
        addresses[answer->count++] = address_of(next[turn]);
        answer->ttl = MIN(answer->ttl, (uint32_t)next[turn]->ai_ttl);
        next[turn] = next[turn]->ai_next;
    }
}

static bool is_in_hosts_file(const struct job *job)
{
    struct hostent *entry;

    if (ares_gethostbyname_file(job->upstream->channel, job->name, AF_UNSPEC, &entry) !=
        ARES_SUCCESS)
        return false;
    ares_free_hostent(entry);
    return true;
}

/* Root writes the hosts file, but a name's owner can point it at anything. */
static uint32_t find_rebound(const struct job *job, const struct answer *answer)
{
    uint32_t own = 0;

    for (size_t i = 0; i < answer->count; i++)
        own |= (uint32_t)route_stays_on_host(&answer->addresses[i]) << i;
    return own && !is_in_hosts_file(job) ? own : 0;
}

static void on_result(void *context, int status, int timeouts, struct ares_addrinfo *found)
{
    AUTO_FREE struct job *job = context;
    struct osh_address addresses[OSH_NAME_ADDRESSES_MAX];
    struct answer answer = {.code = ns_r_servfail, .ttl = UINT32_MAX, .addresses = addresses};

    (void)timeouts;
    if (found) {
        collect(found, addresses, &answer);
        ares_freeaddrinfo(found);
        answer.rebound = find_rebound(job, &answer);
    }
    if (answer.count > 0)
        answer.code = ns_r_noerror;
    else if (status == ARES_SUCCESS || status == ARES_ENOTFOUND || status == ARES_ENODATA)
        answer.code = ns_r_nxdomain;
    job->upstream->running--;
    job->callback(job->context, &answer);
}

void upstream_look_up(struct upstream *upstream, const char *name, upstream_callback *callback,
                      void *context)
{
    static const struct ares_addrinfo_hints hints = {.ai_family = AF_UNSPEC,
                                                     .ai_flags = ARES_AI_NOSORT};
    struct job *job = xcalloc(1, sizeof(*job));
    int status = upstream->channel ? ARES_SUCCESS : open_channel(upstream);

    *job = (struct job){upstream, name, callback, context};
    upstream->running++;
    if (status == ARES_SUCCESS)
        ares_getaddrinfo(upstream->channel, name, NULL, &hints, on_result, job);
    else
        on_result(job, status, 0, NULL);
    settle(upstream);
}

struct upstream *upstream_new(struct event_base *base, const char *nameservers)
{
    struct upstream *upstream = xcalloc(1, sizeof(*upstream));

    upstream->base = base;
    upstream->nameservers = nameservers;
    upstream->timer = must(evtimer_new(base, on_ready, upstream));
    return upstream;
}

void upstream_free(struct upstream *upstream)
{
    close_channel(upstream);
    event_free(upstream->timer);
    free(upstream);
}
