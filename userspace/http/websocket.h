/* A WebSocket on which what the client sends is judged, and framed anew. */
#pragma once

#include "http/session.h"

/* Whether rules or a middleware apply to the messages that follow UPGRADE. */
bool websocket_must_be_read(const struct session *session, const struct request *upgrade);

void websocket_begin(struct session *session);
