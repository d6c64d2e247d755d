/* Gives a document's binaries and patterns the paths by which this host's kernel knows them. */
#include "base/path.h"
#include "base/text.h"
#include "policy/update.h"
#include "yaml/links.h"
#include "yaml/policy_file.h"

struct binder {
    const struct places *places;
    const struct file_rules *rules;
    json_t *known; /* what each binary that was met so far stands for */
};

/*
 * A '*' in the name of a directory must not turn the path into a pattern. A path that JSON cannot
 * carry, since it is not UTF-8, is left out and so grants nothing.
 */
static void add_literal(json_t *binaries, const char *path)
{
    AUTO_FREE char *escaped = strchr(path, '*') ? glob_escape(path) : NULL;

    json_array_append_new(binaries, json_string(escaped ?: path));
}

static json_t *bind_binary(const struct binder *binder, const char *written)
{
    json_t *binaries = json_object_get(binder->known, written);
    if (binaries)
        return binaries;
    binaries = must(json_array());
    json_object_set_new_nocheck(binder->known, written, binaries);

    AUTO_FREE char *normal = written[0] == '/' ? path_normalize(written) : xstrdup(written);
    if (strchr(normal, '*')) {
        AUTO_FREE char *pattern = places_expand_pattern(binder->places, normal);
        json_array_append_new(binaries, json_string(pattern));
        return binaries;
    }
    AUTO_FREE char *path = places_expand(binder->places, normal);
    AUTO_FREE char *target = path_follow_links(path, binder->rules);
    add_literal(binaries, path);
    if (target && !streq(target, path))
        add_literal(binaries, target);
    return binaries;
}

/*
 * HOLDER is a rule or a by_binary grant, in a document that has been validated. Returns the list
 * that was replaced, or NULL if it meant the same as written.
 */
static json_t *bind_holder(const struct binder *binder, json_t *holder)
{
    json_auto_t *bound = must(json_array());
    json_t *binary, *written = json_object_get(holder, "binaries");
    bool differs = false;
    size_t i;

    json_array_foreach (written, i, binary) {
        const json_t *path = json_object_get(binary, "path") ?: binary;
        json_t *paths = json_is_string(path) ? bind_binary(binder, json_string_value(path)) : NULL;
        differs |= json_array_size(paths) != 1 || !json_equal(json_array_get(paths, 0), path);
        json_array_extend(bound, paths);
    }
    if (!differs)
        return NULL;
    json_incref(written);
    json_object_set(holder, "binaries", bound);
    return written;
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

static void bind_extensions(const struct binder *binder, json_t *osh)
{
    const struct places *places = binder->places;
    const struct file_rules *rules = binder->rules;
    json_t *files = json_object_get(osh, "files"), *exec = json_object_get(osh, "exec");
    json_t *grant;
    size_t i;

    json_array_foreach (json_object_get(files, "by_binary"), i, grant) {
        json_decref(bind_holder(binder, grant));
        add_targets(json_object_get(grant, "read_only"), false, places, rules);
        add_targets(json_object_get(grant, "read_write"), false, places, rules);
    }
    add_targets(json_object_get(exec, "allow"), true, places, rules);
    /* Whoever made a link, following it can only deny more. */
    add_targets(json_object_get(exec, "deny"), true, places, NULL);
    add_targets(json_object_get(files, "deny"), true, places, NULL);
    add_targets(json_object_get(json_object_get(osh, "quarantine"), "paths"), true, places, NULL);
}

json_t *policy_document_bind(json_t *document, const struct places *places,
                             const struct file_rules *rules)
{
    json_t *value, *osh = json_object_get(document, "osh");
    json_auto_t *known = must(json_object()), *osh_as_written = json_deep_copy(osh);
    struct binder binder = {places, rules, known};
    json_t *unbound = must(json_object());
    const char *key;

    json_object_foreach (json_object_get(document, "network_policies"), key, value) {
        json_t *written = bind_holder(&binder, value);
        if (written)
            json_object_set_new(document_section(unbound, "network_policies"), key,
                                json_pack("{s:o}", "binaries", written));
    }
    bind_extensions(&binder, osh);
    json_object_foreach (osh_as_written, key, value) {
        if (!json_equal(value, json_object_get(osh, key)))
            json_object_set(document_section(unbound, "osh"), key, value);
    }
    return unbound;
}

void policy_document_unbind(json_t *document, json_t *unbound)
{
    json_object_update_recursive(document, unbound);
}
