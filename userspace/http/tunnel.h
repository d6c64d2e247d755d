/* Connects a session's server stream on a host that has an upstream proxy. */
#pragma once

#include "http/session.h"

/*
 * Through the proxy if IS_CARRIED, and else directly, once the destination is known not to be the
 * proxy itself. SERVER is one from stream_await_carrier.
 */
struct tunnel *tunnel_new(struct session *session, struct stream *server, bool is_carried);
void tunnel_free(struct tunnel *tunnel);

/* Says whether it has just given the server stream its carrier, or failed it. */
bool tunnel_advance(struct tunnel *tunnel);

/* Why it failed, or NULL. TUNNEL may be NULL. */
const struct refusal *tunnel_refusal(const struct tunnel *tunnel);
