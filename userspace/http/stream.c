#include "http/stream.h"

#include <netinet/tcp.h>
#include <openssl/ssl.h>

#include "base/address.h"
#include "base/memory.h"
#include "http/stream_tls.h"

/* Smaller writes are gathered into one TLS record; larger ones are not worth copying. */
#define GATHERED_WRITE_MAX 4096

static void on_event(evutil_socket_t fd, short what, void *context)
{
    struct stream *stream = context;

    (void)fd;
    if (what & EV_READ)
        stream->readable = true;
    if (what & EV_WRITE)
        stream->blocked = stream->connecting = false;
    if (what & EV_TIMEOUT) {
        stream->overdue = true;
        if (!stream_is_established(stream))
            stream_fail(stream, strerror(ETIMEDOUT));
    }
    stream->wake(stream->owner);
}

static void reset_on_close(int fd, bool reset)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = reset},
               sizeof(struct linger));
}

static struct stream *allocate(struct event_base *base, int fd, void (*wake)(void *), void *owner)
{
    struct stream *stream = xcalloc(1, sizeof(*stream));

    stream->fd = fd;
    stream->wake = wake;
    stream->owner = owner;
    stream->read_event = must(event_new(base, fd, EV_READ | EV_PERSIST, on_event, stream));
    stream->write_event = must(event_new(base, fd, EV_WRITE | EV_PERSIST, on_event, stream));
    stream->timer = must(evtimer_new(base, on_event, stream));
    return stream;
}

struct stream *stream_new(struct event_base *base, int fd, void (*wake)(void *), void *owner)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    /* Set from the start, so that not even a crash of the proxy looks like a clean end. */
    reset_on_close(fd, true);
    return allocate(base, fd, wake, owner);
}

