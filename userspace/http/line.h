/* A connection to the session's server: straight there, or by way of the upstream proxy. */
#pragma once

#include "http/session.h"

struct line {
    struct stream *stream;
    struct tunnel *tunnel; /* if the upstream proxy has a say */
};

/* Under TLS if the client's was terminated. */
struct line line_dial(struct session *session, bool offers_http2);
/* Says whether anything changed. */
bool line_sync(struct line line);
/* Unless HOW is a failure, the server gets an orderly close. */
void line_hang_up(struct line line, enum stream_end how);
