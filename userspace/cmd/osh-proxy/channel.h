/* The proxy's end of its socket to oshd. It never waits for oshd to read. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

#include "base/io.h"
#include "osh/proxy.h"

struct channel;

/* The handler may take descriptors out of FDS; the rest are closed. RECORD is NULL at the end. */
typedef void channel_handler(void *context, const struct osh_proxy_name *record,
                             struct fd_list *fds);

/* A record that is only a header reaches the handler padded with zeroes. NULL if FD is unfit. */
struct channel *channel_new(struct event_base *base, int fd, channel_handler *handler,
                            void *context);

/* Fails if oshd has left too much unread. */
bool channel_send(struct channel *channel, const void *record, size_t size);
