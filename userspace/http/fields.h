/* Header fields that own their text. All zeroes is an empty list. Its users bound its size. */
#pragma once

#include "policy/request.h"

struct field_list {
    struct buffer text;
    struct http_field *items; /* their pointers are set by field_list_view */
    size_t count, capacity;
};

void field_list_add(struct field_list *list, struct bytes name, struct bytes value);
void field_list_copy(struct field_list *list, const struct http_field *fields, size_t count);
/* For a field that arrives in pieces: adds to the last one's name, or after that to its value. */
void field_list_extend(struct field_list *list, struct bytes name, struct bytes value);

/* Valid until the list is added to. Whoever changes the items must reset the list before reuse. */
struct http_field *field_list_view(struct field_list *list);

void field_list_reset(struct field_list *list);
void field_list_free(struct field_list *list);
