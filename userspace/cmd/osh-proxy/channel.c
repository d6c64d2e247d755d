#include "cmd/osh-proxy/channel.h"

#include <sys/socket.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/memory.h"

#define UNSENT_BYTES_MAX (1024UL * 1024)
#define SIZE_BYTES 2

struct channel {
    int fd;
    int spare; /* keeps a place for the next policy's descriptor, however many connections come */
    struct event *readable, *writable;
    struct buffer unsent; /* each record after its size */
    channel_handler *handler;
    void *context;
};

static bool is_well_formed(const struct osh_proxy_name *record, size_t size)
{
    if (size !=
        (record->header.type == OSH_PROXY_ANSWER ? sizeof(*record) : sizeof(record->header)))
        return false;
    return record->count <= OSH_NAME_ADDRESSES_MAX && memchr(record->name, 0, sizeof(record->name));
}

/* Takes all that is there, so that no connection is judged while news of its name is waiting. */
static void receive_all(struct channel *channel)
{
    for (;;) {
        CLEANUP(fd_list_close) struct fd_list fds = {0};
        struct osh_proxy_name record = {0};
        ssize_t size = io_receive(channel->fd, &record, sizeof(record), &fds);

        if (size == -EAGAIN)
            return;
        if (size > 0 && is_well_formed(&record, size)) {
            channel->handler(channel->context, &record, &fds);
            continue;
        }
        if (size != 0 && size != -ECONNRESET)
            complain("cannot read a record from oshd: %s",
                     strerror(size < 0 ? (int)-size : EPROTO));
        channel->handler(channel->context, NULL, &fds);
        return;
    }
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    struct channel *channel = context;

    (void)what;
    close_fd(&channel->spare);
    receive_all(channel);
    channel->spare = dup(fd);
}

static void flush(evutil_socket_t fd, short what, void *context)
{
    struct channel *channel = context;
    struct bytes unsent = buffer_bytes(&channel->unsent), record;

    (void)what;
    while (bytes_take_counted(&unsent, SIZE_BYTES, &record)) {
        if (send(fd, record.data, record.size, MSG_NOSIGNAL) < 0) {
            event_add(channel->writable, NULL);
            return;
        }
        buffer_consume(&channel->unsent, SIZE_BYTES + record.size);
    }
}

bool channel_send(struct channel *channel, const void *record, size_t size)
{
    if (buffer_size(&channel->unsent) > UNSENT_BYTES_MAX)
        return false;
    buffer_add_number(&channel->unsent, SIZE_BYTES, size);
    buffer_add(&channel->unsent, (struct bytes){record, size});
    flush(channel->fd, EV_WRITE, channel);
    return true;
}

struct channel *channel_new(struct event_base *base, int fd, channel_handler *handler,
                            void *context)
{
    if (evutil_make_socket_nonblocking(fd) < 0)
        return NULL;

    struct channel *channel = xcalloc(1, sizeof(*channel));
    *channel = (struct channel){.fd = fd, .spare = -1, .handler = handler, .context = context};
    channel->readable = must(event_new(base, fd, EV_READ | EV_PERSIST, on_readable, channel));
    channel->writable = must(event_new(base, fd, EV_WRITE, flush, channel));
    event_priority_set(channel->readable, 0);
    event_add(channel->readable, NULL);
    return channel;
}
