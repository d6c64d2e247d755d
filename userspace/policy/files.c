#include "policy/files.h"

#include "base/path.h"
#include "base/text.h"

#define WORKDIR_WORD "/sandbox"
#define HOME_WORD "~"

static const struct built_in {
    const char *path;
    enum file_access access;
    bool is_private;
    bool is_system; /* only under the default lists, or beside a network rule */
} built_ins[] = {
    {"/usr", FILE_READ, .is_system = true},
    {"/lib", FILE_READ, .is_system = true},
    {"/etc", FILE_READ, .is_system = true},
    {"/app", FILE_READ, .is_system = true},
    {"/var/log", FILE_READ, .is_system = true},
    {"/proc", FILE_READ, .is_system = true},
    {"/tmp", FILE_WRITE, .is_private = true},
    {"/var/tmp", FILE_WRITE, .is_private = true},
    {"/dev/shm", FILE_WRITE, .is_private = true},
    {"/dev/pts", FILE_WRITE, .is_private = true},
    {"/dev/ptmx", .access = FILE_WRITE},
    {"/dev/tty", .access = FILE_WRITE},
    {"/dev/null", .access = FILE_WRITE},
    {"/dev/zero", .access = FILE_WRITE},
    {"/dev/full", .access = FILE_WRITE},
    {"/dev/random", .access = FILE_READ},
    {"/dev/urandom", .access = FILE_READ},
    {"/opt", .access = FILE_READ},
    {"/run/osh", .access = FILE_READ},
    {"/sys/devices/system/cpu", .access = FILE_READ},
    {"/sys/devices/system/node", .access = FILE_READ},
    {"/sys/fs/cgroup", FILE_READ, .is_private = true},
    {"/sys/kernel/mm/transparent_hugepage", .access = FILE_READ},
    {"/sys/kernel/mm/hugepages", .access = FILE_READ},
};

/* Whoever writes these runs code on the host at the next git command. */
static const char *const git_guards[] = {"hooks", "config", "commondir"};

char *places_expand(const struct places *places, const char *path)
{
    const char *rest = path_below(path, WORKDIR_WORD);

    if (rest)
        return path_join(places->workdir, rest);
    rest = path_below(path, HOME_WORD);
    return rest ? path_join(places->home, rest) : xstrdup(path);
}

char *places_expand_pattern(const struct places *places, const char *pattern)
{
    AUTO_FREE char *workdir = glob_escape(places->workdir);
    AUTO_FREE char *home = glob_escape(places->home);

    return places_expand(&(struct places){.workdir = workdir, .home = home}, pattern);
}

static struct file_rule *find_exact(const struct file_rules *rules, const char *path)
{
    for (size_t i = 0; i < rules->count; i++) {
        if (streq(rules->items[i].path, path))
            return &rules->items[i];
    }
    return NULL;
}

/* The rule for PATH, which is made unless there is one already. */
static struct file_rule *add_rule(struct file_rules *rules, const char *path,
                                  enum file_access access, enum file_origin origin)
{
    struct file_rule *rule = find_exact(rules, path);

    if (!rule) {
        rule = APPEND(rules->items, rules->count);
        *rule = (struct file_rule){.path = xstrdup(path), .access = access, .origin = origin};
    }
    return rule;
}

static int add_writable(struct file_rules *rules, const char *path, enum file_origin origin,
                        const char *workdir, struct error *error)
{
    struct file_rule *rule = add_rule(rules, path, FILE_WRITE, origin);
    bool is_workdir = streq(path, workdir);

    if (streq(path, "/"))
        return error_set(error, EINVAL, "the root directory cannot be writable");
    /* Nearly every policy lists /app as read-only, without meaning a project that is kept there. */
    if (rule->access != FILE_WRITE && !(is_workdir && streq(path, "/app")))
        return error_set(error, EINVAL, "%s is both read-only and writable%s", path,
                         is_workdir ? ", as it is the work directory; work elsewhere, or take out "
                                      "include_workdir and /sandbox"
                                    : "; list it once");
    rule->access = FILE_WRITE;
    rule->origin = origin;
    return 0;
}

static bool names_outright(const struct strings *paths, const struct places *places,
                           const char *path)
{
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_FREE char *expanded = places_expand(places, paths->items[i]);
        if (!path_below(paths->items[i], WORKDIR_WORD) && streq(expanded, path))
            return true;
    }
    return false;
}

static int add_listed(const struct policy *policy, const struct places *places,
                      struct file_rules *rules, struct error *error)
{
    const struct path_lists *lists = &policy->paths;
    const char *workdir = places->workdir;

