#include "http/audit.h"

#include <sys/param.h>
#include <sys/socket.h>

#include "base/memory.h"

#define BATCH_MICROSECONDS 10000
/* While oshd is behind, the rest of the queue is kept for denials. */
#define ALLOWED_QUEUE_MAX (AUDIT_QUEUE_MAX / 2)

struct audit {
    int channel;
    struct event *timer, *writable;
    bool stalled;
    uint32_t lost;
    size_t count;
    struct osh_proxy_event queue[AUDIT_QUEUE_MAX];
};

static struct bytes cut(struct bytes text, size_t capacity)
{
    return bytes_take_at_most(&text, capacity - 1);
}

static bool holds(const char *field, size_t capacity, struct bytes text)
{
    text = cut(text, capacity);
    return field[text.size] == '\0' && memcmp(field, text.data, text.size) == 0;
}

#define HOLDS(event, line, field) holds((event)->field, sizeof((event)->field), (line)->field)
#define STORE(event, line, field)                                             \
    bytes_to_text(cut((line)->field, sizeof((event)->field)), (event)->field, \
                  sizeof((event)->field))

static bool merge(struct audit *audit, const struct audit_line *line)
{
    for (size_t i = audit->count; i-- > 0;) {
        struct osh_proxy_event *event = &audit->queue[i];
        if (event->pid == line->pid && event->action == line->action && event->kind == line->kind &&
            event->count < UINT32_MAX && HOLDS(event, line, target) && HOLDS(event, line, binary) &&
            HOLDS(event, line, rule) && HOLDS(event, line, reason)) {
            event->count++;
            return true;
        }
    }
    return false;
}

static void append(struct audit *audit, const struct audit_line *line, uint32_t count)
{
    struct osh_proxy_event *event = &audit->queue[audit->count++];

    *event = (struct osh_proxy_event){
        .header.type = OSH_PROXY_EVENT,
        .kind = line->kind,
        .action = line->action,
        .pid = line->pid,
        .count = count,
    };
    STORE(event, line, binary);
    STORE(event, line, target);
    STORE(event, line, rule);
    STORE(event, line, reason);
}

static void admit_losses(struct audit *audit)
{
    struct audit_line line = {
        .kind = OSH_PROXY_EVENT_NET,
        .action = OSH_PROXY_AUDIT,
        .target = bytes_of("lost events"),
        .reason = bytes_of("the proxy had more events than oshd could take"),
    };

    append(audit, &line, audit->lost);
    audit->lost = 0;
}

static void flush(struct audit *audit, int flags)
{
    while (audit->count > 0 && !audit->stalled) {
        size_t batch = MIN(audit->count, OSH_PROXY_EVENTS_MAX);
        if (send(audit->channel, audit->queue, batch * sizeof(*audit->queue),
                 flags | MSG_NOSIGNAL) < 0) {
            audit->stalled = true;
            event_add(audit->writable, NULL);
            return;
        }
        audit->count -= batch;
        memmove(audit->queue, &audit->queue[batch], audit->count * sizeof(*audit->queue));
        if (audit->count == 0 && audit->lost > 0)
            admit_losses(audit);
    }
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
    struct audit *audit = context;

    (void)fd;
    if (what & EV_WRITE)
        audit->stalled = false;
    flush(audit, MSG_DONTWAIT);
}

void audit_record(struct audit *audit, const struct audit_line *line)
{
    bool allowed = line->action == OSH_PROXY_ALLOW;

    if (merge(audit, line))
        return;
    if (audit->count < (allowed ? ALLOWED_QUEUE_MAX : AUDIT_QUEUE_MAX))
        append(audit, line, 1);
    else if (audit->lost < UINT32_MAX)
        audit->lost++;

    if (!allowed || audit->count >= OSH_PROXY_EVENTS_MAX)
        flush(audit, MSG_DONTWAIT);
    else if (!evtimer_pending(audit->timer, NULL))
        evtimer_add(audit->timer, &(struct timeval){.tv_usec = BATCH_MICROSECONDS});
}

void audit_drain(struct audit *audit)
{
    audit->stalled = false;
    flush(audit, 0);
}

struct audit *audit_new(struct event_base *base, int channel)
{
    struct audit *audit = xcalloc(1, sizeof(*audit));

    audit->channel = channel;
    audit->timer = must(evtimer_new(base, on_event, audit));
    audit->writable = must(event_new(base, channel, EV_WRITE, on_event, audit));
    return audit;
}

void audit_free(struct audit *audit)
{
    event_free(audit->timer);
    event_free(audit->writable);
    free(audit);
}
