/*
 * The kernel ends a temporary rule by itself, at a deadline in the generation's header. What is
 * left for oshd is to set that deadline, and to tidy up after it.
 */
#include "policy/expiry.h"

#include <sys/param.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "cmd/oshd/sandbox.h"

#define NS_PER_MS 1000000LL
#define NS_PER_SECOND 1000000000LL
#define RETRY_NS NS_PER_SECOND
#define FURTHEST_MS (INT64_MAX / 2 / NS_PER_MS)

static uint64_t boot_time(void)
{
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static const struct osh_generation *published(const struct sandbox *sandbox)
{
    static const struct osh_generation none;
    uint64_t generation = sandbox->runtime.slot ? sandbox->runtime.slot->generation : 0;
    const uint8_t *arena = sandbox->daemon->kernel.arena->bytes;

    return generation ? (const void *)&arena[OSH_GENERATION_OFFSET(generation)] : &none;
}

void expiry_set_deadlines(const struct sandbox *sandbox, struct osh_generation *next)
{
    const struct osh_generation *current = published(sandbox);
    uint64_t boot_now = boot_time(), latest = UINT64_MAX;
    int64_t now = clock_now();

    for (size_t i = next->expiry_count; i-- > 0;) {
        struct osh_expiry *expiry = &next->expiries[i];
        int64_t left = MIN(expiry->time - now, FURTHEST_MS);

        latest = MIN(latest, left > 0 ? boot_now + left * NS_PER_MS : 0);
        /* Setting the clock back must not buy a running grant more time. */
        for (size_t j = 0; j < current->expiry_count; j++) {
            if (current->expiries[j].time == expiry->time)
                latest = MIN(latest, current->expiries[j].deadline);
        }
        expiry->deadline = latest;
    }
}

int expiry_next_revision(const struct sandbox *sandbox, struct revision *next, struct error *error)
{
    const struct osh_generation *header = published(sandbox);
    const struct extensions *osh = &sandbox->revision.policy->osh;
    size_t lapsed = osh_lapsed_count(header, boot_time());

    if (lapsed == 0)
        return error_set(error, EALREADY, "no rule of sandbox %s has expired", sandbox->name);

    AUTO_JSON json_t *document = must(json_deep_copy(sandbox->revision.document));
    AUTO_JSON json_t *unbound = json_deep_copy(sandbox->revision.unbound);
    for (size_t i = 0; i < osh->expires.count; i++) {
        if (osh->expires.items[i].time > header->expiries[lapsed - 1].time)
            continue;
        document_remove_rule(document, osh->expires.items[i].key);
        document_remove_rule(unbound, osh->expires.items[i].key);
    }
    return revision_parse(document, unbound, "expiry", next, error);
}

/* Also rearms it, which clears it. */
static void on_timer(evutil_socket_t timer, short what, void *context)
{
    const struct daemon *daemon = context;
    struct sandbox *sandbox;
    uint64_t now = boot_time(), next = 0;

    (void)what;
    TAILQ_FOREACH (sandbox, &daemon->sandboxes, link) {
        const struct osh_generation *header = published(sandbox);
        if (header->expiry_count == 0)
            continue;
        uint64_t due = header->expiries[0].deadline;
        if (due <= now) {
            /* A new generation brings us back here; this is for when there is none. */
            revision_expire(sandbox);
            due = now + RETRY_NS;
        }
        next = MIN(next ?: due, due);
    }
    struct itimerspec when = {
        .it_value = {(time_t)(next / NS_PER_SECOND), (long)(next % NS_PER_SECOND)}};
    timerfd_settime(timer, TFD_TIMER_ABSTIME, &when, NULL);
}

void expiry_watch(struct daemon *daemon)
{
    static struct watch timer;

    if (!timer.event) {
        /* The event loop's own timers stand still during a suspend. */
        int fd = timerfd_create(CLOCK_BOOTTIME, TFD_NONBLOCK | TFD_CLOEXEC);
        if (fd < 0) {
            complain("temporary rules will end, but stay in the policy: no timer: %s",
                     strerror(errno));
            return;
        }
        watch_start(&timer, daemon->loop, fd, on_timer, daemon);
    }
    event_active(timer.event, EV_READ, 0);
}
