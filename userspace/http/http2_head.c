#include "http/http2_head.h"

#include <llhttp.h>

#include "base/text.h"

#define MALFORMED(refusal, ...) refuse(refusal, 400, "malformed_request", __VA_ARGS__)

enum pseudo {
    PSEUDO_METHOD,
    PSEUDO_SCHEME,
    PSEUDO_AUTHORITY,
    PSEUDO_PATH,
    PSEUDO_STATUS,
    PSEUDO_COUNT,
};

static const char *const pseudo_names[] = {":method", ":scheme", ":authority", ":path", ":status"};

static bool read_number(struct bytes digits, uint64_t limit, uint64_t *number)
{
    char text[sizeof("9223372036854775807")];

    return bytes_to_text(digits, text, sizeof(text)) && text_to_number(text, limit, number);
}

static bool take_pseudo(const struct http_field *field, enum pseudo first, enum pseudo end,
                        struct bytes *pseudo, struct refusal *refusal)
{
    for (enum pseudo which = first; which < end; which++) {
        if (bytes_are(field->name, pseudo_names[which]) && !pseudo[which].data) {
            pseudo[which] = field->value;
            return true;
        }
    }
    return MALFORMED(refusal, "%.*s is repeated or out of place", (int)field->name.size,
                     field->name.data);
}

static bool check_field(const struct http_field *field, struct head *head, struct refusal *refusal)
{
    static const char *const of_http1[] = {"connection", "keep-alive", "proxy-connection",
                                           "transfer-encoding", "upgrade"};

    for (size_t i = 0; i < ARRAY_SIZE(of_http1); i++)
        if (bytes_are(field->name, of_http1[i]))
            return MALFORMED(refusal, "HTTP/2 has no %s header", of_http1[i]);
    if (!bytes_are(field->name, "content-length"))
        return true;
    if (head->has_length || !read_number(field->value, INT64_MAX, &head->length))
        return MALFORMED(refusal, "Content-Length is repeated, or not a number");
    head->has_length = true;
    return true;
}

/* Takes the pseudo-fields from FIRST up to END, and leaves the other fields in HEAD. */
static bool split(struct field_list *list, enum pseudo first, enum pseudo end, struct bytes *pseudo,
                  struct head *head, struct refusal *refusal)
{
    *head = (struct head){.fields = field_list_view(list), .is_http2 = true};
    for (size_t i = 0; i < list->count; i++) {
        struct http_field field = head->fields[i];
        /* These refuse upper case in a name, and CR, LF and NUL anywhere. */
        if (!nghttp2_check_header_name((const uint8_t *)field.name.data, field.name.size) ||
            !nghttp2_check_header_value((const uint8_t *)field.value.data, field.value.size))
            return MALFORMED(refusal, "a header holds a byte that HTTP/2 does not allow there");
        if (bytes_start_with(field.name, ":")) {
            if (!take_pseudo(&field, first, head->field_count > 0 ? first : end, pseudo, refusal))
                return false;
        } else if (check_field(&field, head, refusal)) {
            head->fields[head->field_count++] = field;
        } else {
            return false;
        }
    }
    return true;
}

/* The same methods as over HTTP/1, in the one spelling that rules and servers agree on. */
static const char *method_named(struct bytes name)
{
#define METHOD(number, symbol, text) #text,
    static const char *const methods[] = {HTTP_METHOD_MAP(METHOD)};
#undef METHOD

    for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
        if (name.size == strlen(methods[i]) && bytes_start_with(name, methods[i]))
            return methods[i];
    return NULL;
}

/* HTTP/2 may send each cookie by itself, and HTTP/1 wants them on one line. */
static void join_cookies(struct head *head, struct buffer *cookies)
{
    struct http_field *first = NULL;
    size_t kept = 0;

    for (size_t i = 0; i < head->field_count; i++) {
        bool is_cookie = bytes_are(head->fields[i].name, "cookie");
        if (is_cookie) {
            buffer_add_text(cookies, first ? "; " : "");
            buffer_add(cookies, head->fields[i].value);
        }
        if (is_cookie && first)
            continue;
        first = is_cookie ? &head->fields[kept] : first;
        head->fields[kept++] = head->fields[i];
    }
    head->field_count = kept;
    if (first)
        first->value = buffer_bytes(cookies);
}

static bool take_authority(struct head *head, struct bytes authority, struct refusal *refusal)
{
    if (authority.data && head->has_host && !bytes_match(authority, head->host))
        return refuse(refusal, 403, "request_authority_mismatch", ":authority disagrees with Host");
    if (!authority.data && !head->has_host)
        return MALFORMED(refusal, "the request has no :authority");
    head->host = head->has_host ? head->host : authority;
    head->has_host = true;
    return true;
}