    if ((streq(workdir, "/") || streq(workdir, places->home)) &&
        !names_outright(&lists->read_only, places, workdir) &&
        !names_outright(&lists->read_write, places, workdir))
        return error_set(error, EPERM,
                         "%s cannot be the work directory, as that would expose all of it; work in "
                         "a project's directory, or list this one in the policy",
                         workdir);
    for (size_t i = 0; i < lists->read_only.count; i++) {
        AUTO_FREE char *path = places_expand(places, lists->read_only.items[i]);
        add_rule(rules, path, FILE_READ, ORIGIN_POLICY);
    }
    for (size_t i = 0; i < lists->read_write.count; i++) {
        AUTO_FREE char *path = places_expand(places, lists->read_write.items[i]);
        int result = add_writable(rules, path, ORIGIN_POLICY, workdir, error);
        if (result < 0)
            return result;
    }
    return policy->include_workdir ? add_writable(rules, workdir, ORIGIN_WORKDIR, workdir, error)
                                   : 0;
}

static void add_built_ins(const struct policy *policy, const struct places *places,
                          struct file_rules *rules)
{
    bool wants_system = places->has_network || !policy->has_filesystem_policy;

    for (size_t i = 0; i < ARRAY_SIZE(built_ins); i++) {
        const struct built_in *built_in = &built_ins[i];
        if (built_in->is_system && !wants_system)
            continue;
        struct file_rule *rule = add_rule(rules, built_in->path, built_in->access, ORIGIN_BUILT_IN);
        rule->is_private = built_in->is_private && !streq(rule->path, places->workdir);
    }
    /* Some service accounts have the root as their home. */
    if (!streq(places->home, "/") && !find_exact(rules, places->home))
        add_rule(rules, places->home, FILE_WRITE, ORIGIN_BUILT_IN)->is_private = true;
}

/* What the rules give of the host's own PATH. */
static enum file_access host_access(const struct file_rules *rules, const char *path)
{
    const struct file_rule *rule = file_rules_find(rules, path);
    return rule && !rule->is_private ? rule->access : FILE_NONE;
}

static void guard(struct file_rules *rules, const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, name);

    /* A guard is also a grant to read, so it goes only where more was granted. */
    if (host_access(rules, path) == FILE_WRITE)
        add_rule(rules, path, FILE_READ, ORIGIN_BUILT_IN);
}

static void guard_git(const char *git, struct file_rules *rules)
{
    const struct file_rule *rule = find_exact(rules, git);

    for (size_t i = 0; (!rule || rule->origin == ORIGIN_BUILT_IN) && i < ARRAY_SIZE(git_guards);
         i++)
        guard(rules, git, git_guards[i]);
}

/* A linked worktree commits into its repository, but has no business in the other worktrees. */
static void add_worktree(const struct places *places, struct file_rules *rules)
{
    AUTO_FREE char *common = path_join(places->git_worktree, "../..");
    enum file_access access = host_access(rules, places->workdir);

    if (access != FILE_NONE && host_access(rules, common) == FILE_NONE) {
        add_rule(rules, common, access, ORIGIN_BUILT_IN);
        guard(rules, common, "worktrees");
        add_rule(rules, places->git_worktree, access, ORIGIN_BUILT_IN);
    }
    guard_git(common, rules);
    guard(rules, places->git_worktree, "commondir");
    guard(rules, places->git_worktree, "gitdir");
}

static void add_discovered(const struct places *places, struct file_rules *rules)
{
    AUTO_FREE char *git = path_join(places->workdir, ".git");

    guard_git(git, rules);
    if (places->git_worktree)
        add_worktree(places, rules);
    for (size_t i = 0; i < places->tools.count; i++) {
        if (host_access(rules, places->tools.items[i]) == FILE_NONE)
            add_rule(rules, places->tools.items[i], FILE_READ, ORIGIN_BUILT_IN);
    }
}

/* Makes a path show through a private directory, with no more access than it had. */
static struct file_rule *reveal(const struct places *places, struct file_rules *rules,
                                const char *listed)
{
    AUTO_FREE char *path = places_expand(places, listed);
    return add_rule(rules, path, host_access(rules, path), ORIGIN_BUILT_IN);
}

