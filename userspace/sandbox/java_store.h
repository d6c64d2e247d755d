/* Java reads no PEM bundle and no variable that names one, so it gets the bundle in its own form.
 */
#pragma once

#include "base/bytes.h"

/* In the state directory. oshd converts the host's bundle ahead, so that no start waits for it. */
#define JAVA_ENTRIES_FILE "java-entries"

/* A PKCS #12 trust store, which any password opens, is a head and then entries of SIZE bytes. */
void java_store_add_head(struct buffer *store, size_t size);
void java_store_add_entries(struct buffer *store, struct bytes pem);
