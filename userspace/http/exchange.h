/*
 * One request and its response, whatever version of HTTP either side speaks. It has a leg towards
 * the client, which owns it, and a leg towards a server once it is allowed and one is free.
 *
 * Nothing is freed or closed under these calls: they leave that to each side's next turn.
 */
#pragma once

#include "http/session.h"

struct leg {
    const struct leg_ops *ops;
    struct exchange *exchange; /* NULL once the leg has no more part in it */
};

/* How to send on a leg. TRAILERS is a head with only fields, or NULL. */
struct leg_ops {
    void (*send_head)(struct leg *leg, struct head *head);
    void (*send_data)(struct leg *leg, struct bytes data);
    void (*send_end)(struct leg *leg, const struct head *trailers);
    /* So that the other end cannot take what it got for all there was. */
    void (*abort)(struct leg *leg, enum stream_end how);
    bool (*is_congested)(const struct leg *leg);
    /* Server legs only, and optional: the client has closed its side of the connection. */
    void (*send_half_close)(struct leg *leg, enum stream_end how);
    /* Client legs only, and optional: no server acted on the request, so it may be sent again. */
    void (*send_back)(struct leg *leg);
};

enum exchange_stage {
    EXCHANGE_UNUSED,
    EXCHANGE_HOLDING, /* its body, which has to be read before the verdict */
    EXCHANGE_WAITING, /* for a server */
    EXCHANGE_FORWARDING,
    EXCHANGE_OVER,
};

struct exchange {
    struct session *session;
    enum exchange_stage stage;
    struct leg *client, *server;
    struct request request;
    size_t body_wanted;
    struct buffer unsent; /* of the body, come while it waited */
    struct field_list trailers;
    unsigned attempts;
    bool request_ended, client_left;
    bool has_streamed; /* a part of the body is gone, so it cannot be sent again */
    bool is_responding, response_ended;
    TAILQ_ENTRY(exchange) link;
};

void exchange_init(struct exchange *exchange, struct session *session, struct leg *client);
/* Aborts what is under way. A reset one is ready for another request. */
void exchange_reset(struct exchange *exchange);
void exchange_free(struct exchange *exchange);

/* From the client's leg. */
void exchange_take_request(struct exchange *exchange, struct head *head);
void exchange_take_half_close(struct exchange *exchange, enum stream_end how);

/* From either leg, for the other. */
void leg_pass_data(struct leg *from, struct bytes data);
void leg_pass_end(struct leg *from, const struct head *trailers);
bool leg_must_wait(const struct leg *from);

/* From the server's leg. */
void exchange_attach(struct exchange *exchange, struct leg *server);
void exchange_take_response(struct exchange *exchange, struct head *head);
void exchange_complete(struct exchange *exchange);
/* Has it wait for another server, unless it has had enough of them or cannot be sent again. */
bool exchange_retry(struct exchange *exchange);
/* For one that the server promises not to have acted on: a retry, or else the client's own. */
bool exchange_take_back(struct exchange *exchange);

/* These end it: with a response of osh's own if none has begun, and else by cutting that short. */
void exchange_refuse(struct exchange *exchange, const struct refusal *refusal); /* and log it */
void exchange_fail(struct exchange *exchange, const struct refusal *refusal);
void exchange_blame_server(struct exchange *exchange, const char *error, const char *what,
                           const char *why);
void exchange_abort(struct exchange *exchange, enum stream_end how);

/* After a change of policy. */
bool exchange_may_go_on(struct exchange *exchange, struct refusal *refusal);
