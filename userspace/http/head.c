#include "http/head.h"

#include "base/text.h"
#include "http/refusal.h"
#include "policy/utf8.h"

#define MALFORMED(refusal, ...) refuse(refusal, 400, "malformed_request", __VA_ARGS__)

enum role {
    ROLE_TRAVELS,
    ROLE_DROPPED,
    ROLE_HOST,
    ROLE_LENGTH,
    ROLE_CODING,
    ROLE_CONNECTION,
    ROLE_UPGRADE,
    ROLE_TRAILERS,
};

static enum role role_of(struct bytes name)
{
#define ROLE(name, role) {{name, sizeof(name) - 1}, role}
    static const struct {
        struct bytes name;
        enum role role;
    } roles[] = {
        ROLE("host", ROLE_HOST),
        ROLE("content-length", ROLE_LENGTH),
        ROLE("transfer-encoding", ROLE_CODING),
        ROLE("connection", ROLE_CONNECTION),
        ROLE("upgrade", ROLE_UPGRADE),
        ROLE("keep-alive", ROLE_DROPPED),
        ROLE("te", ROLE_TRAILERS),
        ROLE("proxy-connection", ROLE_DROPPED),
        ROLE("proxy-authorization", ROLE_DROPPED),
        /* It would send the client looking for the server where the proxy is not. */
        ROLE("alt-svc", ROLE_DROPPED),
    };
#undef ROLE

    for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
        if (bytes_match(name, roles[i].name))
            return roles[i].role;
    return ROLE_TRAVELS;
}

/* Each option in a Connection field also names a field that must not travel on. */
static bool apply_connection(struct head *head, struct bytes options, bool *upgrades,
                             struct refusal *refusal)
{
    while (options.size > 0) {
        struct bytes option = bytes_trim(bytes_take_before(&options, ","));
        enum role role = role_of(option);

        bytes_skip(&options, 1);
        if (role == ROLE_HOST || role == ROLE_LENGTH || role == ROLE_CODING)
            return MALFORMED(refusal, "Connection names %.*s", (int)option.size, option.data);
        head->closes |= bytes_are(option, "close");
        *upgrades |= role == ROLE_UPGRADE;
        for (size_t i = 0; role == ROLE_TRAVELS && i < head->field_count; i++)
            if (bytes_match(head->fields[i].name, option))
                head->fields[i].name.size = 0;
    }
    return true;
}

static bool interpret_field(struct head *head, const struct http_field *field, enum role role,
                            bool *upgrades, struct refusal *refusal)
{
    switch (role) {
    case ROLE_HOST:
        if (head->has_host && head->method)
            return MALFORMED(refusal, "more than one Host");
        head->has_host = true;
        head->host = field->value;
        return true;
    case ROLE_LENGTH:
        /* llhttp has read the number, but it overlooks an empty one. */
        return field->value.size > 0 || MALFORMED(refusal, "Content-Length is empty");
    case ROLE_CODING:
        if (head->framing == FRAMING_CHUNKED || !bytes_are(field->value, "chunked"))
            return MALFORMED(refusal, "Transfer-Encoding is not a single chunked");
        if (head->has_length)
            return MALFORMED(refusal, "both Content-Length and Transfer-Encoding");
        if (head->is_http10)
            return MALFORMED(refusal, "Transfer-Encoding in HTTP/1.0");
        head->framing = FRAMING_CHUNKED;
        return true;
    case ROLE_CONNECTION:
        return apply_connection(head, field->value, upgrades, refusal);
    case ROLE_UPGRADE:
        head->upgrade = field->value;
        return true;
    case ROLE_TRAILERS:
        head->accepts_trailers |= bytes_contain(field->value, bytes_of("trailers"));
        return true;
    default:
        /* Servers do send Latin-1, and no rule reads a response. */
        return !head->method || text_is_utf8(field->value) ||
               MALFORMED(refusal, "a header value is not UTF-8");
    }
}

bool head_interpret(struct head *head, struct refusal *refusal)
{
    bool upgrades = false;
    size_t kept = 0;

    head->closes = head->is_http10;
    head->framing = head->has_length ? FRAMING_LENGTH : FRAMING_NONE;
    for (size_t i = 0; i < head->field_count; i++) {
        struct http_field *field = &head->fields[i];
        enum role role = role_of(field->name);
        field->value = bytes_trim(field->value);
        if (!interpret_field(head, field, role, &upgrades, refusal))
            return false;
        if (role != ROLE_TRAVELS)
            field->name.size = 0;
    }
    for (size_t i = 0; i < head->field_count; i++)
        if (head->fields[i].name.size > 0)
            head->fields[kept++] = head->fields[i];
    head->field_count = kept;

    if (!upgrades || (!head->method && head->status != 101))
        head->upgrade = (struct bytes){0};
    if (head->method && !head->has_host && !head->is_http10 && !head->is_http2)
        return MALFORMED(refusal, "HTTP/1.1 without Host");
    return true;
}