struct stream *stream_dial(struct event_base *base, const struct osh_address *address,
                           uint16_t port, void (*wake)(void *), void *owner)
{
    struct sockaddr_storage peer;
    socklen_t size = address_to_sockaddr(address, port, &peer);
    int fd = socket(peer.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int error = fd < 0 || connect(fd, (struct sockaddr *)&peer, size) < 0 ? errno : EINPROGRESS;
    struct stream *stream = stream_new(base, fd, wake, owner);

    stream->connecting = true;
    if (error == EINPROGRESS)
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    else
        stream_fail(stream, strerror(error));
    return stream;
}

struct stream *stream_await_carrier(struct event_base *base, void (*wake)(void *), void *owner)
{
    struct stream *stream = allocate(base, -1, wake, owner);

    stream->connecting = stream->blocked = true;
    return stream;
}

void stream_take_carrier(struct stream *stream, struct stream *carrier)
{
    stream_clear_deadline(carrier);
    stream->carrier = carrier;
}

static void free_one(struct stream *stream)
{
    event_free(stream->read_event);
    event_free(stream->write_event);
    event_free(stream->timer);
    SSL_free(stream->tls);
    close_fd(&stream->fd);
    buffer_free(&stream->in);
    buffer_free(&stream->plain);
    buffer_free(&stream->wire);
    buffer_free(&stream->unread);
    free(stream);
}

void stream_free(struct stream *stream)
{
    if (stream->carrier)
        free_one(stream->carrier);
    free_one(stream);
}

static void note_failure(struct stream *stream, const char *why)
{
    if (!stream->failure)
        stream->failure = why;
}

static void abandon_output(struct stream *stream)
{
    stream->output_over = true;
    buffer_reset(&stream->plain);
    buffer_reset(&stream->wire);
}

void stream_fail(struct stream *stream, const char *why)
{
    note_failure(stream, why);
    stream->end = STREAM_FAILED;
    /* WIRE may hold a TLS alert that explains the failure: it gets one chance to leave. */
    if (stream->handshaking && stream->fd >= 0 && buffer_size(&stream->wire) > 0) {
        struct bytes alert = buffer_bytes(&stream->wire);
        (void)send(stream->fd, alert.data, alert.size, MSG_NOSIGNAL);
    }
    abandon_output(stream);
}

static size_t read_carrier(struct stream *stream, void *data, size_t size)
{
    struct stream *carrier = stream->carrier;
    struct bytes in = buffer_bytes(&carrier->in), part = bytes_take_at_most(&in, size);

    memcpy(data, part.data, part.size);
    buffer_consume(&carrier->in, part.size);
    stream->readable = in.size > 0;
    /* Many proxies send no close_notify. As on a socket, only what is inside can vouch for an end.
     */
    if (part.size == 0 && carrier->end != STREAM_OPEN)
        stream->socket_end = carrier->end == STREAM_FAILED ? STREAM_FAILED : STREAM_CLOSED;
    return part.size;
}

size_t stream_read_socket(struct stream *stream, void *data, size_t size)
{
    if (!stream->readable || stream->socket_end != STREAM_OPEN)
        return 0;
    if (stream->carrier)
        return read_carrier(stream, data, size);
    /* Events are level-triggered, so what is left waits its turn behind other connections. */
    stream->readable = false;
    ssize_t got = recv(stream->fd, data, size, 0);
    if (got > 0)
        return got;
    if (got == 0) {
        stream->socket_end = stream->was_reset ? STREAM_FAILED : STREAM_CLOSED;
    } else if (errno != EAGAIN && errno != EINTR) {
        note_failure(stream, strerror(errno));
        stream->socket_end = STREAM_FAILED;
    }
    return 0;
}

static bool wants_input(const struct stream *stream)
{
    return stream->end == STREAM_OPEN && buffer_size(&stream->in) < STREAM_WINDOW;
}

static void receive(struct stream *stream)
{
    if (stream->tls) {
        stream_decrypt(stream);
    } else if (stream->readable) {
        size_t room = STREAM_WINDOW - buffer_size(&stream->in);
        buffer_commit(&stream->in,
                      stream_read_socket(stream, buffer_reserve(&stream->in, room), room));
        stream->end = stream->socket_end;
    }
}

static void encrypt_gathered(struct stream *stream)
{
    if (stream->handshaking || buffer_size(&stream->plain) == 0)
        return;
    stream_encrypt(stream, buffer_bytes(&stream->plain));
    buffer_reset(&stream->plain);
}

void stream_write(struct stream *stream, struct bytes bytes)
{
    if (stream->output_over || stream->finish != STREAM_OPEN)
        return;
    if (!stream->tls) {
        buffer_add(&stream->wire, bytes);
    } else if (stream->handshaking || bytes.size <= GATHERED_WRITE_MAX) {
        buffer_add(&stream->plain, bytes);
    } else {
        encrypt_gathered(stream);
        stream_encrypt(stream, bytes);
    }
}

void stream_finish(struct stream *stream, enum stream_end how)
{
    if (stream->finish == STREAM_OPEN)
        stream->finish = how;
}

static bool send_wire(struct stream *stream)
{
    struct bytes wire = buffer_bytes(&stream->wire);

    if (wire.size == 0 || stream->blocked)
        return false;
    if (stream->carrier) {
        stream_write(stream->carrier, wire);
        buffer_reset(&stream->wire);
        return true;
    }
    ssize_t sent = send(stream->fd, wire.data, wire.size, MSG_NOSIGNAL);
    if (sent >= 0) {
        buffer_consume(&stream->wire, sent);
        stream->connecting = false;
    } else if (errno != EAGAIN && errno != EINTR) {
        /*
         * Input stays open, as a peer that stopped reading may have said why. A socket reports an
         * error only once, so recv will now show a mere end. EPIPE means that a FIN did come first.
         */
        stream->was_reset = errno != EPIPE;
        note_failure(stream, strerror(errno));
        abandon_output(stream);
    }
    stream->blocked = buffer_size(&stream->wire) > 0;
    return sent > 0;
}

static void end_output(struct stream *stream)
{
    if (stream->carrier) {
        stream_finish(stream->carrier,
                      stream->finish == STREAM_FAILED ? STREAM_FAILED : STREAM_CLOSED);
        return;
    }
    if (stream->finish != STREAM_FAILED) {
        reset_on_close(stream->fd, false);
        shutdown(stream->fd, SHUT_WR);
    }
    stream->output_over = true;
}

static bool transmit(struct stream *stream)
{
    bool finishing = stream->finish != STREAM_OPEN && stream_is_established(stream);

    encrypt_gathered(stream);
    if (finishing && stream->tls && stream->finish == STREAM_CLOSED && !stream->output_over)
        stream_encrypt_close(stream);
    bool sent = send_wire(stream);
    if (finishing && !stream->output_over && stream_own_backlog(stream) == 0)
        end_output(stream);
    return sent;
}

static void watch(struct event *event, bool *watching, bool wanted)
{
    if (wanted == *watching || event_get_fd(event) < 0)
        return;
    *watching = wanted;
    if ((wanted ? event_add(event, NULL) : event_del(event)) < 0 && wanted)
        must(NULL); /* the kernel is out of memory, and the connection would hang unnoticed */
}

static bool sync_one(struct stream *stream)
{
    size_t had = buffer_size(&stream->in);
    enum stream_end end = stream->end;
    bool output_over = stream->output_over, sent = false;

    if (wants_input(stream))
        receive(stream);
    if (!stream->output_over)
        sent = transmit(stream);
    watch(stream->read_event, &stream->watching_read, wants_input(stream));
    watch(stream->write_event, &stream->watching_write,
          !stream->output_over && (stream->blocked || stream->connecting));
    return sent || buffer_size(&stream->in) != had || stream->end != end ||
           stream->output_over != output_over;
}

/* Learns from the carrier what events would tell of a socket. */
static void follow_carrier(struct stream *stream)
{
    const struct stream *carrier = stream->carrier;

    stream->readable = buffer_size(&carrier->in) > 0 || carrier->end != STREAM_OPEN;
    stream->connecting = carrier->connecting;
    stream->blocked = stream_is_congested(carrier);
    if (carrier->failure)
        note_failure(stream, carrier->failure);
    if (carrier->output_over)
        abandon_output(stream);
}

bool stream_sync(struct stream *stream)
{
    if (!stream->carrier)
        return sync_one(stream);

    bool changed = sync_one(stream->carrier);
    follow_carrier(stream);
    changed |= sync_one(stream);
    return sync_one(stream->carrier) || changed;
}

void stream_poll(struct stream *stream)
{
    (stream->carrier ?: stream)->readable = true;
}

void stream_set_deadline(struct stream *stream, unsigned milliseconds)
{
    struct timeval wait = {milliseconds / 1000, milliseconds % 1000 * 1000L};

    stream->overdue = false;
    stream->has_deadline = true;
    evtimer_add(stream->timer, &wait);
}

void stream_clear_deadline(struct stream *stream)
{
    if (stream->has_deadline)
        evtimer_del(stream->timer);
    stream->overdue = stream->has_deadline = false;
}
