#include "yaml/tree.h"

#include <sys/param.h>

#include "base/text.h"
#include "yaml/events.h"

#define CORE_TAG "tag:yaml.org,2002:"

/* Members are told by their container, because JSON's true, false and null have no identity. */
struct tree_spot {
    json_t *container; /* held, so that no other node can take its address */
    const char *key;   /* the container's own copy; NULL in an array */
    size_t index;
    struct mark key_mark, value_mark;
    const json_t *merged_from; /* look there for the marks */
};

/* How much a node amounts to, with the aliases in it written out. */
struct extent {
    size_t bytes, values, depth;
};

struct anchor {
    json_t *value;
    struct extent extent;
};

struct builder {
    struct events events;
    struct tree tree;
    struct extent total; /* its depth is the deepest reached under the node being read */
    json_t *anchor_numbers;
    struct anchor *anchors;
    size_t anchor_count;
};

static void builder_clear(struct builder *b)
{
    for (size_t i = 0; i < b->anchor_count; i++)
        json_decref(b->anchors[i].value);
    free(b->anchors);
    json_decref(b->anchor_numbers);
    tree_clear(&b->tree);
    events_close(&b->events);
}

/* The readers below return NULL after an error. */
static json_t *refuse(struct builder *b, const char *cause)
{
    events_refuse(&b->events, events_mark(&b->events), "%s", cause);
    return NULL;
}

static bool advance(struct builder *b)
{
    return events_next(&b->events) == 0;
}

/* An alias costs as much as what it stands for, so a bomb is refused without being built. */
static bool count(struct builder *b, struct extent more)
{
    b->total.bytes += more.bytes;
    b->total.values += more.values;
    b->total.depth = MAX(b->total.depth, more.depth);
    if (b->total.depth > TREE_DEPTH_MAX)
        return refuse(b, "this is nested more than 32 levels deep");
    if (b->total.values > TREE_VALUES_MAX || b->total.bytes > TREE_BYTES_MAX)
        return refuse(b, "with its aliases written out, the file is past the limit of 500,000 "
                         "values or 4 MiB");
    return true;
}

static void remember(struct builder *b, struct tree_spot spot)
{
    json_incref(spot.container);
    *APPEND(b->tree.spots, b->tree.spot_count) = spot;
}

static const struct tree_spot *find_spot(const struct tree *tree, const json_t *container,
                                         const char *key, size_t index)
{
    for (size_t i = 0; i < tree->spot_count; i++) {
        const struct tree_spot *spot = &tree->spots[i];
        if (spot->container == container &&
            (key ? spot->key && streq(spot->key, key) : spot->index == index))
            return spot->merged_from ? find_spot(tree, spot->merged_from, key, 0) : spot;
    }
    return NULL;
}

static bool is_null_word(const char *text)
{
    return !*text || streq(text, "~") || streq(text, "null") || streq(text, "Null") ||
           streq(text, "NULL");
}

/*
 * A bare word becomes a boolean or a number only if it can be printed back unchanged. So "1.10",
 * "007" and "no" keep their text, and the field that receives them decides what they mean.
 */
static json_t *read_scalar(const yaml_event_t *event)
{
    const char *text = (const char *)event->data.scalar.value;
    const char *tag = (const char *)event->data.scalar.tag;
    const char *digits = text + (*text == '-');
    uint64_t number;

    if (event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE || (tag && streq(tag, YAML_STR_TAG)))
        return json_stringn_nocheck(text, event->data.scalar.length);
    if (is_null_word(text))
        return json_null();
    if (streq(text, "true") || streq(text, "false"))
        return json_boolean(*text == 't');
    if (streq(text, "0"))
        return json_integer(0);
    if (*digits >= '1' && *digits <= '9' && text_to_number(digits, INT64_MAX, &number))
        return json_integer(*text == '-' ? -(json_int_t)number : (json_int_t)number);
    return json_stringn_nocheck(text, event->data.scalar.length);
}

static json_t *read_node(struct builder *b, size_t depth);

