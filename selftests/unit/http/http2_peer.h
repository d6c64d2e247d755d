/* Either end of a cleartext HTTP/2 connection, which sends whatever it is told, valid or not. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "http/fixture.h"

#define PEER_STREAMS 256

struct peer_stream {
    struct buffer heard; /* each field as "name: value\n", and the body as it is */
    size_t body_size;
    bool has_ended, is_closed;
    uint32_t error;
    struct buffer unsent;
    bool ends;
    const char *trailers;
};

struct peer {
    struct stream **stream;
    nghttp2_session *frames;
    bool holds_window;
    struct peer_stream streams[PEER_STREAMS];
};

static inline struct peer_stream *stream_at(struct peer *peer, int32_t id)
{
    return &peer->streams[id / 2 % PEER_STREAMS];
}

static inline int on_peer_header(nghttp2_session *frames, const nghttp2_frame *frame,
                                 const uint8_t *name, size_t name_size, const uint8_t *value,
                                 size_t value_size, uint8_t flags, void *peer)
{
    struct buffer *heard = &stream_at(peer, frame->hd.stream_id)->heard;

    (void)frames, (void)flags;
    buffer_add(heard, (struct bytes){(const char *)name, name_size});
    buffer_add_text(heard, ": ");
    buffer_add(heard, (struct bytes){(const char *)value, value_size});
    buffer_add_text(heard, "\n");
    return 0;
}

static inline int on_peer_data(nghttp2_session *frames, uint8_t flags, int32_t id,
                               const uint8_t *data, size_t size, void *context)
{
    struct peer *peer = context;

    (void)flags;
    buffer_add(&stream_at(peer, id)->heard, (struct bytes){(const char *)data, size});
    stream_at(peer, id)->body_size += size;
    nghttp2_session_consume_connection(frames, size);
    if (!peer->holds_window)
        nghttp2_session_consume_stream(frames, id, size);
    return 0;
}

static inline int on_peer_frame(nghttp2_session *frames, const nghttp2_frame *frame, void *peer)
{
    (void)frames;
    if (frame->hd.type <= NGHTTP2_HEADERS && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
        stream_at(peer, frame->hd.stream_id)->has_ended = true;
    return 0;
}

static inline int on_peer_close(nghttp2_session *frames, int32_t id, uint32_t error, void *peer)
{
    (void)frames;
    stream_at(peer, id)->is_closed = true;
    stream_at(peer, id)->error = error;
    return 0;
}

struct peer_fields {
    char *text;
    nghttp2_nv items[32];
    size_t count;
};

/* From "name value|name value". */
static inline struct peer_fields peer_fields(const char *text)
{
    struct peer_fields fields = {.text = with_port(text)};
    char *rest = fields.text;

    for (char *value; (value = strsep(&rest, "|"));) {
        char *name = strsep(&value, " ");
        fields.items[fields.count++] =
            (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value ?: ""), 0};
    }
    return fields;
}

static inline ssize_t on_peer_body_wanted(nghttp2_session *frames, int32_t id, uint8_t *to,
                                          size_t room, uint32_t *flags, nghttp2_data_source *source,
                                          void *peer)
{
    struct peer_stream *stream = stream_at(peer, id);
    struct bytes rest = buffer_bytes(&stream->unsent), part = bytes_take_at_most(&rest, room);

    (void)source;
    if (part.size == 0 && !stream->ends)
        return NGHTTP2_ERR_DEFERRED;
    memcpy(to, part.data, part.size);
    buffer_consume(&stream->unsent, part.size);
    if (rest.size == 0 && stream->ends)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (rest.size == 0 && stream->ends && stream->trailers) {
        struct peer_fields fields = peer_fields(stream->trailers);
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        nghttp2_submit_trailer(frames, id, fields.items, fields.count);
        free(fields.text);
    }
    return (ssize_t)part.size;
}

static inline void peer_stop(struct peer *peer)
{
    nghttp2_session_del(peer->frames);
    for (size_t i = 0; i < PEER_STREAMS; i++) {
        buffer_free(&peer->streams[i].heard);
        buffer_free(&peer->streams[i].unsent);
    }
    *peer = (struct peer){0};
}

static inline void peer_start(struct peer *peer, struct stream **stream)
{
    nghttp2_session_callbacks *callbacks;
    nghttp2_option *options;

    peer_stop(peer);
    peer->stream = stream;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_peer_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_peer_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_peer_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_peer_close);
    nghttp2_option_new(&options);
    nghttp2_option_set_no_http_messaging(options, true);
    nghttp2_option_set_no_auto_window_update(options, true);
    (stream == &rig.server ? nghttp2_session_server_new2
                           : nghttp2_session_client_new2)(&peer->frames, callbacks, peer, options);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(options);
    nghttp2_submit_settings(peer->frames, 0, NULL, 0);
}

static inline void peer_turn(struct peer *peer)
{
    struct stream *stream = peer->frames ? *peer->stream : NULL;
    const uint8_t *data;

    if (!stream)
        return;
    struct bytes input = buffer_bytes(&stream->in);
    nghttp2_session_mem_recv(peer->frames, (const uint8_t *)input.data, input.size);
    buffer_reset(&stream->in);
    for (ssize_t size; (size = nghttp2_session_mem_send(peer->frames, &data)) > 0;)
        stream_write(stream, (struct bytes){(const char *)data, size});
}

/* A request if ID is 0, and else the response on that stream. Returns the stream's id. */
static inline int32_t peer_send_head(struct peer *peer, int32_t id, const char *text, bool ends)
{
    struct peer_fields fields = peer_fields(text);
    nghttp2_data_provider body = {.read_callback = on_peer_body_wanted};

    if (id)
        nghttp2_submit_response(peer->frames, id, fields.items, fields.count, ends ? NULL : &body);
    else
        id = nghttp2_submit_request(peer->frames, NULL, fields.items, fields.count,
                                    ends ? NULL : &body, NULL);
    free(fields.text);
    return id;
}

static inline void peer_send_data(struct peer *peer, int32_t id, struct bytes data, bool ends)
{
    buffer_add(&stream_at(peer, id)->unsent, data);
    stream_at(peer, id)->ends = ends;
    nghttp2_session_resume_data(peer->frames, id);
}

static inline bool peer_heard(struct peer *peer, int32_t id, const char *text)
{
    AUTO_FREE char *filled = with_port(text);

    return bytes_contain(buffer_bytes(&stream_at(peer, id)->heard), bytes_of(filled));
}
