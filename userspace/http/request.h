/* A request as it was judged, which is the form that the server gets. All zeroes is none. */
#pragma once

#include "http/fields.h"
#include "http/refusal.h"

struct request {
    const char *method; /* NULL if there is none */
    struct origin origin;
    struct request_target target;
    struct head head; /* its fields are in FIELDS, and it has no other view */
    struct field_list fields;
    struct buffer body; /* as much of it as was held for a rule to read */
    struct bytes body_view;
    struct http_request asked; /* as the policy sees it */
};

/* Keeps what the server is to get of HEAD. */
void request_keep_head(struct request *request, const struct head *head);
void request_drop_field(struct request *request, const char *name);

/* Shows the held body to the policy. A whole one is then sent with its length. */
void request_show_body(struct request *request, bool is_whole);

/* Whether no harm comes of a server getting it twice. */
bool request_is_safe(const struct request *request);

void request_move(struct request *to, struct request *from);
/* Keeps its memory for the next request. */
void request_reset(struct request *request);
void request_free(struct request *request);
