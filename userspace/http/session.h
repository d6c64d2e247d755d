/* One connection from the sandbox, and the connection to a server that it may earn. */
#pragma once

#include <sys/queue.h>

#include "http/proxy.h"
#include "http/request.h"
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

/* Of a client that speaks HTTP/2. */
#define SESSION_EXCHANGES_MAX 128

#define HTTP2_OPENING "PRI * HTTP/2.0\r\n"

struct session {
    struct proxy *proxy;
    const struct phase *phase; /* NULL once it is over */
    bool has_moved;            /* something has changed that the phase should look at again */
    struct stream *client;
    struct stream *server; /* of a relay or a WebSocket; requests have SERVERS */
    struct tunnel *tunnel; /* how the server is reached, if the upstream proxy has a say */

    struct osh_caller caller;
    const char **binaries; /* into the caller's lineage, the executable first */
    size_t binary_count;

    struct name host;     /* whom the client asks for; at first, the address that it dialled */
    bool host_is_bound;   /* the address was once known to be this host's */
    bool is_to_this_host; /* the address is one of the host's own */
    size_t screened; /* of the client's input: sent on, yet kept to be read with what follows */
    bool refusal_reported;  /* so that it is not logged again with the request that hears of it */
    struct request request; /* that upgraded the connection */

    void *front; /* the state of the client's protocol, which owns the exchanges */
    void (*free_front)(void *front);
    TAILQ_HEAD(, exchange) exchanges;
    LIST_HEAD(, server) servers;
    bool server_lacks_http2;
    unsigned looks_left; /* at a socket that has had no event, before others get their turn */
    LIST_ENTRY(session) link;
};

void proxy_session_ended(struct proxy *proxy);

void session_start(struct proxy *proxy, int fd, const struct osh_caller *caller);
void session_review(struct session *session);
void session_free(struct session *session);

/* What the policy is asked about. It points into the session. */
struct connection session_connection(const struct session *session, const char *host);

void session_set_host(struct session *session, const struct name *host);
/* Lets go of every exchange, and of each server that has all that it is owed. */
void session_end_exchanges(struct session *session);

/* Connects the server stream of a relay. */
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
void session_report_request(struct session *session, const struct request *request,
                            enum osh_proxy_event_action action, const char *rule,
                            const char *reason);
void session_report_refusal(struct session *session, const struct refusal *refusal);

/* The phases that a session can enter. */
void identify_begin(struct session *session);
/* It moves on to HTTP/2 if the client opens with that. */
void http1_client_begin(struct session *session);
void http2_client_begin(struct session *session);
/* Bytes pass unread for as long as the policy allows that host, or that address, undecrypted. */
void relay_begin_named(struct session *session);
/* If a TLS hello does come, its server name is judged before the server gets it. */
void relay_begin_opaque(struct session *session);
/* The same, for as long as it allows the request that upgraded the connection. */
void relay_begin_upgraded(struct session *session);
