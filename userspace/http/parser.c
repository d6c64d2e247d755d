#include "http/parser.h"

#include <stdio.h>

#include "base/text.h"

static enum progress malformed(struct refusal *refusal, unsigned status, const char *why)
{
    refuse(refusal, status, "malformed_request", "%s", why);
    return PROGRESS_REFUSED;
}

/*
 * llhttp gets a head only when it is whole, so that each of its spans is a whole item. While a
 * head is parsed its data is the struct head, and afterwards the stream that gets the body.
 */

static int on_target(llhttp_t *llhttp, const char *data, size_t size)
{
    ((struct head *)llhttp->data)->target = (struct bytes){data, size};
    return 0;
}

static int on_phrase(llhttp_t *llhttp, const char *data, size_t size)
{
    ((struct head *)llhttp->data)->phrase = (struct bytes){data, size};
    return 0;
}

static int on_field_name(llhttp_t *llhttp, const char *data, size_t size)
{
    struct head *head = llhttp->data;

    if (head->field_count == HEAD_FIELDS_MAX) {
        llhttp_set_error_reason(llhttp, "too many headers");
        return HPE_USER;
    }
    head->fields[head->field_count++] = (struct http_field){.name = {data, size}};
    return 0;
}

static int on_field_value(llhttp_t *llhttp, const char *data, size_t size)
{
    struct head *head = llhttp->data;

    if (head->field_count == 0 || head->fields[head->field_count - 1].value.data) {
        llhttp_set_error_reason(llhttp, "a header value in pieces");
        return HPE_USER;
    }
    head->fields[head->field_count - 1].value = (struct bytes){data, size};
    return 0;
}

static int on_chunk_data(llhttp_t *llhttp, const char *data, size_t size)
{
    char line[sizeof("ffffffffffffffff\r\n")];

    /* An empty chunk would end the body. */
    if (size == 0)
        return 0;
    snprintf(line, sizeof(line), "%zx\r\n", size);
    stream_write(llhttp->data, bytes_of(line));
    stream_write(llhttp->data, (struct bytes){data, size});
    stream_write(llhttp->data, bytes_of("\r\n"));
    return 0;
}

static int pause_parsing(llhttp_t *llhttp)
{
    (void)llhttp;
    return HPE_PAUSED;
}

static const llhttp_settings_t head_callbacks = {
    .on_url = on_target,
    .on_status = on_phrase,
    .on_header_field = on_field_name,
    .on_header_value = on_field_value,
    .on_headers_complete = pause_parsing,
};

static const llhttp_settings_t chunk_callbacks = {
    .on_body = on_chunk_data,
    .on_message_complete = pause_parsing,
};

/* What llhttp 8 lets through, and which two readers could take for different lines. */
static const char *line_fault(struct bytes line, bool is_first, bool is_request)
{
    if (!bytes_drop_suffix(&line, "\r"))
        return "a line ends in a bare LF";
    if (bytes_contain(line, bytes_of("\r")))
        return "a line holds a bare CR";
    if (bytes_start_with(line, " ") || bytes_start_with(line, "\t"))
        return "a folded header";
    if (bytes_start_with(line, ":"))
        return "a header has no name";
    if (is_first && is_request && !bytes_drop_suffix(&line, " HTTP/1.1") &&
        !bytes_drop_suffix(&line, " HTTP/1.0"))
        return "the version is not HTTP/1.0 or HTTP/1.1";
    if (is_first && !is_request && !bytes_start_with(line, "HTTP/1."))
        return "the version is not HTTP/1.0 or HTTP/1.1";
    return NULL;
}

static enum progress find_head(struct parser *parser, struct buffer *in, bool is_request,
                               struct bytes *text, struct refusal *refusal)
{
    size_t limit = is_request ? REQUEST_HEAD_MAX : RESPONSE_HEAD_MAX;
    struct bytes line;

    while (parser->scanned == 0 && bytes_start_with(buffer_bytes(in), "\r\n"))
        buffer_consume(in, strlen("\r\n"));

    struct bytes all = buffer_bytes(in);
    struct bytes window = bytes_take_at_most(&all, limit), rest = window;
    bytes_skip(&rest, parser->scanned);
    while (bytes_take_until(&rest, '\n', &line)) {
        const char *fault = line_fault(line, parser->scanned == 0, is_request);
        if (fault)
            return malformed(refusal, 400, fault);
        parser->scanned = window.size - rest.size;
        if (line.size == strlen("\r")) {
            *text = bytes_take_at_most(&window, parser->scanned);
            parser->scanned = 0;
            return PROGRESS_DONE;
        }
    }
    return window.size < limit ? PROGRESS_WAITING
                               : malformed(refusal, 431, "the head is too large");
}