static bool origin_parse(struct bytes text, bool secure, struct origin *origin)
{
    uint64_t port = secure ? 443 : 80;
    char digits[sizeof("65535")];
    struct bytes host;

    if (!bytes_start_with(text, "["))
        host = bytes_take_before(&text, ":");
    else if (!bytes_skip(&text, 1) || !bytes_take_until(&text, ']', &host) ||
             !bytes_contain(host, bytes_of(":")))
        return false;
    origin->shows_port = text.size > 0;
    if (origin->shows_port && (!bytes_start_with(text, ":") || !bytes_skip(&text, 1) ||
                               !bytes_to_text(text, digits, sizeof(digits)) ||
                               !text_to_number(digits, UINT16_MAX, &port)))
        return false;
    origin->port = port;
    return name_parse_host(host, &origin->host);
}

bool head_take_origin(struct head *head, bool secure, struct origin *origin,
                      struct refusal *refusal)
{
    struct bytes scheme;
    struct origin named;

    if (head->has_host && !origin_parse(head->host, secure, origin))
        return MALFORMED(refusal, "Host is not a host name or address with an optional port");
    if (bytes_start_with(head->target, "/") || !bytes_take_until(&head->target, ':', &scheme))
        return true;

    if (!bytes_are(scheme, secure ? "https" : "http") || !bytes_start_with(head->target, "//"))
        return refuse(refusal, 400, "unsupported_proxy_scheme",
                      "the target's scheme is not that of the connection");
    bytes_skip(&head->target, strlen("//"));
    if (!origin_parse(bytes_take_before(&head->target, "/?"), secure, &named))
        return refuse(refusal, 400, "invalid_request_target", "the target's host is not valid");
    if (!head->has_host)
        *origin = named;
    if (!streq(named.host.text, origin->host.text) || named.port != origin->port)
        return refuse(refusal, 403, "request_authority_mismatch",
                      "the target's host disagrees with Host");
    return true;
}

bool method_expects_body(const char *method)
{
    return streq(method, "POST") || streq(method, "PUT") || streq(method, "PATCH");
}

bool response_may_have_body(unsigned status, const char *answers)
{
    return status >= 200 && status != 204 && status != 304 && !streq(answers, "HEAD");
}

void head_drop_body(struct head *head)
{
    head->framing = FRAMING_NONE;
    if (head->status < 200 || head->status == 204)
        head->has_length = false;
}

const char *status_phrase(unsigned status)
{
    static const struct {
        unsigned status;
        const char *phrase;
    } phrases[] = {
        {100, "Continue"},          {200, "OK"},
        {400, "Bad Request"},       {403, "Forbidden"},
        {404, "Not Found"},         {408, "Request Timeout"},
        {413, "Content Too Large"}, {431, "Request Header Fields Too Large"},
        {502, "Bad Gateway"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(phrases); i++)
        if (phrases[i].status == status)
            return phrases[i].phrase;
    return "";
}

void target_write(const struct request_target *target, struct buffer *text)
{
    buffer_add_text(text, target->path);
    if (target->query) {
        buffer_add_text(text, "?");
        buffer_add_text(text, target->query);
    }
}

void origin_write(const struct origin *origin, struct buffer *text)
{
    bool is_ipv6 = strchr(origin->host.text, ':');

    buffer_add_text(text, is_ipv6 ? "[" : "");
    buffer_add_text(text, origin->host.text);
    buffer_add_text(text, is_ipv6 ? "]" : "");
    if (origin->shows_port) {
        buffer_add_text(text, ":");
        buffer_add_digits(text, origin->port, 10);
    }
}

/* Starts by ending the line before it. */
static void write_fields(const struct head *head, struct buffer *text)
{
    for (size_t i = 0; i < head->field_count; i++) {
        buffer_add_text(text, "\r\n");
        buffer_add(text, head->fields[i].name);
        buffer_add_text(text, ": ");
        buffer_add(text, head->fields[i].value);
    }
    if (head->framing == FRAMING_CHUNKED) {
        buffer_add_text(text, "\r\nTransfer-Encoding: chunked");
    } else if (head->has_length) {
        buffer_add_text(text, "\r\nContent-Length: ");
        buffer_add_digits(text, head->length, 10);
    }
    if (head->upgrade.size > 0)
        buffer_add_text(text, "\r\nConnection: Upgrade\r\nUpgrade: websocket");
    else if (head->closes)
        buffer_add_text(text, "\r\nConnection: close");
    buffer_add_text(text, "\r\n\r\n");
}

void head_write_request(const struct head *head, const struct origin *origin,
                        const struct request_target *target, struct buffer *text)
{
    buffer_add_text(text, head->method);
    buffer_add_text(text, " ");
    target_write(target, text);
    buffer_add_text(text, head->is_http10 ? " HTTP/1.0\r\nHost: " : " HTTP/1.1\r\nHost: ");
    origin_write(origin, text);
    write_fields(head, text);
}

void head_write_response(const struct head *head, struct buffer *text)
{
    buffer_add_text(text, "HTTP/1.1 ");
    buffer_add_digits(text, head->status, 10);
    buffer_add_text(text, " ");
    buffer_add(text, head->phrase);
    write_fields(head, text);
}

void head_write_last_chunk(const struct head *trailers, struct buffer *text)
{
    buffer_add_text(text, "0");
    write_fields(&(struct head){.fields = trailers->fields, .field_count = trailers->field_count},
                 text);
}
