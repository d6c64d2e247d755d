/* The sandbox's certificate authority, which vouches for the proxy under each server's name. */
#pragma once

#include <openssl/types.h>

#include "dns/name.h"

struct authority;

/* PEM holds the CA's key and certificate, in either order. NULL if it does not. */
struct authority *authority_new(struct bytes pem);
void authority_free(struct authority *authority);

/* Gives a connection a certificate for HOST, and its key. */
bool authority_certify(struct authority *authority, const struct name *host, SSL *tls);
