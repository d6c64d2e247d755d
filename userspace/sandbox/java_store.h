/* Java reads no PEM bundle and no variable that names one, so it gets the bundle in its own form.
 */
#pragma once

#include "base/bytes.h"

/* Adds to STORE a PKCS #12 trust store of the certificates in PEM. Any password opens it. */
void java_store_write(struct buffer *store, struct bytes pem);
