#include "http/fields.h"

#include "base/memory.h"

#define FIRST_CAPACITY 16

void field_list_add(struct field_list *list, struct bytes name, struct bytes value)
{
    if (list->count == list->capacity) {
        list->capacity = list->capacity ? 2 * list->capacity : FIRST_CAPACITY;
        list->items = must(reallocarray(list->items, list->capacity, sizeof(*list->items)));
    }
    list->items[list->count++] = (struct http_field){0};
    field_list_extend(list, name, value);
}

void field_list_copy(struct field_list *list, const struct http_field *fields, size_t count)
{
    field_list_reset(list);
    for (size_t i = 0; i < count; i++)
        field_list_add(list, fields[i].name, fields[i].value);
}

void field_list_extend(struct field_list *list, struct bytes name, struct bytes value)
{
    list->items[list->count - 1].name.size += name.size;
    list->items[list->count - 1].value.size += value.size;
    buffer_add(&list->text, name);
    buffer_add(&list->text, value);
}

struct http_field *field_list_view(struct field_list *list)
{
    struct bytes rest = buffer_bytes(&list->text);

    for (size_t i = 0; i < list->count; i++) {
        struct http_field *field = &list->items[i];
        field->name = bytes_take_at_most(&rest, field->name.size);
        field->value = bytes_take_at_most(&rest, field->value.size);
    }
    return list->items;
}

void field_list_reset(struct field_list *list)
{
    buffer_reset(&list->text);
    list->count = 0;
}

void field_list_free(struct field_list *list)
{
    buffer_free(&list->text);
    free(list->items);
    *list = (struct field_list){0};
}
