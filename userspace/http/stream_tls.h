/* What the two halves of a stream, its socket and its TLS, call in each other. */
#pragma once

#include "http/stream.h"

/* Returns 0 if there is nothing now; if there never will be, it also sets socket_end. */
size_t stream_read_socket(struct stream *stream, void *data, size_t size);

/* Advances the handshake, then fills IN. */
void stream_decrypt(struct stream *stream);
/* Appends records to WIRE. Neither ever blocks. */
void stream_encrypt(struct stream *stream, struct bytes bytes);
void stream_encrypt_close(struct stream *stream);
