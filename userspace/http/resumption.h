/*
 * The last TLS session with each server. Resuming one saves parsing and verifying the server's
 * chain, which is most of what a new connection costs.
 */
#pragma once

#include <openssl/types.h>

struct resumption;

/* Has CONTEXT's connections leave their sessions here. The result must outlast them. */
struct resumption *resumption_new(SSL_CTX *context);
void resumption_free(struct resumption *resumption);

/* Offers a session only if it was verified for the very name that CONNECTION now expects. */
void resumption_offer(struct resumption *resumption, SSL *connection);
