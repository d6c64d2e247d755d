#include "http/http2.h"

#include "http/http2_head.h"

#define FRAME_HEADER_BYTES 9
/* With its header, such a frame fills one TLS record. */
#define DATA_FRAME_MAX (16384 - FRAME_HEADER_BYTES)
/* The streams' windows bound what is held, so that one slow stream never stalls another. */
#define CONNECTION_WINDOW (1 << 30)
/* A peer that asks for answers and reads none is not read either. */
#define QUEUED_FRAMES_MAX 1024

static struct http2_leg *owner_of(const struct leg *leg)
{
    return (struct http2_leg *)leg;
}

static struct http2_leg *leg_of(nghttp2_session *frames, int32_t id)
{
    struct http2_leg *leg = nghttp2_session_get_stream_user_data(frames, id);

    return leg && !leg->input_is_over ? leg : NULL;
}

void http2_add_leg(struct http2 *http2, struct http2_leg *leg, const struct leg_ops *ops)
{
    leg->leg.ops = ops;
    leg->http2 = http2;
    LIST_INSERT_HEAD(&http2->legs, leg, link);
    http2->leg_count++;
}

static void close_leg(struct http2 *http2, struct http2_leg *leg, uint32_t error)
{
    LIST_REMOVE(leg, link);
    http2->leg_count--;
    http2->session->has_moved = true;
    field_list_free(&leg->trailers);
    buffer_free(&leg->unsent);
    http2->role->close(leg, error);
}

static void take_fault(struct http2_leg *leg, const struct refusal *refusal)
{
    leg->input_is_over = true;
    leg->http2->role->take_fault(leg, refusal);
}

static void take_framing_fault(struct http2_leg *leg, const char *why)
{
    struct refusal refusal;

    refuse(&refusal, 400, "malformed_request", "%s", why);
    take_fault(leg, &refusal);
}

static int on_begin_headers(nghttp2_session *frames, const nghttp2_frame *frame, void *context)
{
    struct http2 *http2 = context;

    field_list_reset(&http2->received);
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST &&
        http2->role->open) {
        struct http2_leg *leg = http2->role->open(http2);
        leg->id = frame->hd.stream_id;
        nghttp2_session_set_stream_user_data(frames, leg->id, leg);
    }
    return 0;
}

static int on_header(nghttp2_session *frames, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *context)
{
    struct http2 *http2 = context;
    struct http2_leg *leg = leg_of(frames, frame->hd.stream_id);

    (void)flags;
    if (!leg || frame->hd.type != NGHTTP2_HEADERS)
        return 0;
    leg->is_oversized |=
        http2->received.count == HEAD_FIELDS_MAX ||
        buffer_size(&http2->received.text) + name_size + value_size > http2->role->head_max;
    if (!leg->is_oversized)
        field_list_add(&http2->received, (struct bytes){(const char *)name, name_size},
                       (struct bytes){(const char *)value, value_size});
    return 0;
}

void http2_expect_body(struct http2_leg *leg, const struct head *head)
{
    leg->has_head = true;
    leg->has_length = head->framing != FRAMING_CHUNKED;
    leg->remaining = head->framing == FRAMING_LENGTH ? head->length : 0;
}

static void end_input(struct http2_leg *leg, const struct head *trailers)
{
    if (!leg->has_head || leg->remaining > 0) {
        take_framing_fault(leg, leg->has_head ? "the body is shorter than its Content-Length"
                                              : "the stream ends with no head");
        return;
    }
    leg->input_is_over = true;
    leg_pass_end(&leg->leg, trailers);
}

static void take_headers(struct http2_leg *leg, bool ends)
{
    struct refusal refusal;
    struct head trailers;

    if (leg->is_oversized) {
        refuse(&refusal, 431, "malformed_request", "the head is too large");
        take_fault(leg, &refusal);
    } else if (!leg->has_head) {
        leg->http2->role->take_head(leg, ends);
    } else if (!ends) {
        take_framing_fault(leg, "trailers do not end the stream");
    } else if (http2_read_trailers(&leg->http2->received, &trailers, &refusal)) {
        end_input(leg, &trailers);
    } else {
        take_fault(leg, &refusal);
    }
}