static bool frame_body(struct head *head, bool ends, struct refusal *refusal)
{
    if (ends && head->length > 0)
        return MALFORMED(refusal, "the body is shorter than its Content-Length");
    head->framing = ends ? FRAMING_NONE : head->has_length ? FRAMING_LENGTH : FRAMING_CHUNKED;
    return true;
}

bool http2_read_request(struct field_list *list, bool ends, bool secure, struct buffer *cookies,
                        struct head *head, struct refusal *refusal)
{
    struct bytes pseudo[PSEUDO_COUNT] = {0};

    if (!split(list, PSEUDO_METHOD, PSEUDO_STATUS, pseudo, head, refusal))
        return false;
    head->method = method_named(pseudo[PSEUDO_METHOD]);
    head->target = pseudo[PSEUDO_PATH];
    if (!head->method)
        return MALFORMED(refusal, "the method is missing or unknown");
    if (streq(head->method, "CONNECT"))
        return true; /* to be refused as in any version */
    if (!bytes_are(pseudo[PSEUDO_SCHEME], secure ? "https" : "http"))
        return refuse(refusal, 400, "unsupported_proxy_scheme",
                      ":scheme is not that of the connection");
    if (!bytes_start_with(head->target, "/"))
        return refuse(refusal, 400, "invalid_request_target", ":path does not start with /");
    join_cookies(head, cookies);
    if (!head_interpret(head, refusal) ||
        !take_authority(head, pseudo[PSEUDO_AUTHORITY], refusal) ||
        !frame_body(head, ends || (head->has_length && head->length == 0), refusal))
        return false;
    head->has_length |= ends && method_expects_body(head->method);
    return true;
}

bool http2_read_response(struct field_list *list, bool ends, const char *answers, struct head *head,
                         struct refusal *refusal)
{
    struct bytes pseudo[PSEUDO_COUNT] = {0};
    uint64_t status;

    if (!split(list, PSEUDO_STATUS, PSEUDO_COUNT, pseudo, head, refusal) ||
        !head_interpret(head, refusal))
        return false;
    if (!pseudo[PSEUDO_STATUS].data || !read_number(pseudo[PSEUDO_STATUS], 999, &status) ||
        status < 100 || status == 101)
        return MALFORMED(refusal, "the status is not valid");
    head->status = status;
    head->phrase = bytes_of(status_phrase(status));
    if (response_may_have_body(status, answers))
        return frame_body(head, ends, refusal);
    head_drop_body(head);
    return true;
}

bool http2_read_trailers(struct field_list *list, struct head *head, struct refusal *refusal)
{
    return split(list, PSEUDO_COUNT, PSEUDO_COUNT, NULL, head, refusal) &&
           head_interpret(head, refusal);
}

static void add(struct http2_fields *fields, struct bytes name, struct bytes value)
{
    fields->items[fields->count++] = (nghttp2_nv){(uint8_t *)name.data, (uint8_t *)value.data,
                                                  name.size, value.size, NGHTTP2_NV_FLAG_NONE};
}

static void add_fields(struct http2_fields *fields, const struct head *head, struct bytes length)
{
    for (size_t i = 0; i < head->field_count; i++)
        add(fields, head->fields[i].name, head->fields[i].value);
    if (head->has_length)
        add(fields, bytes_of("content-length"), length);
}

/* TEXT may move as it grows, so its parts are written first and found afterwards. */
static struct bytes next_part(struct bytes *text)
{
    struct bytes part = {0};

    bytes_take_until(text, '\n', &part);
    return part;
}

void http2_write_request(const struct request *request, bool secure, struct buffer *text,
                         struct http2_fields *fields)
{
    buffer_reset(text);
    origin_write(&request->origin, text);
    buffer_add_text(text, "\n");
    target_write(&request->target, text);
    buffer_add_text(text, "\n");
    buffer_add_digits(text, request->head.length, 10);

    struct bytes parts = buffer_bytes(text);
    fields->count = 0;
    add(fields, bytes_of(":method"), bytes_of(request->method));
    add(fields, bytes_of(":scheme"), bytes_of(secure ? "https" : "http"));
    add(fields, bytes_of(":authority"), next_part(&parts));
    add(fields, bytes_of(":path"), next_part(&parts));
    add_fields(fields, &request->head, parts);
    if (request->head.accepts_trailers)
        add(fields, bytes_of("te"), bytes_of("trailers"));
}

void http2_write_response(const struct head *head, struct buffer *text, struct http2_fields *fields)
{
    buffer_reset(text);
    buffer_add_digits(text, head->status, 10);
    buffer_add_text(text, "\n");
    buffer_add_digits(text, head->length, 10);

    struct bytes parts = buffer_bytes(text);
    fields->count = 0;
    add(fields, bytes_of(":status"), next_part(&parts));
    add_fields(fields, head, parts);
}

void http2_write_trailers(struct field_list *list, struct http2_fields *fields)
{
    fields->count = 0;
    add_fields(fields, &(struct head){.fields = field_list_view(list), .field_count = list->count},
               (struct bytes){0});
}
