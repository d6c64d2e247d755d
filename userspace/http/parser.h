/* Reads one HTTP/1 message at a time from a stream, on llhttp, and frames the bodies it writes. */
#pragma once

#include <llhttp.h>

#include "http/exchange.h"

_Static_assert(RESPONSE_HEAD_MAX <= STREAM_WINDOW, "a head is parsed in the stream's buffer");

enum progress {
    PROGRESS_WAITING,
    PROGRESS_DONE,
    PROGRESS_REFUSED,
};

/* All zeroes is ready for a head. */
struct parser {
    llhttp_t llhttp;
    size_t scanned; /* whole lines of an incomplete head that are already checked */
    enum framing framing;
    uint64_t remaining;
    struct leg *leg; /* that the body is passed from */
    struct field_list trailers;
    bool is_in_trailer;
};

void parser_free(struct parser *parser);

/*
 * Consumes a head, whose views last until the stream is next synced. The caller gives the array
 * in HEAD->fields. ANSWERS is the method of the request, or NULL to read a request.
 */
enum progress parser_read_head(struct parser *parser, struct stream *from, const char *answers,
                               struct head *head, struct refusal *refusal);

/*
 * Passes on as much of that head's body as the other leg has room for, and then its end. Chunk
 * extensions are dropped. A body that lasts until the close is never done: the caller sees the
 * stream end.
 */
enum progress parser_forward_body(struct parser *parser, struct stream *from, struct leg *leg,
                                  struct refusal *refusal);

/* DATA is not empty, as an empty chunk would end the body. Only chunks can carry TRAILERS. */
void body_write(struct stream *to, enum framing framing, struct bytes data);
void body_write_end(struct stream *to, enum framing framing, const struct head *trailers);

static inline bool parser_is_in_body(const struct parser *parser)
{
    return parser->framing != FRAMING_NONE;
}