static json_t *read_sequence(struct builder *b, size_t depth)
{
    json_auto_t *array = must(json_array());

    while (advance(b)) {
        if (b->events.current.type == YAML_SEQUENCE_END_EVENT)
            return TAKE(array);
        struct mark mark = events_mark(&b->events);
        json_t *item = read_node(b, depth + 1);
        if (!item)
            break;
        remember(b, (struct tree_spot){array, NULL, json_array_size(array), mark, mark, NULL});
        must(json_array_append_new(array, item) == 0 ? array : NULL);
    }
    return NULL;
}

static void add_member(struct builder *b, const char *key, json_t *value, struct tree_spot spot)
{
    must(json_object_set_nocheck(spot.container, key, value) == 0 ? value : NULL);
    spot.key = json_object_iter_key(json_object_iter_at(spot.container, key));
    remember(b, spot);
}

/* SOURCES is a map or a list of maps. The object's own keys win, and then the earlier map's. */
static bool merge(struct builder *b, json_t *object, json_t *sources, struct mark mark)
{
    size_t source_count = json_is_array(sources) ? json_array_size(sources) : 1;

    for (size_t i = 0; i < source_count; i++) {
        json_t *value, *source = json_is_array(sources) ? json_array_get(sources, i) : sources;
        const char *key;
        if (!json_is_object(source))
            return !events_refuse(&b->events, mark, "\"<<\" takes a map, or a list of maps");
        json_object_foreach (source, key, value) {
            if (!json_object_get(object, key))
                add_member(b, key, value, (struct tree_spot){object, .merged_from = source});
        }
    }
    return true;
}

/* A key is taken as it is spelled, whatever it would mean as a value. */
static char *read_key(struct builder *b)
{
    const yaml_event_t *event = &b->events.current;

    if (event->type != YAML_SCALAR_EVENT ||
        memchr(event->data.scalar.value, '\0', event->data.scalar.length)) {
        refuse(b, "a key must be plain text");
        return NULL;
    }
    if (!count(b, (struct extent){.bytes = event->data.scalar.length}))
        return NULL;
    return xstrdup((const char *)event->data.scalar.value);
}

static json_t *refuse_duplicate(struct builder *b, const char *key, struct mark first)
{
    events_refuse(&b->events, events_mark(&b->events),
                  "duplicate key \"%.100s\"; it is also on line %u", key, first.line + 1);
    return NULL;
}

static json_t *read_mapping(struct builder *b, size_t depth)
{
    json_auto_t *object = must(json_object());
    json_auto_t *merged = NULL;
    struct mark merge_mark = {0};

    while (advance(b)) {
        if (b->events.current.type == YAML_MAPPING_END_EVENT)
            return !merged || merge(b, object, merged, merge_mark) ? TAKE(object) : NULL;

        struct tree_spot spot = {object, .key_mark = events_mark(&b->events)};
        AUTO_FREE char *key = read_key(b);
        if (!key)
            break;
        bool merges =
            streq(key, "<<") && b->events.current.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
        if (merges && merged)
            return refuse_duplicate(b, key, merge_mark);
        if (json_object_get(object, key))
            return refuse_duplicate(b, key, find_spot(&b->tree, object, key, 0)->key_mark);
        if (!advance(b))
            break;
        spot.value_mark = events_mark(&b->events);
        json_auto_t *value = read_node(b, depth + 1);
        if (!value)
            break;
        if (merges) {
            merged = TAKE(value);
            merge_mark = spot.key_mark;
        } else {
            add_member(b, key, value, spot);
        }
    }
    return NULL;
}

static json_t *read_alias(struct builder *b, size_t depth)
{
    const char *name = (const char *)b->events.current.data.alias.anchor;
    const json_t *number = json_object_get(b->anchor_numbers, name);

    if (!number) {
        events_refuse(&b->events, events_mark(&b->events),
                      "no anchor &%.100s ends before this alias; if *%.100s is a pattern, quote it",
                      name, name);
        return NULL;
    }
    struct anchor anchor = b->anchors[json_integer_value(number)];
    anchor.extent.depth += depth;
    b->tree.has_aliases = true;
    return count(b, anchor.extent) ? json_incref(anchor.value) : NULL;
}

