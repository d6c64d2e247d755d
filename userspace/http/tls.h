/* TLS on both legs. Nothing is set up before the first connection that needs it. */
#pragma once

#include <openssl/types.h>

#include "dns/name.h"

struct tls;

/* Takes ownership of both PEM texts. */
struct tls *tls_new(char *authority_pem, char *bundle_pem);
void tls_free(struct tls *tls);

/* For the sandbox's leg, posing as HOST. NULL if no certificate can be issued. */
SSL *tls_accept_as(struct tls *tls, const struct name *host);

/* For the server's leg: its handshake fails unless the server proves to be HOST. */
SSL *tls_connect_to(struct tls *tls, const struct name *host, bool offers_http2);

/* Once the handshake is over. */
bool tls_speaks_http2(const SSL *connection);

bool tls_refused_peer(const SSL *connection);
