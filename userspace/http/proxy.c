#include "http/proxy.h"

#include <malloc.h>

#include "http/gateway.h"
#include "http/session.h"

/* Without this, a proxy stays as large as its busiest moment for as long as its sandbox lives. */
static void on_trim(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    malloc_trim(0);
}

void proxy_session_ended(struct proxy *proxy)
{
    if (!evtimer_pending(proxy->trim, NULL))
        evtimer_add(proxy->trim, &(struct timeval){.tv_sec = 2});
}

struct proxy *proxy_new(const struct proxy_options *options)
{
    struct proxy *proxy = xcalloc(1, sizeof(*proxy));

    proxy->options = *options;
    proxy->trim = must(evtimer_new(options->base, on_trim, proxy));
    if (options->upstream_proxy)
        proxy->gateway = gateway_new(options->base, options->upstream_proxy);
    return proxy;
}

/* VISIT may free the session that it is given. */
static void visit_sessions(struct proxy *proxy, void (*visit)(struct session *))
{
    for (struct session *next, *session = LIST_FIRST(&proxy->sessions); session; session = next) {
        next = LIST_NEXT(session, link);
        visit(session);
    }
}

void proxy_free(struct proxy *proxy)
{
    visit_sessions(proxy, session_free);
    gateway_free(proxy->gateway);
    event_free(proxy->trim);
    buffer_free(&proxy->scratch);
    free(proxy);
}

void proxy_set_policy(struct proxy *proxy, const struct policy *policy)
{
    proxy->policy = policy;
    visit_sessions(proxy, session_review);
}

void proxy_add_connection(struct proxy *proxy, int fd, const struct osh_caller *caller)
{
    session_start(proxy, fd, caller);
}
