/* Paths, path globs and binaries. */
#include "base/path.h"
#include "base/text.h"
#include "policy/schema.h"

#define LISTED_PATHS_MAX 256

static bool starts_with_component(const char *path, const char *component)
{
    const char *rest = text_after(path, component);
    return rest && (*rest == '\0' || *rest == '/');
}

/* Besides "/" and "~", a pattern may start with "**". */
static int normalize(const struct reader *reader, const struct node *node, char **path,
                     bool is_pattern)
{
    const char *text = *path;
    const char *root = starts_with_component(text, "~")                  ? "~"
                       : is_pattern && starts_with_component(text, "**") ? "**"
                                                                         : "";

    if (!*root && text[0] != '/')
        return node_refuse(reader, node, NULL, "\"%.200s\" is not a full path; start it with %s",
                           text, is_pattern ? "/, ~/ or **/" : "/, ~/ or /sandbox/");
    for (const char *slash = strchr(text, '/'); slash; slash = strchr(slash + 1, '/')) {
        if (starts_with_component(slash + 1, ".."))
            return node_refuse(reader, node, NULL, "\"%.200s\" has a \"..\" component", text);
    }
    char *rest = pool_adopt(reader->pool, path_normalize(text + strlen(root)));
    *path = *root ? pool_adopt(reader->pool, xformat("%s%s", root, rest[1] ? rest : "")) : rest;
    return 0;
}

static int check_path(const struct reader *reader, const struct node *node, void *value)
{
    char **path = value;

    TRY(normalize(reader, node, path, false));
    if (strchr(*path, '*'))
        node_warn(reader, node, NULL, "this path is literal: its \"*\" is no wildcard");
    return 0;
}

static int check_writable_path(const struct reader *reader, const struct node *node, void *value)
{
    TRY(check_path(reader, node, value));
    if (streq(*(char **)value, "/"))
        return node_refuse(reader, node, NULL,
                           "the root directory cannot be writable; list the directories in it");
    return 0;
}

static int read_path_glob(const struct reader *reader, const struct node *node,
                          const struct type *type, void *out)
{
    char *text = node_text(reader, node);

    (void)type;
    if (!text)
        return -EINVAL;
    TRY(normalize(reader, node, &text, true));
    return node_compile_glob(reader, node, text, node->denies ? GLOB_DENY_PATH : GLOB_PATH, out);
}

const struct type paths_type = {LIST_OF(TYPE(TEXT, .check = check_path))};
const struct type writable_paths_type = {LIST_OF(TYPE(TEXT, .check = check_writable_path))};
const struct type path_globs_type = {
    LIST_OF(TYPE(.read = read_path_glob, .size = sizeof(struct glob)))};

int check_path_lists(const struct reader *reader, const struct node *node,
                     const struct path_lists *lists)
{
    struct node writable = node_member(node, "read_write");

    if (lists->read_only.count + lists->read_write.count > LISTED_PATHS_MAX)
        return node_refuse(reader, node, NULL,
                           "read_only and read_write hold more than %d paths together",
                           LISTED_PATHS_MAX);
    for (size_t i = 0; i < lists->read_write.count; i++) {
        struct node item = node_item(&writable, i);
        for (size_t j = 0; j < lists->read_only.count; j++) {
            if (streq(lists->read_write.items[i], lists->read_only.items[j]))
                return node_refuse(reader, &item, NULL,
                                   "\"%.200s\" is in both read_only and read_write; keep one",
                                   lists->read_only.items[j]);
        }
    }
    return 0;
}

struct binary {
    char *path;
    bool harness; /* OpenShell reads it and ignores it */
};

static const struct field binary_fields[] = {
    {FIELD("path", struct binary, path, &text_type), .is_required = true},
    {FIELD("harness", struct binary, harness, &boolean_type)},
};

static int read_binary(const struct reader *reader, const struct node *node,
                       const struct type *type, void *out)
{
    struct binary binary = {0};

    if (json_is_object(node->value))
        TRY(read_record(reader, node, type, &binary));
    else
        binary.path = node_text(reader, node);
    if (!binary.path)
        return -EINVAL;
    *(char **)out = binary.path;
    return normalize(reader, node, out, true);
}

const struct type binaries_type = {
    LIST_OF(TYPE(.read = read_binary, .size = sizeof(char *), .fields = binary_fields,
                 .field_count = ARRAY_SIZE(binary_fields)))};

int compile_binaries(const struct reader *reader, const struct node *node,
                     const struct strings *binaries, struct globs *globs)
{
    struct node list = node_member(node, "binaries");

    globs->items = pool_alloc(reader->pool, binaries->count, sizeof(*globs->items));
    globs->count = binaries->count;
    for (size_t i = 0; i < binaries->count; i++) {
        struct node item = node_item(&list, i);
        TRY(node_compile_glob(reader, &item, binaries->items[i], GLOB_BINARY, &globs->items[i]));
    }
    return 0;
}
