#include "http/websocket.h"

#include "base/text.h"
#include "http/judge.h"
#include "http/websocket_lane.h"
#include "policy/middleware.h"
#include "policy/utf8.h"

#define TEXT_MAX ((uint64_t)4 << 20)
#define BINARY_FRAME_MAX ((uint64_t)16 << 20)
#define FRAGMENTS_MAX 4096
#define CONTROL_MAX 125

/* A text message that outgrows a stream's window needs a seat, which bounds the proxy's memory. */
#define SEATS 32
#define WAITING_MAX 64
#define SEAT_RETRY_MILLISECONDS 50

#define CODE_TRY_AGAIN_LATER 1013

enum seat {
    SEAT_NONE,
    SEAT_AWAITED,
    SEAT_HELD,
    SEAT_STATES,
};

struct websocket {
    struct session *session;
    struct lane up, down;

    uint8_t opcode; /* of the client's message under way, or 0 */
    size_t fragments;
    struct buffer text, control;
    bool is_sending_text; /* TEXT is whole and allowed, and leaves as the server takes it */
    enum seat seat;

    struct buffer farewell; /* the payload of osh's own close frame, once it has refused */
};

static size_t seat_counts[SEAT_STATES];

static void set_seat(struct websocket *websocket, enum seat seat)
{
    seat_counts[websocket->seat]--;
    seat_counts[seat]++;
    websocket->seat = seat;
}

static void websocket_free(void *front)
{
    struct websocket *websocket = front;

    seat_counts[websocket->seat]--;
    wslay_frame_context_free(websocket->up.codec);
    wslay_frame_context_free(websocket->down.codec);
    buffer_free(&websocket->text);
    buffer_free(&websocket->control);
    buffer_free(&websocket->farewell);
    free(websocket);
}

static bool has_refused(const struct websocket *websocket)
{
    return buffer_size(&websocket->farewell) > 0;
}

static void stop_timing_text(struct session *session)
{
    stream_clear_deadline(session->client);
    stream_clear_deadline(session->server);
}

static void drop_text(struct websocket *websocket)
{
    buffer_free(&websocket->text);
    websocket->is_sending_text = false;
    set_seat(websocket, SEAT_NONE);
}

/* Returns false, for the caller to pass on. */
static bool refuse_with(struct websocket *websocket, uint16_t code, const char *rule,
                        const char *reason)
{
    struct session *session = websocket->session;
    struct bytes words = bytes_of(reason);

    session_report(session, OSH_PROXY_DENY, rule, reason);
    words = bytes_take_at_most(&words, CONTROL_MAX - sizeof(code));
    while (!text_is_utf8(words))
        words = bytes_take_at_most(&words, words.size - 1);
    buffer_add_number(&websocket->farewell, sizeof(code), code);
    buffer_add(&websocket->farewell, words);

    drop_text(websocket);
    stop_timing_text(session);
    stream_set_deadline(session->server, session->proxy->options.patience.linger);
    return false;
}

static bool refuse_framing(struct websocket *websocket, const char *reason)
{
    return refuse_with(websocket, WSLAY_CODE_PROTOCOL_ERROR, NULL, reason);
}

static bool refuse_size(struct websocket *websocket, const char *reason)
{
    return refuse_with(websocket, WSLAY_CODE_MESSAGE_TOO_BIG, NULL, reason);
}

static struct decision decide(const struct websocket *websocket)
{
    const struct session *session = websocket->session;
    struct connection connection = session_connection(session, session->host.text);

    return policy_decide_message(session->proxy->policy, &connection, &session->request.asked,
                                 websocket->opcode == WSLAY_TEXT_FRAME,
                                 buffer_bytes(&websocket->text));
}

static bool judge_message(struct websocket *websocket)
{
    struct decision decision = decide(websocket);

    if (decision.verdict == VERDICT_AUDIT)
        session_report(websocket->session, OSH_PROXY_AUDIT, decision.rule, decision.reason);
    if (decision.verdict != VERDICT_DENY)
        return true;
    bool is_too_large = decision.error && streq(decision.error, "request_too_large");
    return refuse_with(websocket,
                       is_too_large ? WSLAY_CODE_MESSAGE_TOO_BIG : WSLAY_CODE_POLICY_VIOLATION,
                       decision.rule, decision.reason);
}

