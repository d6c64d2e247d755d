/* Looks names up in the hosts file and then at the host's nameservers, with no search domains. */
#pragma once

#include <event2/event.h>

#include "dns/message.h"

struct upstream;

/* Called exactly once for each lookup, perhaps before upstream_look_up returns. */
typedef void upstream_callback(void *context, const struct answer *answer);

/* NAMESERVERS is "address:port,...", or NULL for those of resolv.conf. */
struct upstream *upstream_new(struct event_base *base, const char *nameservers);
void upstream_free(struct upstream *upstream);

/* NAME must last until the callback. */
void upstream_look_up(struct upstream *upstream, const char *name, upstream_callback *callback,
                      void *context);
