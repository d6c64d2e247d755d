#include "http/refusal.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"

bool refuse(struct refusal *refusal, unsigned status, const char *error, const char *format, ...)
{
    va_list arguments;

    *refusal = (struct refusal){.status = status, .error = error};
    va_start(arguments, format);
    vsnprintf(refusal->detail, sizeof(refusal->detail), format, arguments);
    va_end(arguments);
    return false;
}

static const char *phrase_of(unsigned status)
{
    static const struct {
        unsigned status;
        const char *phrase;
    } phrases[] = {
        {400, "Bad Request"},     {403, "Forbidden"},
        {408, "Request Timeout"}, {431, "Request Header Fields Too Large"},
        {502, "Bad Gateway"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(phrases); i++)
        if (phrases[i].status == status)
            return phrases[i].phrase;
    return "Refused";
}

static void set_text(json_t *object, const char *key, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);

    json_object_set_new(object, key, json_string(printable));
}

static void describe_request(json_t *object, const struct refusal *refusal)
{
    set_text(object, "layer", "l7");
    set_text(object, "method", refusal->method);
    set_text(object, "path", refusal->path);
    set_text(object, "host", refusal->host);
    json_object_set_new(object, "port", json_integer(refusal->port));
    set_text(object, "binary", refusal->binary);
}

static char *body_of(const struct refusal *refusal)
{
    json_auto_t *body = must(json_object());

    set_text(body, "error", refusal->error);
    /* OpenShell's clients look for this one refusal's text under another key. */
    set_text(body, streq(refusal->error, "request_authority_mismatch") ? "message" : "detail",
             refusal->detail);
    if (refusal->method) {
        AUTO_FREE char *request = xformat("%s %s", refusal->method, refusal->path);
        json_t *missing = must(json_object());
        set_text(body, "policy", refusal->rule ? refusal->rule : "");
        set_text(body, "rule", request);
        set_text(body, "protocol", "rest");
        describe_request(body, refusal);
        set_text(missing, "type", "rest_allow");
        describe_request(missing, refusal);
        json_object_set_new(body, "rule_missing", missing);
        json_object_set_new(body, "next_steps", json_array());
    }
    return must(json_dumps(body, JSON_COMPACT));
}

void refusal_write(const struct refusal *refusal, bool with_body, struct buffer *response)
{
    AUTO_FREE char *body = body_of(refusal);
    AUTO_FREE char *head = xformat("HTTP/1.1 %u %s\r\n"
                                   "Content-Type: application/json\r\n"
                                   "Content-Length: %zu\r\n"
                                   "Connection: close\r\n",
                                   refusal->status, phrase_of(refusal->status), strlen(body));

    buffer_add_text(response, head);
    if (refusal->method && refusal->rule) {
        AUTO_FREE char *rule = text_printable(refusal->rule);
        buffer_add_text(response, "X-OpenShell-Policy: ");
        buffer_add_text(response, rule);
        buffer_add_text(response, "\r\n");
    }
    buffer_add_text(response, "\r\n");
    if (with_body)
        buffer_add_text(response, body);
}
