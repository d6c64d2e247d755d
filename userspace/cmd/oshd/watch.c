#include "cmd/oshd/watch.h"

#include "base/memory.h"

void watch_start(struct watch *watch, struct event_base *loop, int fd, event_callback_fn callback,
                 void *context)
{
    watch->fd = fd;
    watch->event = must(event_new(loop, fd, EV_READ | EV_PERSIST, callback, context));
    event_add(watch->event, NULL);
}

void watch_stop(struct watch *watch)
{
    if (watch->event) {
        event_free(TAKE(watch->event));
        close_fd(&watch->fd);
    }
}
