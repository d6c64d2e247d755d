/* Gives a document's binaries and patterns the paths by which this host's kernel knows them. */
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
        AUTO_FREE char *pattern = places_expand_pattern(places, normal);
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

/* For each entry whose literal beginning goes through a symlink, adds where that leads. */
static void add_targets(json_t *list, bool are_patterns, const struct places *places,
                        const struct file_rules *rules)
{
    for (size_t i = 0, count = json_array_size(list); i < count; i++) {
        const char *written = json_string_value(json_array_get(list, i)) ?: "";
        size_t literal = are_patterns ? strcspn(written, "*?[{\\") : strlen(written);
        while (literal > 0 && written[literal] && written[literal] != '/')
            literal--;
        AUTO_FREE char *start = must(strndup(written, literal));
        AUTO_FREE char *path = places_expand(places, start);
        AUTO_FREE char *target = path[0] == '/' ? path_follow_links(path, rules) : NULL;
        if (!target || streq(target, path))
            continue;
        AUTO_FREE char *escaped = are_patterns ? glob_escape(target) : xstrdup(target);
        json_array_append_new(list, json_pack("s+", escaped, written + literal));
    }
}

static void bind_extensions(json_t *osh, const struct places *places,
                            const struct file_rules *rules)
{
    json_t *files = json_object_get(osh, "files"), *exec = json_object_get(osh, "exec");
    json_t *grant;
    size_t i;

    json_array_foreach (json_object_get(files, "by_binary"), i, grant) {
        bind_holder(grant, places, rules);
        add_targets(json_object_get(grant, "read_only"), false, places, rules);
        add_targets(json_object_get(grant, "read_write"), false, places, rules);
    }
    add_targets(json_object_get(exec, "allow"), true, places, rules);
    /* Whoever made a link, following it can only deny more. */
    add_targets(json_object_get(exec, "deny"), true, places, NULL);
    add_targets(json_object_get(files, "deny"), true, places, NULL);
    add_targets(json_object_get(json_object_get(osh, "quarantine"), "paths"), true, places, NULL);
}

void policy_document_bind(json_t *document, const struct places *places,
                          const struct file_rules *rules)
{
    json_t *rule;
    const char *key;

    json_object_foreach (json_object_get(document, "network_policies"), key, rule)
        bind_holder(rule, places, rules);
    bind_extensions(json_object_get(document, "osh"), places, rules);
}
