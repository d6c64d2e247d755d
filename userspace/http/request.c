#include "http/request.h"

#include "base/text.h"

void request_keep_head(struct request *request, const struct head *head)
{
    field_list_copy(&request->fields, head->fields, head->field_count);
    request->head = *head;
    request->head.target = request->head.host = (struct bytes){0};
    request->head.upgrade = bytes_of(head->upgrade.size > 0 ? "websocket" : "");
    request->head.fields = field_list_view(&request->fields);
    request->asked = (struct http_request){
        .method = head->method,
        .target = &request->target,
        .fields = request->head.fields,
        .field_count = head->field_count,
        .asks_upgrade = head->upgrade.size > 0,
        .has_body = head->framing != FRAMING_NONE,
    };
}

void request_drop_field(struct request *request, const char *name)
{
    struct head *head = &request->head;
    size_t kept = 0;

    for (size_t i = 0; i < head->field_count; i++)
        if (!bytes_are(head->fields[i].name, name))
            head->fields[kept++] = head->fields[i];
    head->field_count = request->asked.field_count = kept;
}

void request_show_body(struct request *request, bool is_whole)
{
    request->body_view = buffer_bytes(&request->body);
    request->asked.body = &request->body_view;
    request->asked.body_is_cut = !is_whole;
    if (is_whole) {
        request->head.has_length = true;
        request->head.length = request->body_view.size;
        request->head.framing = request->head.length > 0 ? FRAMING_LENGTH : FRAMING_NONE;
    }
}

bool request_is_safe(const struct request *request)
{
    const char *method = request->method;

    return !request->asked.has_body &&
           (streq(method, "GET") || streq(method, "HEAD") || streq(method, "OPTIONS"));
}

void request_move(struct request *to, struct request *from)
{
    request_free(to);
    *to = *from;
    *from = (struct request){0};
    to->asked.target = &to->target;
    if (to->asked.body)
        to->asked.body = &to->body_view;
}

void request_reset(struct request *request)
{
    request->method = NULL;
    request_target_clear(&request->target);
    request->target = (struct request_target){0};
    buffer_free(&request->body);
}

void request_free(struct request *request)
{
    request_reset(request);
    field_list_free(&request->fields);
}
