#include "http/parser.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"

static enum progress malformed(struct refusal *refusal, unsigned status, const char *why)
{
    refuse(refusal, status, "malformed_request", "%s", why);
    return PROGRESS_REFUSED;
}

/*
 * llhttp gets a head only when it is whole, so that each of its spans is a whole item. While a
 * head is parsed its data is the struct head, and afterwards the parser.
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
    leg_pass_data(((struct parser *)llhttp->data)->leg, (struct bytes){data, size});
    return 0;
}

static int add_to_trailer(llhttp_t *llhttp, struct bytes name, struct bytes value)
{
    struct parser *parser = llhttp->data;
    struct field_list *trailers = &parser->trailers;

    if (!parser->is_in_trailer)
        field_list_add(trailers, bytes_of(""), bytes_of(""));
    parser->is_in_trailer = true;
    field_list_extend(trailers, name, value);
    if (trailers->count <= HEAD_FIELDS_MAX && buffer_size(&trailers->text) <= REQUEST_HEAD_MAX)
        return 0;
    llhttp_set_error_reason(llhttp, "the trailers are too large");
    return HPE_USER;
}

static int on_trailer_name(llhttp_t *llhttp, const char *data, size_t size)
{
    return add_to_trailer(llhttp, (struct bytes){data, size}, bytes_of(""));
}

static int on_trailer_value(llhttp_t *llhttp, const char *data, size_t size)
{
    return add_to_trailer(llhttp, bytes_of(""), (struct bytes){data, size});
}

static int on_trailer_end(llhttp_t *llhttp)
{
    ((struct parser *)llhttp->data)->is_in_trailer = false;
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
    .on_header_field = on_trailer_name,
    .on_header_value = on_trailer_value,
    .on_header_value_complete = on_trailer_end,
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
    if (!response_may_have_body(head->status, answers))
        head_drop_body(head);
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

static bool trailers_are_valid(const struct head *trailers)
{
    for (size_t i = 0; i < trailers->field_count; i++) {
        const struct http_field *field = &trailers->fields[i];
        if (!bytes_all(field->name, isgraph) || bytes_contain(field->name, bytes_of(":")) ||
            bytes_contain(field->value, bytes_of("\r")) ||
            bytes_contain(field->value, bytes_of("\n")))
            return false;
    }
    return true;
}

static enum progress end_chunks(struct parser *parser, struct refusal *refusal)
{
    struct head trailers = {.fields = field_list_view(&parser->trailers),
                            .field_count = parser->trailers.count};

    if (!trailers_are_valid(&trailers))
        return malformed(refusal, 400, "a trailer is malformed");
    if (!head_interpret(&trailers, refusal))
        return PROGRESS_REFUSED;
    parser->framing = FRAMING_NONE;
    leg_pass_end(parser->leg, &trailers);
    field_list_reset(&parser->trailers);
    parser->is_in_trailer = false;
    return PROGRESS_DONE;
}

static enum progress forward_chunks(struct parser *parser, struct stream *from,
                                    struct refusal *refusal)
{
    struct bytes input = buffer_bytes(&from->in);

    parser->llhttp.data = parser;
    llhttp_errno_t outcome = llhttp_execute(&parser->llhttp, input.data, input.size);
    if (outcome == HPE_OK) {
        buffer_consume(&from->in, input.size);
        return PROGRESS_WAITING;
    }
    if (outcome != HPE_PAUSED)
        return malformed(refusal, 400, llhttp_get_error_reason(&parser->llhttp));
    buffer_consume(&from->in, consumed(&parser->llhttp, input));
    return end_chunks(parser, refusal);
}

enum progress parser_forward_body(struct parser *parser, struct stream *from, struct leg *leg,
                                  struct refusal *refusal)
{
    struct bytes part = buffer_bytes(&from->in);

    if (parser->framing == FRAMING_NONE)
        return PROGRESS_DONE;
    if (part.size == 0 || leg_must_wait(leg))
        return PROGRESS_WAITING;
    parser->leg = leg;
    if (parser->framing == FRAMING_CHUNKED)
        return forward_chunks(parser, from, refusal);

    if (parser->framing == FRAMING_LENGTH) {
        part = bytes_take_at_most(&part, parser->remaining);
        parser->remaining -= part.size;
        if (parser->remaining == 0)
            parser->framing = FRAMING_NONE;
    }
    leg_pass_data(leg, part);
    buffer_consume(&from->in, part.size);
    if (parser_is_in_body(parser))
        return PROGRESS_WAITING;
    leg_pass_end(leg, NULL);
    return PROGRESS_DONE;
}

void parser_free(struct parser *parser)
{
    field_list_free(&parser->trailers);
}

void body_write(struct stream *to, enum framing framing, struct bytes data)
{
    char line[sizeof("ffffffffffffffff\r\n")];

    if (framing == FRAMING_CHUNKED) {
        snprintf(line, sizeof(line), "%zx\r\n", data.size);
        stream_write(to, bytes_of(line));
    }
    stream_write(to, data);
    if (framing == FRAMING_CHUNKED)
        stream_write(to, bytes_of("\r\n"));
}

void body_write_end(struct stream *to, enum framing framing, const struct head *trailers)
{
    CLEANUP(buffer_free) struct buffer text = {0};

    if (framing != FRAMING_CHUNKED)
        return;
    head_write_last_chunk(trailers ?: &(struct head){0}, &text);
    stream_write(to, buffer_bytes(&text));
}
