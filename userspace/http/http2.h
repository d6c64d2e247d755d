/*
 * One HTTP/2 connection on nghttp2, towards a client or a server: its frames and its flow control.
 * A stream's window opens only as fast as the other leg takes its bytes.
 */
#pragma once

#include <nghttp2/nghttp2.h>

#include "http/exchange.h"

struct http2_leg {
    struct leg leg;
    struct http2 *http2;
    int32_t id;

    bool is_oversized, has_head, input_is_over;
    bool has_length;
    uint64_t remaining;
    size_t unacknowledged;

    struct buffer unsent;
    struct field_list trailers;
    enum stream_end ending; /* what follows UNSENT */
    bool is_deferred;
    LIST_ENTRY(http2_leg) link;
};

/* What differs between the two sides. */
struct http2_role {
    /* For a stream that the peer opens. NULL towards a server. */
    struct http2_leg *(*open)(struct http2 *http2);
    /* Makes a head of the fields received, and calls http2_expect_body if it is final. */
    void (*take_head)(struct http2_leg *leg, bool ends);
    void (*take_fault)(struct http2_leg *leg, const struct refusal *refusal);
    /* Frees it. ERROR is HTTP/2's code, or HTTP2_CONNECTION_ENDED. */
    void (*close)(struct http2_leg *leg, uint32_t error);
    size_t head_max;
    int32_t window;
};

#define HTTP2_CONNECTION_ENDED UINT32_MAX

struct http2 {
    const struct http2_role *role;
    struct session *session;
    struct stream *stream;
    nghttp2_session *frames;
    LIST_HEAD(, http2_leg) legs;
    size_t leg_count;
    struct field_list received; /* no other frame can come between the parts of a head */
    const char *fault; /* why the connection was given up, if the peer broke the protocol */
};

void http2_init(struct http2 *http2, const struct http2_role *role, struct session *session,
                struct stream *stream);
void http2_clear(struct http2 *http2);

void http2_receive(struct http2 *http2);
void http2_transmit(struct http2 *http2);
bool http2_is_over(const struct http2 *http2);

void http2_add_leg(struct http2 *http2, struct http2_leg *leg, const struct leg_ops *ops);
void http2_expect_body(struct http2_leg *leg, const struct head *head);
/* What to give nghttp2 with HEAD: NULL if nothing follows it, or else PROVIDER, filled in. */
nghttp2_data_provider *http2_provide_body(struct http2_leg *leg, const struct head *head,
                                          nghttp2_data_provider *provider);

/* For a struct leg_ops. */
void http2_send_data(struct leg *leg, struct bytes data);
void http2_send_end(struct leg *leg, const struct head *trailers);
bool http2_is_congested(const struct leg *leg);

/* Resets the stream once what is queued has been sent. */
void http2_fail(struct http2_leg *leg);
/* Resets it now, and hears no more of it. */
void http2_reset(struct http2_leg *leg, uint32_t error);