static bool run_middlewares(struct websocket *websocket)
{
    struct session *session = websocket->session;
    struct buffer rewritten = {0};
    struct middleware_result result =
        policy_run_middlewares(session->proxy->policy, session->host.text,
                               buffer_bytes(&websocket->text), NULL, &rewritten);

    if (result.failed) {
        AUTO_FREE char *reason = xformat("the middleware %s cannot read the message: %s",
                                         result.failed->name, result.why);
        return refuse_with(websocket, WSLAY_CODE_POLICY_VIOLATION, NULL, reason);
    }
    if (!result.is_rewritten)
        return true;
    buffer_free(&websocket->text);
    websocket->text = rewritten;
    return judge_message(websocket);
}

static void send_text(struct websocket *websocket)
{
    struct lane *up = &websocket->up;
    struct bytes rest = buffer_bytes(&websocket->text);
    size_t size = rest.size;

    bytes_skip(&rest, up->unwritten > 0 ? size - up->unwritten : 0);
    lane_write(up, only_frame(WSLAY_TEXT_FRAME, size), bytes_take_at_most(&rest, STREAM_WINDOW));
    if (up->unwritten == 0) {
        drop_text(websocket);
        websocket->opcode = 0;
    }
}

static void take_text(struct websocket *websocket, const struct piece *piece)
{
    struct session *session = websocket->session;
    unsigned patience = session->proxy->options.patience.head;

    buffer_add(&websocket->text, piece->data);
    if (!piece->is_last || !piece->frame.fin) {
        /* The client's timer bounds a pause, and the server's the whole message. */
        stream_set_deadline(session->client, patience / 2);
        if (!session->server->has_deadline)
            stream_set_deadline(session->server, patience * 2);
        return;
    }
    stop_timing_text(session);
    if (!text_is_utf8(buffer_bytes(&websocket->text)))
        refuse_with(websocket, WSLAY_CODE_INVALID_FRAME_PAYLOAD_DATA, NULL,
                    "a text message is not UTF-8");
    else
        websocket->is_sending_text = judge_message(websocket) && run_middlewares(websocket);
}

static void take_control(struct websocket *websocket, const struct piece *piece)
{
    buffer_add(&websocket->control, piece->data);
    if (!piece->is_last)
        return;
    if (piece->frame.opcode == WSLAY_CONNECTION_CLOSE && piece->frame.payload_length == 1)
        refuse_framing(websocket, "a close frame has half a code");
    else
        lane_write(&websocket->up, piece->frame, buffer_bytes(&websocket->control));
    buffer_reset(&websocket->control);
}

static bool admit_frame(struct websocket *websocket, const struct wslay_frame_iocb *frame)
{
    bool continues = frame->opcode == WSLAY_CONTINUATION_FRAME;

    if (frame->rsv != WSLAY_RSV_NONE)
        return refuse_framing(websocket, "a frame has a reserved bit set");
    if (frame->opcode >= WSLAY_CONNECTION_CLOSE && frame->opcode <= WSLAY_PONG)
        return true;
    if (frame->opcode > WSLAY_BINARY_FRAME)
        return refuse_framing(websocket, "a frame has a reserved opcode");
    if (continues != (websocket->opcode != 0))
        return refuse_framing(websocket, continues ? "a fragment belongs to no message"
                                                   : "a message begins inside another");
    if (!continues) {
        websocket->opcode = frame->opcode;
        websocket->fragments = 0;
    }
    if (websocket->opcode == WSLAY_BINARY_FRAME) {
        if (frame->payload_length > BINARY_FRAME_MAX)
            return refuse_size(websocket, "a binary frame is larger than 16 MiB");
        return continues || judge_message(websocket);
    }
    if (frame->payload_length > TEXT_MAX - buffer_size(&websocket->text))
        return refuse_size(websocket, "a text message is larger than 4 MiB");
    return ++websocket->fragments <= FRAGMENTS_MAX ||
           refuse_framing(websocket, "a text message has more than 4096 fragments");
}

static void take_piece(struct websocket *websocket, const struct piece *piece)
{
    if (piece->is_first && !admit_frame(websocket, &piece->frame))
        return;
    if (wslay_is_ctrl_frame(piece->frame.opcode)) {
        take_control(websocket, piece);
    } else if (websocket->opcode == WSLAY_TEXT_FRAME) {
        take_text(websocket, piece);
    } else {
        lane_write(&websocket->up, piece->frame, piece->data);
        if (piece->is_last && piece->frame.fin)
            websocket->opcode = 0;
    }
}

