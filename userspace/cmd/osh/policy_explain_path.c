#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "cmd/osh/policy_verbs.h"
#include "yaml/links.h"

static const char *const access_names[] = {[FILE_READ] = "read_only", [FILE_WRITE] = "read_write"};

static const char *const origin_names[] = {
    [ORIGIN_POLICY] = "filesystem_policy",
    [ORIGIN_WORKDIR] = "include_workdir",
    [ORIGIN_BUILT_IN] = "built in",
};

static char *locate(const struct places *places, const char *path)
{
    AUTO_FREE char *expanded = places_expand(places, path);

    return path_follow_links(expanded, NULL) ?: TAKE(expanded);
}

/* A literal entry also stands for what it links to. */
static const struct glob *find_denial(const struct globs *globs, const struct places *places,
                                      const char *path)
{
    for (size_t i = 0; i < globs->count; i++) {
        const struct glob *glob = &globs->items[i];
        AUTO_FREE char *real = glob_is_literal(glob) ? locate(places, glob->text) : NULL;
        if (real && path_below(path, real))
            return glob;
    }
    return path_globs_find(globs, places, path);
}

/* A grant adds to the general RULE, unless that one is the more specific. */
static const char *find_in_grant(const struct question *question, const struct strings *paths,
                                 const struct file_rule *rule, const char *path)
{
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_FREE char *real = locate(question->places, paths->items[i]);
        if (path_below(path, real) && (!rule || path_below(real, rule->path)))
            return paths->items[i];
    }
    return NULL;
}

/* The listed path that gives the caller itself, never an ancestor, this access; or NULL. */
static const char *find_grant(const struct question *question, const struct file_rule *rule,
                              const char *path, enum file_access access)
{
    const char *binary = question->binaries[0];
    const char *found = NULL;

    for (size_t i = 0; !found && i < question->policy->osh.by_binary.count; i++) {
        const struct binary_grant *grant = &question->policy->osh.by_binary.items[i];
        if (!globs_find(&grant->binary_globs, binary, strlen(binary)))
            continue;
        const char *readable = find_in_grant(question, &grant->paths.read_only, rule, path);
        found = find_in_grant(question, &grant->paths.read_write, rule, path);
        if (readable && access == FILE_READ)
            found = readable;
        else if (readable && found && path_below(readable, found))
            found = NULL;
    }
    return found;
}

/* Whether PATH is, or is inside, something that the host keeps in DIRECTORY. */
static bool belongs_to_host(const char *directory, const char *path)
{
    const char *rest = path_below(path, directory);
    struct stat status;

    if (!*rest)
        return false;
    AUTO_FREE char *entry = xformat("%s%.*s", directory, (int)strcspn(rest + 1, "/") + 1, rest);
    return lstat(entry, &status) == 0;
}

static int explain_rule(const struct question *question, const struct file_rule *rule,
                        const char *path, enum file_access access)
{
    if (!rule || rule->access == FILE_NONE)
        return explain_answer(false, "no rule covers %s", path);
    if (rule->is_private &&
        (streq(rule->path, question->places->home) || belongs_to_host(rule->path, path)))
        return explain_answer(false, "no rule covers the host's %s; the sandbox has a private %s",
                              path, rule->path);
    return explain_answer(rule->access >= access, "%s %s (%s)%s", access_names[rule->access],
                          rule->path, origin_names[rule->origin],
                          rule->is_private ? ": the sandbox's private one, not the host's" : "");
}

int explain_path(const struct question *question, const char *path, enum file_access access)
{
    const struct extensions *osh = &question->policy->osh;
    CLEANUP(file_rules_clear) struct file_rules rules = {0};
    const struct glob *denial = find_denial(&osh->denied_files, question->places, path);

    if (denial)
        return explain_answer(false, "osh.files.deny %s", denial->text);
    denial = find_denial(&osh->quarantine.paths, question->places, path);
    if (denial)
        return explain_answer(false, "osh.quarantine.paths %s", denial->text);

    for (size_t i = 0; i < question->rules->count; i++) {
        struct file_rule rule = question->rules->items[i];
        rule.path = path_follow_links(rule.path, NULL);
        if (rule.path)
            *APPEND(rules.items, rules.count) = rule;
    }
    file_rules_sort(&rules);
    const struct file_rule *rule = file_rules_find(&rules, path);
    const char *grant = find_grant(question, rule, path, access);
    return grant ? explain_answer(true, "osh.files.by_binary %s", grant)
                 : explain_rule(question, rule, path, access);
}
