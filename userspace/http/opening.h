/* Tells from a client's first bytes what it speaks and, for TLS, whom it asks for. */
#pragma once

#include "dns/name.h"

#define OPENING_PREAMBLE_BYTES 8

enum opening {
    OPENING_INCOMPLETE,
    OPENING_TLS,
    OPENING_TLS_UNNAMED,
    OPENING_TLS_MALFORMED,
    OPENING_HTTP,
    OPENING_OTHER,
    /* From opening_find_hello alone: */
    OPENING_TOO_SHORT, /* to tell; too short, also, to name a server */
    OPENING_PREAMBLE,  /* OPENING_PREAMBLE_BYTES with which PostgreSQL asks to start TLS */
};

/* Sets SERVER_NAME for OPENING_TLS. */
enum opening opening_classify(struct bytes first, struct name *server_name);

/* Looks only for TLS, wherever the kernel would on a direct connection. */
enum opening opening_find_hello(struct bytes first, struct name *server_name);
