/* A descriptor that the event loop watches, and that is closed when the watch stops. */
#pragma once

#include <event2/event.h>

struct watch {
    int fd;
    struct event *event; /* NULL while it is stopped */
};

void watch_start(struct watch *watch, struct event_base *loop, int fd, event_callback_fn callback,
                 void *context);
void watch_stop(struct watch *watch);
