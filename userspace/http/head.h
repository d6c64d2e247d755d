/*
 * The head of a request or response, as meaning and not as text. Nothing that frames, routes or
 * switches a message is copied from one leg to the other: it is read here, and written anew.
 */
#pragma once

#include "dns/name.h"
#include "policy/request.h"

struct refusal;

#define HEAD_FIELDS_MAX 256
#define REQUEST_HEAD_MAX 16384
#define RESPONSE_HEAD_MAX 65536

enum framing {
    FRAMING_NONE,
    FRAMING_LENGTH,
    FRAMING_CHUNKED, /* or in HTTP/2, of no stated length */
    FRAMING_UNTIL_CLOSE,
};

/* Its views point into the input that it was parsed from. */
struct head {
    const char *method; /* NULL in a response */
    struct bytes target;
    unsigned status;
    struct bytes phrase;
    bool is_http10, is_http2;

    enum framing framing;
    bool has_length;
    uint64_t length;
    bool closes; /* no message follows this one */
    bool accepts_trailers;
    bool has_host;
    struct bytes host;
    struct bytes upgrade; /* the protocol, where the message asks to switch or agrees to */

    size_t field_count;
    struct http_field *fields;
};

/* The host and port that a request names. */
struct origin {
    struct name host;
    uint16_t port;
    bool shows_port; /* kept as the client spelled it, since request signatures cover it */
};

/* Reads the fields that concern one connection into HEAD, and leaves only those that travel on. */
bool head_interpret(struct head *head, struct refusal *refusal);

/*
 * Overwrites ORIGIN with what the Host field or an absolute target names, if either does, and
 * reduces the target to its origin form.
 */
bool head_take_origin(struct head *head, bool secure, struct origin *origin,
                      struct refusal *refusal);

static inline bool head_needs_http1(const struct head *request)
{
    return request->is_http10 || request->upgrade.size > 0;
}

bool method_expects_body(const char *method);
bool response_may_have_body(unsigned status, const char *answers);
/* For a response that may have none. */
void head_drop_body(struct head *head);
const char *status_phrase(unsigned status);

void target_write(const struct request_target *target, struct buffer *text);
void origin_write(const struct origin *origin, struct buffer *text);
void head_write_request(const struct head *head, const struct origin *origin,
                        const struct request_target *target, struct buffer *text);
void head_write_response(const struct head *head, struct buffer *text);
void head_write_last_chunk(const struct head *trailers, struct buffer *text);
