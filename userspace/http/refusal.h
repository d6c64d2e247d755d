/* What the proxy tells a client in place of a server's answer, in OpenShell's JSON. */
#pragma once

#include "http/head.h"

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

struct refusal_response {
    struct head head;
    struct http_field fields[2];
    char *rule, *body;
};

void refusal_respond(const struct refusal *refusal, bool with_body,
                     struct refusal_response *response);
void refusal_response_free(struct refusal_response *response);

/* A whole HTTP/1.1 response, which ends the connection. */
void refusal_write(const struct refusal *refusal, struct buffer *text);
