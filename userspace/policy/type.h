/* Tables that describe the format, and the reader that they drive. Private to policy/. */
#pragma once

#include <stddef.h>

#include "policy/node.h"

#define TEXT_LENGTH_MAX 4096

struct type;

struct field {
    const char *key;
    const struct type *type;
    size_t offset; /* 0 for a map whose own fields go into the same struct */
    bool is_required;
    bool denies;
};

struct type {
    int (*read)(const struct reader *, const struct node *, const struct type *, void *out);
    /* Runs after READ, on what it stored. It may complete or normalize that. */
    int (*check)(const struct reader *, const struct node *, void *value);
    size_t size;

    const struct field *fields; /* read_record */
    size_t field_count;
    const struct type *item;  /* read_list, read_map */
    const char *const *words; /* read_word: the index is what gets stored */
    size_t word_count;
    bool ignores_case;
    int64_t minimum, maximum; /* read_integer */
};

/* How read_list and read_map store their result. A map's items start with a `char *` key. */
struct list {
    void *items;
    size_t count;
};

#define ASSERT_LIST(record, items, count)                                               \
    _Static_assert(offsetof(record, count) == offsetof(record, items) + sizeof(void *), \
                   #items " and " #count " are stored as a struct list")

#define FIELD(name, record, member, of) \
    .key = (name), .type = (of), .offset = offsetof(record, member)
#define SECTION(name, of) .key = (name), .type = (of)

#define RECORD(record, table) \
    .read = read_record, .size = sizeof(record), .fields = (table), .field_count = ARRAY_SIZE(table)
#define LIST_OF(of) .read = read_list, .size = sizeof(struct list), .item = (of)
#define MAP_OF(of) .read = read_map, .size = sizeof(struct list), .item = (of)
#define WORDS(stored, table) \
    .read = read_word, .size = sizeof(stored), .words = (table), .word_count = ARRAY_SIZE(table)
#define INTEGER(stored, least, most) \
    .read = read_integer, .size = sizeof(stored), .minimum = (least), .maximum = (most)
#define TEXT .read = read_text, .size = sizeof(char *)

/* For a type that one table alone uses. */
#define TYPE(...) (&(const struct type){__VA_ARGS__})

typedef int read_function(const struct reader *reader, const struct node *node,
                          const struct type *type, void *out);
typedef int check_function(const struct reader *reader, const struct node *node, void *value);

/* Reads and checks. */
read_function read_value;

read_function read_record, read_list, read_map, read_word, read_integer, read_boolean, read_text;

/* The text of a scalar, without control characters and owned by the pool; NULL after an error. */
char *node_text(const struct reader *reader, const struct node *node);

/* Compiles TEXT, which must belong to the pool, and blames NODE if it is no glob. */
int node_compile_glob(const struct reader *reader, const struct node *node, const char *text,
                      enum glob_dialect dialect, struct glob *glob);

/* Sorts a list and drops its repeats. */
void list_make_set(void *list, size_t size, int (*compare)(const void *, const void *));

extern const struct type text_type, texts_type, boolean_type, u32_type;
