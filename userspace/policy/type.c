#include "policy/type.h"

#include <inttypes.h>
#include <strings.h>

#include "base/text.h"
#include "policy/suggest.h"

const struct type text_type = {TEXT};
const struct type texts_type = {LIST_OF(&text_type)};
const struct type boolean_type = {.read = read_boolean, .size = sizeof(bool)};
const struct type u32_type = {INTEGER(uint32_t, 0, UINT32_MAX)};

/* The key that says what a node is for: its own, or that of the list it is in. */
static const char *subject(const struct node *node)
{
    while (node && !node->key)
        node = node->parent;
    return node ? node->key : "policy";
}

static int refuse_shape(const struct reader *reader, const struct node *node, const char *expected)
{
    const char *found = json_is_object(node->value)  ? "a map"
                        : json_is_array(node->value) ? "a list"
                        : node_is_given(node)        ? "a single value"
                        : json_is_string(node->value)
                            ? "an empty string"
                            : "nothing (in YAML, so is a ~ without quotes)";

    return node_refuse(reader, node, NULL, "%s\"%.100s\" must be %s, but is %s",
                       node->parent && !node->key ? "an item of " : "", subject(node), expected,
                       found);
}

/* Text reaches terminals, logs and HTTP headers, and a NUL would cut it short unseen. */
static const char *text_problem(const char *text, size_t length)
{
    if (length > TEXT_LENGTH_MAX)
        return "is longer than 4096 bytes";
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)text[i] < ' ' || text[i] == 0x7f)
            return "holds a line break or another control character";
    }
    return NULL;
}

char *node_text(const struct reader *reader, const struct node *node)
{
    const json_t *value = node->value;

    if (json_is_integer(value))
        return pool_adopt(reader->pool, xformat("%lld", json_integer_value(value)));
    if (json_is_real(value))
        return pool_adopt(reader->pool, xformat("%.15g", json_real_value(value)));
    if (json_is_boolean(value))
        return pool_adopt(reader->pool, xstrdup(json_is_true(value) ? "true" : "false"));
    if (!json_is_string(value)) {
        refuse_shape(reader, node, "a single value");
        return NULL;
    }
    const char *problem = text_problem(json_string_value(value), json_string_length(value));
    if (problem) {
        node_refuse(reader, node, NULL, "the value of \"%.100s\" %s", subject(node), problem);
        return NULL;
    }
    return pool_adopt(reader->pool, xstrdup(json_string_value(value)));
}

int node_compile_glob(const struct reader *reader, const struct node *node, const char *text,
                      enum glob_dialect dialect, struct glob *glob)
{
    const char *problem = glob_compile(reader->pool, text, dialect, glob);

    return problem ? node_refuse(reader, node, NULL, "bad pattern \"%.200s\": %s", text, problem)
                   : 0;
}

int read_value(const struct reader *reader, const struct node *node, const struct type *type,
               void *out)
{
    TRY(type->read(reader, node, type, out));
    return type->check ? type->check(reader, node, out) : 0;
}

int read_text(const struct reader *reader, const struct node *node, const struct type *type,
              void *out)
{
    char *text = node_text(reader, node);

    memcpy(out, &text, type->size);
    return text ? 0 : -EINVAL;
}

static void store_integer(const struct type *type, int64_t value, void *out)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the low bytes come first");
    memcpy(out, &value, type->size);
}

int read_integer(const struct reader *reader, const struct node *node, const struct type *type,
                 void *out)
{
    int64_t value = json_integer_value(node->value);
    bool is_number = json_is_integer(node->value);

    if (!is_number) {
        const char *text = node_text(reader, node);
        uint64_t magnitude = 0;
        if (!text)
            return -EINVAL;
        const char *digits = text + (*text == '-');
        /* YAML 1.1 reads a leading zero as octal, and YAML 1.2 does not. */
        is_number = text_to_number(digits, INT64_MAX, &magnitude) && (*digits != '0' || !digits[1]);
        value = *text == '-' ? -(int64_t)magnitude : (int64_t)magnitude;
    }
    if (!is_number || value < type->minimum || value > type->maximum)
        return node_refuse(
            reader, node, NULL,
            "\"%s\" takes a plain decimal number from %" PRId64 " to %" PRId64 ", not \"%.100s\"",
            subject(node), type->minimum ?: 1, type->maximum, node_text(reader, node));
    store_integer(type, value, out);
    return 0;
}

int read_word(const struct reader *reader, const struct node *node, const struct type *type,
              void *out)
{
    const char *text = node_text(reader, node);

    if (!text)
        return -EINVAL;
    for (size_t i = 0; i < type->word_count; i++) {
        if (type->words[i] &&
            (type->ignores_case ? strcasecmp : strcmp)(text, type->words[i]) == 0) {
            store_integer(type, (int64_t)i, out);
            return 0;
        }
    }
    AUTO_FREE char *help = suggest_word(text, type->words, type->word_count);
    return node_refuse(reader, node, NULL, "unknown value \"%.100s\" for \"%s\"; %s", text,
                       subject(node), help);
}

