#include "http/proxy.h"

#include "http/session.h"

struct proxy *proxy_new(const struct proxy_options *options)
{
    struct proxy *proxy = xcalloc(1, sizeof(*proxy));

    proxy->options = *options;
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
