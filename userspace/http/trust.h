/*
 * The authorities that servers are verified against. Parsing a system's whole bundle takes OpenSSL
 * tens of milliseconds, so a certificate is parsed only once some chain names it.
 */
#pragma once

#include <openssl/types.h>

#include "base/bytes.h"

struct trust;

/* Makes CONTEXT verify against the PEM bundle. The result must outlast its connections. */
struct trust *trust_new(struct bytes pem, SSL_CTX *context);
void trust_free(struct trust *trust);
