#include "http/websocket_lane.h"

#include <openssl/rand.h>

#include "base/memory.h"

static ssize_t on_receive(uint8_t *data, size_t size, int flags, void *context)
{
    struct lane *lane = context;
    struct bytes in = buffer_bytes(&lane->from->in), part = bytes_take_at_most(&in, size);

    (void)flags;
    memcpy(data, part.data, part.size);
    buffer_consume(&lane->from->in, part.size);
    return (ssize_t)part.size;
}

static ssize_t on_send(const uint8_t *data, size_t size, int flags, void *context)
{
    struct lane *lane = context;

    (void)flags;
    stream_write(lane->to, (struct bytes){(const char *)data, size});
    return (ssize_t)size;
}

/* The client's own masks would let it choose the bytes that a middlebox sees. */
static int on_mask(uint8_t *mask, size_t size, void *context)
{
    (void)context;
    return RAND_bytes(mask, (int)size) == 1 ? 0 : -1;
}

void lane_open(struct lane *lane, struct stream *from, struct stream *to, bool is_masked)
{
    static const struct wslay_frame_callbacks callbacks = {on_send, on_receive, on_mask};

    *lane = (struct lane){from, to, .is_masked = is_masked};
    if (wslay_frame_context_init(&lane->codec, &callbacks, lane) != 0)
        must(NULL);
}

enum reading lane_read(struct lane *lane, struct piece *piece)
{
    ssize_t size = wslay_frame_recv(lane->codec, &piece->frame);

    if (size == WSLAY_ERR_WANT_READ) {
        lane->is_over = stream_is_drained(lane->from);
        return READ_NOTHING;
    }
    if (size < 0 || piece->frame.mask != lane->is_masked)
        return READ_MALFORMED;
    piece->data = (struct bytes){(const char *)piece->frame.data, size};
    piece->is_first = lane->unread == 0;
    lane->unread = (piece->is_first ? piece->frame.payload_length : lane->unread) - size;
    piece->is_last = lane->unread == 0;
    return READ_PIECE;
}

void lane_write(struct lane *lane, struct wslay_frame_iocb frame, struct bytes data)
{
    frame.mask = lane->is_masked;
    frame.data = (const uint8_t *)data.data;
    frame.data_length = data.size;
    if (wslay_frame_send(lane->codec, &frame) != (ssize_t)data.size)
        stream_fail(lane->to, "a WebSocket frame could not be written");
    lane->unwritten = (lane->unwritten ?: frame.payload_length) - data.size;
    lane->has_sent_close |= frame.opcode == WSLAY_CONNECTION_CLOSE;
}

struct wslay_frame_iocb only_frame(uint8_t opcode, size_t size)
{
    return (struct wslay_frame_iocb){.fin = 1, .opcode = opcode, .payload_length = size};
}

void lane_close(struct lane *lane, struct bytes farewell)
{
    if (lane->unwritten == 0 && !lane->has_sent_close)
        lane_write(lane, only_frame(WSLAY_CONNECTION_CLOSE, farewell.size), farewell);
    stream_finish(lane->to, lane->unwritten == 0 ? STREAM_CLOSED : STREAM_FAILED);
}

bool lane_is_spent(const struct lane *lane)
{
    return lane->is_over && lane->to->output_over &&
           (lane->from->output_over || lane->from->end == STREAM_FAILED);
}