int read_boolean(const struct reader *reader, const struct node *node, const struct type *type,
                 void *out)
{
    static const char *const words[] = {[false] = "false", [true] = "true"};

    (void)type;
    return read_word(reader, node, TYPE(WORDS(bool, words), .ignores_case = true), out);
}

static int refuse_unknown_key(const struct reader *reader, const struct node *member,
                              const struct type *type)
{
    AUTO_FREE const char **keys = xcalloc(type->field_count, sizeof(*keys));

    for (size_t i = 0; i < type->field_count; i++)
        keys[i] = type->fields[i].key;
    AUTO_FREE char *help = suggest_word(member->key, keys, type->field_count);
    return node_refuse_key(reader, member, "unknown key \"%.100s\"; %s", member->key, help);
}

static const struct field *find_field(const struct type *type, const char *key)
{
    for (size_t i = 0; i < type->field_count; i++) {
        if (streq(type->fields[i].key, key))
            return &type->fields[i];
    }
    return NULL;
}

static int member_at(const struct reader *reader, const struct node *node, void *cursor,
                     struct node *member)
{
    const char *key = json_object_iter_key(cursor);
    const char *problem = *key ? text_problem(key, json_object_iter_key_len(cursor)) : "is empty";

    *member = (struct node){node, json_object_iter_value(cursor), key, 0, node->denies};
    return problem ? node_refuse_key(reader, member, "a key %s", problem) : 0;
}

/* jansson's iterators change nothing, but are not declared const. */
#define FOR_EACH_MEMBER(cursor, node)                                          \
    for (void *(cursor) = json_object_iter((json_t *)(node)->value); (cursor); \
         (cursor) = json_object_iter_next((json_t *)(node)->value, (cursor)))

int read_record(const struct reader *reader, const struct node *node, const struct type *type,
                void *out)
{
    if (node_is_given(node) && !json_is_object(node->value))
        return refuse_shape(reader, node, "a map");
    FOR_EACH_MEMBER(cursor, node)
    {
        struct node member;
        TRY(member_at(reader, node, cursor, &member));
        const struct field *field = find_field(type, member.key);
        if (!field)
            return refuse_unknown_key(reader, &member, type);
        member.denies |= field->denies;
        if (node_is_given(&member))
            TRY(read_value(reader, &member, field->type, (char *)out + field->offset));
    }
    for (size_t i = 0; i < type->field_count; i++) {
        const char *key = type->fields[i].key;
        if (type->fields[i].is_required && !node_has(node, key))
            return node_refuse(reader, node, key, "\"%s\" is missing or empty", key);
    }
    return 0;
}

int read_list(const struct reader *reader, const struct node *node, const struct type *type,
              void *out)
{
    struct list list = {.count = json_array_size(node->value)};

    if (!json_is_array(node->value))
        return refuse_shape(reader, node, "a list");
    list.items = pool_alloc(reader->pool, list.count, type->item->size);
    for (size_t i = 0; i < list.count; i++) {
        struct node item = node_item(node, i);
        TRY(read_value(reader, &item, type->item, (char *)list.items + i * type->item->size));
    }
    memcpy(out, &list, sizeof(list));
    return 0;
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

int read_map(const struct reader *reader, const struct node *node, const struct type *type,
             void *out)
{
    struct list list = {0};

    if (!json_is_object(node->value))
        return refuse_shape(reader, node, "a map");
    list.items = pool_alloc(reader->pool, json_object_size(node->value), type->item->size);
    FOR_EACH_MEMBER(cursor, node)
    {
        void *item = (char *)list.items + list.count++ * type->item->size;
        struct node member;
        TRY(member_at(reader, node, cursor, &member));
        *(char **)item = pool_adopt(reader->pool, xstrdup(member.key));
        TRY(read_value(reader, &member, type->item, item));
    }
    qsort(list.items, list.count, type->item->size, compare_keys);
    memcpy(out, &list, sizeof(list));
    return 0;
}

void list_make_set(void *list, size_t size, int (*compare)(const void *, const void *))
{
    struct list set;
    size_t kept = 0;

    memcpy(&set, list, sizeof(set));
    char *items = set.items;
    qsort(items, set.count, size, compare);
    for (size_t i = 0; i < set.count; i++) {
        if (kept == 0 || compare(items + (kept - 1) * size, items + i * size) != 0)
            memmove(items + kept++ * size, items + i * size, size);
    }
    set.count = kept;
    memcpy(list, &set, sizeof(set));
}
