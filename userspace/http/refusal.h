/* What the proxy tells a client in place of a server's answer, in OpenShell's JSON. */
#pragma once

#include "base/bytes.h"

struct refusal {
    unsigned status;
    const char *error; /* one word, for programs */
    char detail[512];
    const char *rule; /* may be NULL; lasts as long as the policy */

    /* Set where a request broke an endpoint's rules, so that the body can say what is missing. */
    const char *method, *path, *host, *binary;
    uint16_t port;
};

/* Fills the refusal in, and returns false for the caller to pass on. */
bool refuse(struct refusal *refusal, unsigned status, const char *error, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* A whole HTTP/1.1 response, which ends the connection. */
void refusal_write(const struct refusal *refusal, bool with_body, struct buffer *response);
