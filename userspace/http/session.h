/* One connection from the sandbox, and the connection to a server that it may earn. */
#pragma once

#include <sys/queue.h>

#include "http/head.h"
#include "http/proxy.h"
#include "http/stream.h"

struct proxy {
    struct proxy_options options;
    const struct policy *policy;
    struct gateway *gateway; /* if there is an upstream proxy */
    LIST_HEAD(, session) sessions;
    struct buffer scratch; /* for text that is used at once */
    struct event *trim;    /* gives memory back, a while after a session has ended */
};

struct session;

/* What a session is busy with. Each protocol is one of these. */
struct phase {
    /* Moves what bytes it can between the streams' buffers. It may enter another phase. */
    void (*advance)(struct session *session);
    /* After a change of policy: whether what is under way may go on. NULL means yes. */
    bool (*review)(struct session *session, struct refusal *refusal);
};

/* A request that was judged, in the form that the server gets. */
struct request {
    const char *method; /* NULL if there is none */
    struct origin origin;
    struct request_target target;
    struct http_request asked; /* as the policy sees it */
};

struct session {
    struct proxy *proxy;
    const struct phase *phase; /* NULL once it is over */
    struct stream *client, *server;
    struct tunnel *tunnel; /* how the server is reached, if the upstream proxy has a say */

    struct osh_caller caller;
    const char **binaries; /* into the caller's lineage, the executable first */
    size_t binary_count;

    struct name host;     /* whom the client asks for; at first, the address that it dialled */
    bool host_is_bound;   /* the address was once known to be this host's */
    bool is_to_this_host; /* the address is one of the host's own */
    size_t screened; /* of the client's input: sent on, yet kept to be read with what follows */
    bool refusal_reported; /* so that it is not logged again with the request that hears of it */
    struct request request;
    struct exchange *exchange; /* HTTP/1's own state */
    LIST_ENTRY(session) link;
};

void proxy_session_ended(struct proxy *proxy);

void session_start(struct proxy *proxy, int fd, const struct osh_caller *caller);
void session_review(struct session *session);
void session_free(struct session *session);

/* What the policy is asked about. It points into the session. */
struct connection session_connection(const struct session *session, const char *host);

void session_set_host(struct session *session, const struct name *host);
void session_clear_request(struct session *session);

/* Connects to the server, under TLS if the client's was terminated. */
void session_dial(struct session *session);
/* A bare connection, straight to the address that the client dialled. */
struct stream *session_dial_address(struct session *session);
/* Lets go of the server, if there is one. Unless HOW is a failure it gets an orderly close. */
void session_hang_up(struct session *session, enum stream_end how);
/* Delivers what is queued for the client, and ends the session in this way. */
void session_close(struct session *session, enum stream_end how);

/* Logs the request, or the connection if there is none. RULE and REASON may be NULL. */
void session_report(struct session *session, enum osh_proxy_event_action action, const char *rule,
                    const char *reason);
void session_report_refusal(struct session *session, const struct refusal *refusal);

/* The phases that a session can enter. */
void identify_begin(struct session *session);
void http1_begin(struct session *session);
void exchange_free(struct exchange *exchange);
/* Bytes pass unread for as long as the policy allows that host, or that address, undecrypted. */
void relay_begin_named(struct session *session);
/* If a TLS hello does come, its server name is judged before the server gets it. */
void relay_begin_opaque(struct session *session);
/* The same, for as long as it allows the request that upgraded the connection. */
void relay_begin_upgraded(struct session *session);
