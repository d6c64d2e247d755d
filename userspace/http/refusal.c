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
    if (refusal->method || streq(refusal->error, "middleware_failed"))
        set_text(body, "policy", refusal->rule ? refusal->rule : "");
    if (refusal->method) {
        AUTO_FREE char *request = xformat("%s %s", refusal->method, refusal->path);
        json_t *missing = must(json_object());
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

void refusal_respond(const struct refusal *refusal, bool with_body,
                     struct refusal_response *response)
{
    *response = (struct refusal_response){
        .fields = {{bytes_of("Content-Type"), bytes_of("application/json")}},
        .rule = refusal->method && refusal->rule ? text_printable(refusal->rule) : NULL,
        .body = body_of(refusal),
    };
    if (response->rule)
        response->fields[1] = (struct http_field){bytes_of("X-OpenShell-Policy"),
                                                  bytes_trim(bytes_of(response->rule))};
    response->head = (struct head){
        .status = refusal->status,
        .phrase = bytes_of(status_phrase(refusal->status)),
        .framing = with_body ? FRAMING_LENGTH : FRAMING_NONE,
        .has_length = true,
        .length = strlen(response->body),
        .closes = true,
        .fields = response->fields,
        .field_count = response->rule ? 2 : 1,
    };
}

void refusal_response_free(struct refusal_response *response)
{
    free(response->rule);
    free(response->body);
}

void refusal_write(const struct refusal *refusal, struct buffer *text)
{
    CLEANUP(refusal_response_free) struct refusal_response response;

    refusal_respond(refusal, true, &response);
    head_write_response(&response.head, text);
    buffer_add_text(text, response.body);
}