static int on_frame(nghttp2_session *frames, const nghttp2_frame *frame, void *context)
{
    bool ends = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    struct http2_leg *leg = frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA
                                ? leg_of(frames, frame->hd.stream_id)
                                : NULL;

    (void)context;
    if (leg && frame->hd.type == NGHTTP2_HEADERS)
        take_headers(leg, ends);
    if (leg && ends && !leg->input_is_over)
        end_input(leg, NULL);
    return 0;
}

static int on_data(nghttp2_session *frames, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t size, void *context)
{
    struct http2_leg *leg = leg_of(frames, id);

    (void)flags, (void)context;
    if (!leg || !leg->has_head || (leg->has_length && size > leg->remaining)) {
        nghttp2_session_consume(frames, id, size);
        if (leg)
            take_framing_fault(leg, leg->has_head ? "the body is longer than its Content-Length"
                                                  : "a body comes before its head");
        return 0;
    }
    nghttp2_session_consume_connection(frames, size);
    leg->remaining -= leg->has_length ? size : 0;
    leg->unacknowledged += size;
    leg_pass_data(&leg->leg, (struct bytes){(const char *)data, size});
    return 0;
}

static int on_stream_close(nghttp2_session *frames, int32_t id, uint32_t error, void *context)
{
    struct http2_leg *leg = nghttp2_session_get_stream_user_data(frames, id);

    if (leg)
        close_leg(context, leg, error);
    return 0;
}

static int on_frame_sent(nghttp2_session *frames, const nghttp2_frame *frame, void *context)
{
    struct http2 *http2 = context;

    (void)frames;
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR)
        http2->fault = nghttp2_http2_strerror(frame->goaway.error_code);
    return 0;
}

static ssize_t on_body_wanted(nghttp2_session *frames, int32_t id, uint8_t *to, size_t room,
                              uint32_t *flags, nghttp2_data_source *source, void *context)
{
    struct http2 *http2 = context;
    struct http2_leg *leg = source->ptr;
    struct bytes rest = buffer_bytes(&leg->unsent);
    struct bytes part = bytes_take_at_most(&rest, room < DATA_FRAME_MAX ? room : DATA_FRAME_MAX);

    if (part.size == 0 && leg->ending == STREAM_FAILED)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (part.size == 0 && leg->ending == STREAM_OPEN) {
        leg->is_deferred = true;
        return NGHTTP2_ERR_DEFERRED;
    }
    memcpy(to, part.data, part.size);
    buffer_consume(&leg->unsent, part.size);
    http2->session->has_moved = true;
    if (rest.size == 0 && leg->ending == STREAM_CLOSED) {
        *flags |= NGHTTP2_DATA_FLAG_EOF;
        if (leg->trailers.count > 0) {
            struct http2_fields fields;
            http2_write_trailers(&leg->trailers, &fields);
            *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
            if (nghttp2_submit_trailer(frames, id, fields.items, fields.count) < 0)
                return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
        }
    }
    return (ssize_t)part.size;
}

nghttp2_data_provider *http2_provide_body(struct http2_leg *leg, const struct head *head,
                                          nghttp2_data_provider *provider)
{
    *provider = (nghttp2_data_provider){.source.ptr = leg, .read_callback = on_body_wanted};
    return head->framing == FRAMING_NONE ? NULL : provider;
}

static void resume(struct http2_leg *leg)
{
    if (leg->is_deferred)
        nghttp2_session_resume_data(leg->http2->frames, leg->id);
    leg->is_deferred = false;
}

void http2_send_data(struct leg *leg, struct bytes data)
{
    buffer_add(&owner_of(leg)->unsent, data);
    resume(owner_of(leg));
}

void http2_send_end(struct leg *leg, const struct head *trailers)
{
    if (trailers)
        field_list_copy(&owner_of(leg)->trailers, trailers->fields, trailers->field_count);
    owner_of(leg)->ending = STREAM_CLOSED;
    resume(owner_of(leg));
}