/* A path that is not there cannot be touched, and so would never be reported. */
static void reveal_in_home(const struct places *places, struct file_rules *rules,
                           const struct globs *globs)
{
    for (size_t i = 0; i < globs->count; i++) {
        const char *text = globs->items[i].text, *wildcard = strpbrk(text, "*?[{\\");
        if (wildcard && (wildcard == text || !streq(wildcard - 1, "/**")))
            continue;
        AUTO_FREE char *literal =
            must(strndup(text, wildcard ? (size_t)(wildcard - 1 - text) : SIZE_MAX));
        AUTO_FREE char *path = places_expand(places, literal);
        if (path_below(path, places->home) && host_access(rules, path) == FILE_NONE)
            reveal(places, rules, literal);
    }
}

static void add_extensions(const struct extensions *osh, const struct places *places,
                           struct file_rules *rules)
{
    reveal_in_home(places, rules, &osh->denied_files);
    reveal_in_home(places, rules, &osh->quarantine.paths);
    for (size_t i = 0; i < osh->by_binary.count; i++) {
        const struct path_lists *paths = &osh->by_binary.items[i].paths;
        for (size_t j = 0; j < paths->read_only.count; j++)
            reveal(places, rules, paths->read_only.items[j]);
        for (size_t j = 0; j < paths->read_write.count; j++)
            reveal(places, rules, paths->read_write.items[j]);
    }
    for (size_t i = 0; i < osh->sockets.count; i++)
        reveal(places, rules, osh->sockets.items[i])->is_socket = true;
}

int policy_file_rules(const struct policy *policy, const struct places *places,
                      struct file_rules *rules, struct error *error)
{
    AUTO_FREE char *workdir = path_normalize(places->workdir);
    AUTO_FREE char *home = path_normalize(places->home);
    struct places normal = {workdir, home, places->has_network, places->tools,
                            places->git_worktree};
    struct file_rules built = {0};
    int result = add_listed(policy, &normal, &built, error);

    if (result < 0) {
        file_rules_clear(&built);
        return result;
    }
    add_built_ins(policy, &normal, &built);
    add_discovered(&normal, &built);
    add_extensions(&policy->osh, &normal, &built);
    file_rules_sort(&built);
    *rules = built;
    return 0;
}

/* For one path: what the policy says before what osh adds, and then the stricter first. */
static int compare_rules(const void *first, const void *second)
{
    const struct file_rule *a = first, *b = second;
    int order = strcmp(a->path, b->path);

    order = order ?: (a->origin == ORIGIN_BUILT_IN) - (b->origin == ORIGIN_BUILT_IN);
    return order ?: (int)a->access - (int)b->access;
}

void file_rules_sort(struct file_rules *rules)
{
    size_t kept = 0;

    if (rules->count > 0)
        qsort(rules->items, rules->count, sizeof(*rules->items), compare_rules);
    for (size_t i = 0; i < rules->count; i++) {
        if (kept > 0 && streq(rules->items[kept - 1].path, rules->items[i].path))
            free(rules->items[i].path);
        else
            rules->items[kept++] = rules->items[i];
    }
    rules->count = kept;
}

void file_rules_clear(struct file_rules *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        free(rules->items[i].path);
    free(rules->items);
    *rules = (struct file_rules){0};
}

const struct file_rule *file_rules_find(const struct file_rules *rules, const char *path)
{
    const struct file_rule *nearest = NULL;

    for (size_t i = 0; i < rules->count; i++) {
        const struct file_rule *rule = &rules->items[i];
        if (path_below(path, rule->path) && (!nearest || path_below(rule->path, nearest->path)))
            nearest = rule;
    }
    return nearest;
}

static const struct glob *find_covering(const struct globs *globs, const char *path)
{
    for (size_t length = 1; path[length - 1]; length++) {
        bool ends_component = path[length] == '/' || !path[length] || (length == 1 && *path == '/');
        const struct glob *glob = ends_component ? globs_find(globs, path, length) : NULL;
        if (glob)
            return glob;
    }
    return NULL;
}

const struct glob *path_globs_find(const struct globs *globs, const struct places *places,
                                   const char *path)
{
    const char *const words[][2] = {{WORKDIR_WORD, places->workdir}, {HOME_WORD, places->home}};
    const struct glob *glob = find_covering(globs, path);

    /* The path is put in the policy's words, since a place's own name may look like a pattern. */
    for (size_t i = 0; !glob && i < ARRAY_SIZE(words); i++) {
        const char *rest = path_below(path, words[i][1]);
        AUTO_FREE char *spelled = rest ? xformat("%s%s", words[i][0], rest) : NULL;
        glob = spelled ? find_covering(globs, spelled) : NULL;
    }
    return glob;
}