static bool is_known_tag(const char *tag)
{
    static const char *const names[] = {"str", "int", "float", "bool", "null", "map", "seq"};
    const char *name = text_after(tag, CORE_TAG);

    for (size_t i = 0; name && i < ARRAY_SIZE(names); i++) {
        if (streq(name, names[i]))
            return true;
    }
    return false;
}

static json_t *read_node(struct builder *b, size_t depth)
{
    const yaml_event_t *event = &b->events.current;
    bool is_scalar = event->type == YAML_SCALAR_EVENT;

    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(b, depth);

    /* The three kinds of event that are left all begin with an anchor and a tag. */
    const char *tag = (const char *)event->data.scalar.tag;
    const char *name = (const char *)event->data.scalar.anchor;
    AUTO_FREE char *anchor = name ? xstrdup(name) : NULL;
    struct extent before = b->total;

    if (tag && !is_known_tag(tag))
        return refuse(b, "YAML tags mean nothing here; put a value that starts with ! in quotes");
    b->total.depth = 0;
    if (!count(b, (struct extent){is_scalar ? event->data.scalar.length : 0, 1, depth}))
        return NULL;
    json_t *value = is_scalar                                  ? must(read_scalar(event))
                    : event->type == YAML_SEQUENCE_START_EVENT ? read_sequence(b, depth)
                                                               : read_mapping(b, depth);
    if (value && anchor) {
        json_object_set_new_nocheck(b->anchor_numbers, anchor,
                                    json_integer((json_int_t)b->anchor_count));
        *APPEND(b->anchors, b->anchor_count) = (struct anchor){
            json_incref(value),
            {b->total.bytes - before.bytes, b->total.values - before.values,
             b->total.depth - depth},
        };
    }
    b->total.depth = MAX(b->total.depth, before.depth);
    return value;
}

/* Editors and templates leave empty documents around the real one, and those do no harm. */
static bool read_stream(struct builder *b)
{
    while (advance(b)) {
        if (b->events.current.type == YAML_STREAM_END_EVENT)
            return true;
        if (b->events.current.type != YAML_DOCUMENT_START_EVENT)
            continue;
        struct mark start = events_mark(&b->events);
        if (!advance(b))
            break;
        struct mark mark = events_mark(&b->events);
        json_auto_t *root = read_node(b, 0);
        if (!root)
            break;
        if (json_is_null(root))
            continue;
        if (!json_is_null(b->tree.root))
            return !events_refuse(&b->events, start,
                                  "a second document starts here, but a file holds only one");
        remember(b, (struct tree_spot){.key_mark = mark, .value_mark = mark});
        b->tree.root = TAKE(root);
    }
    return false;
}

int tree_parse(const char *name, const char *text, size_t size, struct tree *tree,
               struct error *error)
{
    CLEANUP(builder_clear) struct builder b = {.tree = {.name = name, .root = json_null()}};

    b.anchor_numbers = must(json_object());
    events_open(&b.events, name, text, size, error);
    if (size > TREE_BYTES_MAX)
        return events_refuse(&b.events, (struct mark){0}, "the file is larger than 4 MiB");
    if (!read_stream(&b))
        return -EINVAL;
    *tree = b.tree;
    b.tree = (struct tree){0};
    return 0;
}

void tree_clear(struct tree *tree)
{
    for (size_t i = 0; i < tree->spot_count; i++)
        json_decref(tree->spots[i].container);
    free(tree->spots);
    json_decref(tree->root);
    *tree = (struct tree){0};
}

char *tree_locate(const void *context, const struct document_spot *spot)
{
    const struct tree *tree = context;
    const struct tree_spot *found = find_spot(tree, spot->container, spot->key, spot->index);
    struct mark mark = {0};

    if (found)
        mark = spot->means_key ? found->key_mark : found->value_mark;
    return xformat("%s:%u:%u", tree->name, mark.line + 1, mark.column + 1);
}
