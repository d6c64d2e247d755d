/* One direction of a WebSocket: frames read from one stream and written to another, on wslay. */
#pragma once

#include <wslay/wslay.h>

#include "http/stream.h"

struct lane {
    struct stream *from, *to;
    wslay_frame_context_ptr codec;
    bool is_masked;
    uint64_t unread, unwritten; /* of the frame under way */
    bool has_sent_close;
    bool is_over; /* FROM has ended, and all that it said has been read */
};

/* As much of one frame as has come. */
struct piece {
    struct wslay_frame_iocb frame;
    struct bytes data;
    bool is_first, is_last;
};

enum reading {
    READ_NOTHING,
    READ_PIECE,
    READ_MALFORMED,
};

void lane_open(struct lane *lane, struct stream *from, struct stream *to, bool is_masked);
enum reading lane_read(struct lane *lane, struct piece *piece);
/* The header is written with a frame's first piece. */
void lane_write(struct lane *lane, struct wslay_frame_iocb frame, struct bytes data);
struct wslay_frame_iocb only_frame(uint8_t opcode, size_t size);
/* A frame that is cut short must not look whole, nor have a close frame for its rest. */
void lane_close(struct lane *lane, struct bytes farewell);
/* Whether FROM is gone in both directions, and all that it said has been passed on. */
bool lane_is_spent(const struct lane *lane);
