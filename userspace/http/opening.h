/* Tells from a client's first bytes what it speaks and, for TLS, whom it asks for. */
#pragma once

#include "dns/name.h"

enum opening {
    OPENING_INCOMPLETE,
    OPENING_TLS,
    OPENING_TLS_UNNAMED,
    OPENING_TLS_MALFORMED,
    OPENING_HTTP,
    OPENING_OTHER,
};

/* Sets SERVER_NAME for OPENING_TLS. */
enum opening opening_classify(struct bytes first, struct name *server_name);
