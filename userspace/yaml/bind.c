/* Rewrites a document's binaries into the paths by which this host's kernel knows them. */
#include "base/path.h"
#include "base/text.h"
#include "yaml/links.h"
#include "yaml/policy_file.h"

/* A path that JSON cannot carry, since it is not UTF-8, is left out and so grants nothing. */
static void add_binary(json_t *binaries, const char *path)
{
    json_array_append_new(binaries, json_pack("{ss}", "path", path));
}

/* A '*' in the name of a directory must not turn the path into a pattern. */
static void add_literal(json_t *binaries, const char *path)
{
    AUTO_FREE char *escaped = strchr(path, '*') ? glob_escape(path) : NULL;

    add_binary(binaries, escaped ?: path);
}

static void bind_binary(json_t *binaries, const char *written, const struct places *places,
                        const struct file_rules *rules)
{
    AUTO_FREE char *normal = written[0] == '/' ? path_normalize(written) : xstrdup(written);

    if (strchr(normal, '*')) {
        AUTO_FREE char *workdir = glob_escape(places->workdir);
        AUTO_FREE char *home = glob_escape(places->home);
        AUTO_FREE char *pattern =
            places_expand(&(struct places){.workdir = workdir, .home = home}, normal);
        add_binary(binaries, pattern);
        return;
    }
    AUTO_FREE char *path = places_expand(places, normal);
    AUTO_FREE char *target = path_follow_links(path, rules);
    add_literal(binaries, path);
    if (target && !streq(target, path))
        add_literal(binaries, target);
}

/* HOLDER is a rule or a by_binary grant, in a document that has been validated. */
static void bind_holder(json_t *holder, const struct places *places, const struct file_rules *rules)
{
    json_auto_t *bound = must(json_array());
    json_t *binary;
    size_t i;

    json_array_foreach (json_object_get(holder, "binaries"), i, binary) {
        const char *path = json_string_value(json_object_get(binary, "path") ?: binary);
        if (path)
            bind_binary(bound, path, places, rules);
    }
    json_object_set(holder, "binaries", bound);
}

void policy_document_bind(json_t *document, const struct places *places,
                          const struct file_rules *rules)
{
    json_t *files = json_object_get(json_object_get(document, "osh"), "files");
    json_t *holder;
    const char *key;
    size_t i;

    json_object_foreach (json_object_get(document, "network_policies"), key, holder)
        bind_holder(holder, places, rules);
    json_array_foreach (json_object_get(files, "by_binary"), i, holder)
        bind_holder(holder, places, rules);
}
