/* Reads one HTTP/1 message at a time from a stream, on llhttp. */
#pragma once

#include <llhttp.h>

#include "http/head.h"
#include "http/stream.h"

#define REQUEST_HEAD_MAX 16384
#define RESPONSE_HEAD_MAX STREAM_WINDOW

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
};

/*
 * Consumes a head, whose views last until the stream is next synced. The caller gives the array
 * in HEAD->fields. ANSWERS is the method of the request, or NULL to read a request.
 */
enum progress parser_read_head(struct parser *parser, struct stream *from, const char *answers,
                               struct head *head, struct refusal *refusal);

/*
 * Moves as much of that head's body as TO has room for. Chunks are framed anew, with no extensions
 * or trailers. A body that lasts until the close is never done: the caller sees the stream end.
 */
enum progress parser_forward_body(struct parser *parser, struct stream *from, struct stream *to,
                                  struct refusal *refusal);

static inline bool parser_is_in_body(const struct parser *parser)
{
    return parser->framing != FRAMING_NONE;
}