/* How much of INPUT llhttp had taken when it paused. */
static size_t consumed(const llhttp_t *llhttp, struct bytes input)
{
    return llhttp_get_error_pos(llhttp) - input.data;
}

static void frame_response(struct head *head, const char *answers)
{
    if (head->status < 200 || head->status == 204)
        head->has_length = false;
    if (head->status < 200 || head->status == 204 || head->status == 304 || streq(answers, "HEAD"))
        head->framing = FRAMING_NONE;
    else if (head->framing == FRAMING_NONE)
        head->framing = FRAMING_UNTIL_CLOSE;
    head->closes |= head->framing == FRAMING_UNTIL_CLOSE;
}

enum progress parser_read_head(struct parser *parser, struct stream *from, const char *answers,
                               struct head *head, struct refusal *refusal)
{
    llhttp_t *llhttp = &parser->llhttp;
    struct bytes text;
    enum progress progress = find_head(parser, &from->in, !answers, &text, refusal);

    if (progress != PROGRESS_DONE)
        return progress;
    llhttp_init(llhttp, answers ? HTTP_RESPONSE : HTTP_REQUEST, &head_callbacks);
    llhttp->data = head;
    llhttp_errno_t outcome = llhttp_execute(llhttp, text.data, text.size);
    llhttp->data = NULL;
    if (outcome != HPE_OK && outcome != HPE_PAUSED)
        return malformed(refusal, 400, llhttp_get_error_reason(llhttp));
    if (outcome == HPE_OK || consumed(llhttp, text) != text.size)
        return malformed(refusal, 400, "the end of the head is ambiguous");
    buffer_consume(&from->in, text.size);

    head->method = answers ? NULL : llhttp_method_name(llhttp->method);
    head->status = llhttp->status_code;
    head->is_http10 = llhttp->http_minor == 0;
    head->has_length = llhttp->flags & F_CONTENT_LENGTH;
    head->length = llhttp->content_length;
    if (!head_interpret(head, refusal))
        return PROGRESS_REFUSED;
    if ((head->framing == FRAMING_CHUNKED) != !!(llhttp->flags & F_CHUNKED))
        return malformed(refusal, 400, "Transfer-Encoding is ambiguous");
    if (answers && head->status < 100)
        return malformed(refusal, 400, "the status is not valid");
    if (answers)
        frame_response(head, answers);
    if (head->framing == FRAMING_LENGTH && head->length == 0)
        head->framing = FRAMING_NONE;

    parser->framing = head->framing;
    parser->remaining = head->length;
    llhttp->settings = (void *)&chunk_callbacks;
    llhttp_resume(llhttp);
    return PROGRESS_DONE;
}

static enum progress forward_chunks(struct parser *parser, struct stream *from, struct stream *to,
                                    struct refusal *refusal)
{
    struct bytes input = buffer_bytes(&from->in);

    parser->llhttp.data = to;
    llhttp_errno_t outcome = llhttp_execute(&parser->llhttp, input.data, input.size);
    if (outcome == HPE_OK) {
        buffer_consume(&from->in, input.size);
        return PROGRESS_WAITING;
    }
    if (outcome != HPE_PAUSED)
        return malformed(refusal, 400, llhttp_get_error_reason(&parser->llhttp));
    buffer_consume(&from->in, consumed(&parser->llhttp, input));
    stream_write(to, bytes_of("0\r\n\r\n"));
    parser->framing = FRAMING_NONE;
    return PROGRESS_DONE;
}

enum progress parser_forward_body(struct parser *parser, struct stream *from, struct stream *to,
                                  struct refusal *refusal)
{
    struct bytes part = buffer_bytes(&from->in);

    if (parser->framing == FRAMING_NONE)
        return PROGRESS_DONE;
    if (part.size == 0 || stream_is_congested(to))
        return PROGRESS_WAITING;
    if (parser->framing == FRAMING_CHUNKED)
        return forward_chunks(parser, from, to, refusal);

    if (parser->framing == FRAMING_LENGTH) {
        part = bytes_take_at_most(&part, parser->remaining);
        parser->remaining -= part.size;
        if (parser->remaining == 0)
            parser->framing = FRAMING_NONE;
    }
    stream_write(to, part);
    buffer_consume(&from->in, part.size);
    return parser_is_in_body(parser) ? PROGRESS_WAITING : PROGRESS_DONE;
}