static bool has_room_for_text(struct websocket *websocket)
{
    struct session *session = websocket->session;

    if (websocket->seat == SEAT_HELD || buffer_size(&websocket->text) <= STREAM_WINDOW)
        return true;
    if (seat_counts[SEAT_HELD] < SEATS) {
        set_seat(websocket, SEAT_HELD);
        stream_set_deadline(session->client, session->proxy->options.patience.head / 2);
        return true;
    }
    if (session->server->overdue ||
        (websocket->seat == SEAT_NONE && seat_counts[SEAT_AWAITED] >= WAITING_MAX))
        return refuse_with(websocket, CODE_TRY_AGAIN_LATER, NULL,
                           "too many large messages are under way");
    set_seat(websocket, SEAT_AWAITED);
    stream_set_deadline(session->client, SEAT_RETRY_MILLISECONDS);
    return false;
}

/* Says whether more could be done at once. */
static bool step_up(struct websocket *websocket)
{
    struct lane *up = &websocket->up;
    struct piece piece;

    if (websocket->is_sending_text) {
        send_text(websocket);
        return true;
    }
    if (!has_room_for_text(websocket))
        return false;
    if (up->from->overdue || up->to->overdue)
        return refuse_framing(websocket, "a text message took too long to arrive");

    enum reading reading = lane_read(up, &piece);
    if (reading == READ_MALFORMED)
        return refuse_framing(websocket, "a frame is malformed, or is not masked");
    if (reading == READ_PIECE)
        take_piece(websocket, &piece);
    else if (up->is_over)
        stream_finish(up->to, up->from->end);
    return reading == READ_PIECE;
}

/* The server's frames are followed only to know where each one ends. */
static bool step_down(struct lane *down)
{
    struct piece piece;
    enum reading reading = lane_read(down, &piece);

    if (reading == READ_PIECE) {
        lane_write(down, piece.frame, piece.data);
        return true;
    }
    if (reading == READ_MALFORMED) {
        stream_fail(down->from, "the server sent a malformed WebSocket frame");
        down->is_over = true;
    }
    if (down->is_over)
        stream_finish(down->to, down->from->end);
    return false;
}

/* Each side gets what was already on its way, and then the close frame. */
static void wind_up(struct websocket *websocket)
{
    struct lane *down = &websocket->down;
    struct stream *client = down->to, *server = down->from;
    struct bytes farewell = buffer_bytes(&websocket->farewell);

    buffer_reset(&client->in);
    while (down->unwritten > 0 && !down->is_over && !stream_is_congested(client))
        if (!step_down(down))
            break;
    if (down->unwritten > 0 && !down->is_over && !server->overdue)
        return;
    lane_close(down, farewell);
    lane_close(&websocket->up, farewell);
    buffer_reset(&server->in);
    if (server->overdue || (server->end != STREAM_OPEN && server->output_over))
        session_close(websocket->session, STREAM_CLOSED);
}

static void advance(struct session *session)
{
    struct websocket *websocket = session->front;
    struct lane *up = &websocket->up, *down = &websocket->down;

    while (!has_refused(websocket) && !stream_is_congested(up->to))
        if (!step_up(websocket))
            break;
    if (has_refused(websocket)) {
        wind_up(websocket);
        return;
    }
    while (!down->is_over && !stream_is_congested(down->to))
        if (!step_down(down))
            break;
    if (lane_is_spent(up) || lane_is_spent(down))
        session_close(session, STREAM_FAILED);
}

/* Text that is still being gathered will meet the new policy when it is whole. */
static bool message_may_go_on(const struct websocket *websocket, struct refusal *refusal)
{
    if (has_refused(websocket) ||
        (websocket->opcode != WSLAY_BINARY_FRAME && !websocket->is_sending_text))
        return true;
    struct decision decision = decide(websocket);
    if (decision.verdict != VERDICT_DENY)
        return true;
    refuse(refusal, 403, "policy_denied", "%s", decision.reason);
    refusal->rule = decision.rule;
    return false;
}

static bool review(struct session *session, struct refusal *refusal)
{
    return judge_request_again(session, refusal) && message_may_go_on(session->front, refusal);
}

bool websocket_must_be_read(const struct session *session, const struct request *upgrade)
{
    const struct policy *policy = session->proxy->policy;
    struct connection connection = session_connection(session, session->host.text);

    return policy_has_middleware_for(policy, session->host.text) ||
           policy_reads_messages(policy, &connection, &upgrade->asked);
}

void websocket_begin(struct session *session)
{
    static const struct phase phase = {advance, review};
    struct websocket *websocket = xcalloc(1, sizeof(*websocket));

    websocket->session = session;
    seat_counts[SEAT_NONE]++;
    lane_open(&websocket->up, session->client, session->server, true);
    lane_open(&websocket->down, session->server, session->client, false);
    stop_timing_text(session);
    session->front = websocket;
    session->free_front = websocket_free;
    session->phase = &phase;
}
