#include "yaml/policy_file.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/text.h"
#include "policy/suggest.h"
#include "yaml/shipped.h"
#include "yaml/tree.h"

int policy_file_parse(const char *name, const char *text, size_t size, struct policy_file *file,
                      struct error *error)
{
    CLEANUP(tree_clear) struct tree tree = {0};
    struct policy_file parsed = {0};
    struct policy_source source = {tree_locate, &tree, &parsed.warnings};
    int result = tree_parse(name, text, size, &tree, error);

    if (result == 0)
        result = policy_from_source(tree.root, &source, &parsed.policy, error);
    if (result < 0) {
        policy_file_clear(&parsed);
        return result;
    }
    /* Callers edit the document, and an edit must not show through an alias somewhere else. */
    parsed.document = tree.has_aliases ? must(json_deep_copy(tree.root)) : json_incref(tree.root);
    *file = parsed;
    return 0;
}

static int read_shipped(const struct shipped_policy *shipped, struct policy_file *file,
                        struct error *error)
{
    return policy_file_parse(shipped->name, shipped->text, strlen(shipped->text), file, error);
}

static int refuse_name(const char *name, struct error *error)
{
    AUTO_FREE const char **names = xcalloc(shipped_policy_count, sizeof(*names));

    for (size_t i = 0; i < shipped_policy_count; i++)
        names[i] = shipped_policies[i].name;
    AUTO_FREE char *help = suggest_word(name, names, shipped_policy_count);
    return error_set(error, ENOENT, "%.200s is neither a file nor a shipped policy; %s", name,
                     help);
}

int policy_file_read(const char *name, struct policy_file *file, struct error *error)
{
    AUTO_FREE char *text = NULL;
    size_t size;

    /* These come first, since a sandbox could leave a file of that name in its work directory. */
    for (size_t i = 0; i < shipped_policy_count; i++) {
        if (streq(shipped_policies[i].name, name))
            return read_shipped(&shipped_policies[i], file, error);
    }
    int result = io_read_file(AT_FDCWD, name, TREE_BYTES_MAX, &text, &size);
    if ((result == -ENOENT || result == -EISDIR) && !strpbrk(name, "/."))
        return refuse_name(name, error);
    if (result == -EFBIG)
        return error_set(error, EFBIG, "%s:1:1: the file is larger than 4 MiB", name);
    if (result < 0)
        return error_system(error, result, "cannot read %s", name);
    return policy_file_parse(name, text, size, file, error);
}

int policy_file_default(struct policy_file *file, struct error *error)
{
    return policy_file_read("default", file, error);
}

int policy_file_refresh(struct policy_file *file, struct error *error)
{
    policy_free(TAKE(file->policy));
    return policy_from_json(file->document, &file->policy, error);
}

void policy_file_clear(struct policy_file *file)
{
    for (size_t i = 0; i < file->warnings.count; i++)
        free(file->warnings.items[i]);
    free(file->warnings.items);
    policy_free(file->policy);
    json_decref(file->document);
    *file = (struct policy_file){0};
}
