#include "policy/node.h"

#include <stdarg.h>
#include <stdio.h>

#define WARNINGS_MAX 100

struct node node_member(const struct node *parent, const char *key)
{
    return (struct node){parent, json_object_get(parent->value, key), key, 0, parent->denies};
}

struct node node_item(const struct node *parent, size_t index)
{
    return (struct node){parent, json_array_get(parent->value, index), NULL, index, parent->denies};
}

bool node_is_given(const struct node *node)
{
    const json_t *value = node->value;

    return json_is_number(value) || json_is_boolean(value) || json_string_length(value) > 0 ||
           json_array_size(value) > 0 || json_object_size(value) > 0;
}

bool node_has(const struct node *node, const char *key)
{
    struct node member = node_member(node, key);
    return node_is_given(&member);
}

static char *spell_path(const struct node *node)
{
    if (!node->parent)
        return xstrdup("policy");
    AUTO_FREE char *above = spell_path(node->parent);
    return node->key ? xformat("%s.%.100s", above, node->key)
                     : xformat("%s[%zu]", above, node->index);
}

static char *locate(const struct reader *reader, const struct node *node, bool means_key)
{
    while (!node->value && node->parent)
        node = node->parent;
    if (!reader->source)
        return spell_path(node);

    /* A collection may start lines below the key that names it. */
    means_key |= json_is_object(node->value) || json_is_array(node->value);
    struct document_spot spot = {node->parent ? node->parent->value : NULL, node->key, node->index,
                                 means_key};
    return reader->source->locate(reader->source->context, &spot);
}

char *node_locate(const struct reader *reader, const struct node *node)
{
    return locate(reader, node, false);
}

__attribute__((format(printf, 4, 0))) static void set_error(const struct reader *reader,
                                                            const struct node *node, bool means_key,
                                                            const char *format, va_list arguments)
{
    AUTO_FREE char *where = locate(reader, node, means_key);
    char cause[sizeof(reader->error->message)];

    vsnprintf(cause, sizeof(cause), format, arguments);
    error_set(reader->error, EINVAL, "%s: %s", where, cause);
}

int node_refuse(const struct reader *reader, const struct node *node, const char *key,
                const char *format, ...)
{
    struct node subject = key ? node_member(node, key) : *node;
    va_list arguments;

    va_start(arguments, format);
    set_error(reader, &subject, false, format, arguments);
    va_end(arguments);
    return -EINVAL;
}

int node_refuse_key(const struct reader *reader, const struct node *node, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    set_error(reader, node, true, format, arguments);
    va_end(arguments);
    return -EINVAL;
}

void node_warn(const struct reader *reader, const struct node *node, const char *key,
               const char *format, ...)
{
    struct strings *warnings = reader->source ? reader->source->warnings : NULL;
    struct node subject = key ? node_member(node, key) : *node;
    char cause[sizeof(reader->error->message)];
    va_list arguments;

    if (!warnings || warnings->count > WARNINGS_MAX)
        return;
    va_start(arguments, format);
    vsnprintf(cause, sizeof(cause), format, arguments);
    va_end(arguments);
    AUTO_FREE char *where = node_locate(reader, &subject);
    char *warning = xformat("%s: warning: %s", where,
                            warnings->count < WARNINGS_MAX ? cause : "more warnings are not shown");
    *APPEND(warnings->items, warnings->count) = warning;
}
