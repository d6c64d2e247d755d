/* Sends events to oshd, without ever waiting for it and in bounded memory. */
#pragma once

#include <event2/event.h>

#include "base/bytes.h"
#include "osh/proxy.h"

#define AUDIT_QUEUE_MAX 256

struct audit;

struct audit_line {
    enum osh_proxy_event_kind kind;
    enum osh_proxy_event_action action;
    uint32_t pid;
    struct bytes binary, target, rule, reason; /* cut to fit */
};

/* CHANNEL stays the caller's. */
struct audit *audit_new(struct event_base *base, int channel);
void audit_free(struct audit *audit);

/* What was allowed waits a few milliseconds for company. Anything else leaves at once. */
void audit_record(struct audit *audit, const struct audit_line *line);

/* Sends all that is held, before an exit. Only this waits for oshd, and only if CHANNEL blocks. */
void audit_drain(struct audit *audit);