bool http2_is_congested(const struct leg *leg)
{
    const struct http2_leg *self = owner_of(leg);

    return buffer_size(&self->unsent) >= STREAM_WINDOW ||
           nghttp2_session_get_outbound_queue_size(self->http2->frames) > QUEUED_FRAMES_MAX;
}

void http2_fail(struct http2_leg *leg)
{
    leg->ending = STREAM_FAILED;
    resume(leg);
}

void http2_reset(struct http2_leg *leg, uint32_t error)
{
    leg->input_is_over = true;
    leg->ending = STREAM_FAILED;
    buffer_reset(&leg->unsent);
    nghttp2_submit_rst_stream(leg->http2->frames, NGHTTP2_FLAG_NONE, leg->id, error);
}

/* nghttp2 fails at these steps only for want of memory. */
static void require(int outcome)
{
    if (outcome < 0)
        must(NULL);
}

void http2_init(struct http2 *http2, const struct http2_role *role, struct session *session,
                struct stream *stream)
{
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, role->window},
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, SESSION_EXCHANGES_MAX},
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0}, /* which only a client may send, so it is last */
    };
    nghttp2_session_callbacks *callbacks;
    nghttp2_option *options;

    *http2 = (struct http2){.role = role, .session = session, .stream = stream};
    require(nghttp2_session_callbacks_new(&callbacks));
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    require(nghttp2_option_new(&options));
    nghttp2_option_set_no_auto_window_update(options, true);
    nghttp2_option_set_no_closed_streams(options, true);
    /* Above any head that osh takes, which nghttp2 would otherwise drop without a word. */
    nghttp2_option_set_max_send_header_block_length(options, (size_t)4 * RESPONSE_HEAD_MAX);
    /* Its checks end in a bare reset. Those in http2_head.c name the cause. */
    nghttp2_option_set_no_http_messaging(options, true);
    require((role->open ? nghttp2_session_server_new2
                        : nghttp2_session_client_new2)(&http2->frames, callbacks, http2, options));
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(options);
    require(nghttp2_submit_settings(http2->frames, NGHTTP2_FLAG_NONE, settings,
                                    ARRAY_SIZE(settings) - !!role->open));
    require(nghttp2_session_set_local_window_size(http2->frames, NGHTTP2_FLAG_NONE, 0,
                                                  CONNECTION_WINDOW));
}

void http2_clear(struct http2 *http2)
{
    for (struct http2_leg *next, *leg = LIST_FIRST(&http2->legs); leg; leg = next) {
        next = LIST_NEXT(leg, link);
        close_leg(http2, leg, HTTP2_CONNECTION_ENDED);
    }
    nghttp2_session_del(http2->frames);
    field_list_free(&http2->received);
}

void http2_receive(struct http2 *http2)
{
    struct bytes input = buffer_bytes(&http2->stream->in);

    if (input.size == 0 || http2->fault ||
        (nghttp2_session_get_outbound_queue_size(http2->frames) > QUEUED_FRAMES_MAX &&
         !http2->stream->output_over))
        return;
    ssize_t taken =
        nghttp2_session_mem_recv(http2->frames, (const uint8_t *)input.data, input.size);
    if (taken < 0)
        http2->fault = nghttp2_strerror((int)taken);
    buffer_consume(&http2->stream->in, input.size);
}

void http2_transmit(struct http2 *http2)
{
    struct http2_leg *leg;
    const uint8_t *data;

    LIST_FOREACH (leg, &http2->legs, link) {
        if (leg->unacknowledged > 0 && !leg_must_wait(&leg->leg)) {
            nghttp2_session_consume_stream(http2->frames, leg->id, leg->unacknowledged);
            leg->unacknowledged = 0;
        }
    }
    while (!http2->fault && !stream_is_congested(http2->stream)) {
        ssize_t size = nghttp2_session_mem_send(http2->frames, &data);
        if (size < 0)
            http2->fault = nghttp2_strerror((int)size);
        if (size <= 0)
            break;
        stream_write(http2->stream, (struct bytes){(const char *)data, size});
    }
}

bool http2_is_over(const struct http2 *http2)
{
    return http2->fault || stream_is_drained(http2->stream) ||
           (!nghttp2_session_want_read(http2->frames) &&
            !nghttp2_session_want_write(http2->frames));
}
