/*
 * One TCP connection, plain or TLS, as a queue of bytes in and a queue of bytes out.
 *
 * An event only notes what became ready and wakes the owner, which calls stream_sync to do the
 * I/O. So nothing is ever freed under a callback, a wake-up costs one recv and one send, and the
 * poll set changes only when back-pressure starts or stops.
 */
#pragma once

#include <event2/event.h>
#include <openssl/types.h>

#include "base/bytes.h"
#include "osh/address.h"

/* Reading pauses when this much is unconsumed, and writers pause when this much is unsent. */
#define STREAM_WINDOW 65536

/* How one direction ended. Each is passed on as itself, so a failure never looks like an end. */
enum stream_end {
    STREAM_OPEN,
    STREAM_CLOSED, /* FIN, after close_notify if there is TLS */
    STREAM_CUT,    /* FIN under TLS, with no close_notify */
    STREAM_FAILED, /* a reset */
};

struct stream {
    /* For the owner to read. It consumes from IN. */
    struct buffer in;
    enum stream_end end; /* of the input, once IN is empty */
    const char *failure; /* in words, if anything failed */
    bool output_over;    /* all is sent and finished, or nothing more can be */
    bool overdue;
    SSL *tls;

    int fd;
    struct stream *carrier; /* takes the place of the socket, and has one of its own */
    struct buffer plain;    /* written, and waiting to be encrypted */
    struct buffer wire;     /* waiting for the socket */
    struct buffer unread;   /* received before TLS began */
    enum stream_end socket_end, finish;
    bool connecting, handshaking, readable, blocked, was_reset, has_deadline;
    bool watching_read, watching_write;
    struct event *read_event, *write_event, *timer;
    void (*wake)(void *owner);
    void *owner;
};

/* Takes ownership of a connected, non-blocking socket. */
struct stream *stream_new(struct event_base *base, int fd, void (*wake)(void *), void *owner);

/* A failure to connect shows as a stream that has failed. Writing may begin at once. */
struct stream *stream_dial(struct event_base *base, const struct osh_address *address,
                           uint16_t port, void (*wake)(void *), void *owner);

/* A stream that is connecting until it is given a carrier. Writing may begin at once. */
struct stream *stream_await_carrier(struct event_base *base, void (*wake)(void *), void *owner);
/* Takes ownership of CARRIER, whose unconsumed input is the start of the stream's. */
void stream_take_carrier(struct stream *stream, struct stream *carrier);

/* WHY must outlast the stream. */
void stream_fail(struct stream *stream, const char *why);

/* Resets the connection, unless its output was finished and sent. */
void stream_free(struct stream *stream);

/* Takes ownership of TLS. What IN holds becomes the start of the handshake. */
void stream_start_tls(struct stream *stream, SSL *tls);

void stream_write(struct stream *stream, struct bytes bytes);

/* Ends the output in this way after what is queued. Only the first call counts. */
void stream_finish(struct stream *stream, enum stream_end how);

/* Does the I/O that is possible now, and says whether anything changed. */
bool stream_sync(struct stream *stream);

/* Has the next sync read the socket, without waiting for an event. */
void stream_poll(struct stream *stream);

/* At the deadline a stream that is not established fails; any other becomes overdue. */
void stream_set_deadline(struct stream *stream, unsigned milliseconds);
void stream_clear_deadline(struct stream *stream);

static inline bool stream_is_established(const struct stream *stream)
{
    return !stream->connecting && !stream->handshaking;
}

static inline size_t stream_own_backlog(const struct stream *stream)
{
    return buffer_size(&stream->plain) + buffer_size(&stream->wire);
}

static inline size_t stream_backlog(const struct stream *stream)
{
    return stream_own_backlog(stream) + (stream->carrier ? stream_own_backlog(stream->carrier) : 0);
}

static inline bool stream_is_congested(const struct stream *stream)
{
    return stream_backlog(stream) >= STREAM_WINDOW;
}

/* The input has ended, and all of it is consumed. */
static inline bool stream_is_drained(const struct stream *stream)
{
    return stream->end != STREAM_OPEN && buffer_size(&stream->in) == 0;
}
