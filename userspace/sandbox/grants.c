#include "sandbox/grants.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>

#include "base/path.h"
#include "base/text.h"

static const struct {
    const char *path; /* NULL for the home */
    enum place_kind kind;
    const char *kept_name;
} private_places[] = {
    {NULL, PLACE_SCRATCH, ""},
    {"/tmp", PLACE_SCRATCH, "tmp"},
    {"/var/tmp", PLACE_SCRATCH, "var-tmp"},
    {"/dev/shm", PLACE_SCRATCH, NULL},
    {"/run", PLACE_RUN, NULL},
    {"/proc", PLACE_PROC, NULL},
    {"/dev/pts", PLACE_PTS, NULL},
    {"/sys/fs/cgroup", PLACE_CGROUP, NULL},
};

int open_exactly(const char *path)
{
    struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
                           .resolve = RESOLVE_NO_SYMLINKS};
    long fd = syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));

    return fd < 0 ? -errno : (int)fd;
}

void act_as(const struct identity *identity)
{
    static bool is_acting;

    if (is_acting == (identity != NULL))
        return;
    is_acting = identity;
    setfsgid(identity ? identity->gid : 0);
    setfsuid(identity ? identity->uid : 0);
}

struct place *view_enclosing(const struct view *view, const char *path, bool strictly)
{
    struct place *best = NULL;

    for (size_t i = 0; i < view->count; i++) {
        struct place *place = &view->places[i];
        const char *rest = path_below(path, place->path);
        if (rest && (*rest || !strictly) && (!best || path_below(place->path, best->path)))
            best = place;
    }
    return best;
}

static struct place *place_at(const struct view *view, const char *path)
{
    struct place *place = view_enclosing(view, path, false);
    return place && streq(place->path, path) ? place : NULL;
}

static struct place *place_add(struct view *view, const char *path, enum place_kind kind,
                               enum file_access access)
{
    struct place *place = APPEND(view->places, view->count);

    *place = (struct place){
        .path = xstrdup(path),
        .kind = kind,
        .access = access,
        .fd = -1,
        .mount = -1,
        .type = S_IFDIR,
    };
    return place;
}

static int place_open(struct place *place)
{
    struct stat status;

    place->fd = open_exactly(place->path);
    if (place->fd < 0)
        return place->fd;
    if (fstat(place->fd, &status) < 0)
        return -errno;
    place->type = status.st_mode & S_IFMT;
    return 0;
}

static const struct file_rule *rule_at(const struct sandbox_spec *spec, const char *path)
{
    for (size_t i = 0; i < spec->rules.count; i++) {
        if (streq(spec->rules.items[i].path, path))
            return &spec->rules.items[i];
    }
    return NULL;
}

/* The nearest writable rule for one of the host's directories strictly above PATH. */
static const struct file_rule *writable_above(const struct sandbox_spec *spec,
                                              const struct view *view, const char *path)
{
    const struct file_rule *nearest = NULL;

    for (size_t i = 0; i < spec->rules.count; i++) {
        const struct file_rule *rule = &spec->rules.items[i];
        const char *rest = path_below(path, rule->path);
        if (rest && *rest && rule->access == FILE_WRITE) {
            const struct place *place = place_at(view, rule->path);
            if (!place || place->kind == PLACE_HOST)
                nearest = rule;
        }
    }
    return nearest;
}

/* The first thing on the way to PATH, below FROM, that is no directory; or NULL. */
static char *first_obstacle(const char *from, const char *path, mode_t *type)
{
    struct stat status;

    for (const char *end = path_below(path, from); *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *prefix = must(strndup(path, end - path));
        if (lstat(prefix, &status) == 0 && !S_ISDIR(status.st_mode)) {
            *type = status.st_mode & S_IFMT;
            return TAKE(prefix);
        }
    }
    return NULL;
}

static void make_directories(const char *path)
{
    AUTO_FREE char *parent = path_join(path, "..");

    if (mkdir(path, 0755) < 0 && errno == ENOENT && !streq(parent, path)) {
        make_directories(parent);
        mkdir(path, 0755);
    }
}

static bool is_made_by_osh(const char *path)
{
    return path_below(path, "/proc") || path_below(path, "/dev/pts") ||
           path_below(path, "/sys/fs/cgroup") || path_below(path, GENERATED_DIRECTORY);
}

static int add_resolved(struct view *view, const struct file_rule *rule, const char *real)
{
    struct place *place = place_at(view, real);

    if (!place) {
        place = place_add(view, real, is_made_by_osh(real) ? PLACE_INSIDE : PLACE_HOST, FILE_NONE);
        int r = place->kind == PLACE_HOST ? place_open(place) : 0;
        if (r == 0 && rule->is_socket && !S_ISSOCK(place->type))
            r = -ENOTSOCK;
        if (r < 0) {
            close_fd(&place->fd);
            free(view->places[--view->count].path);
            return r;
        }
    }
    /* Of two names for one place the stricter rule wins, but one that only reveals it says nothing.
     */
    if (place->access == FILE_NONE || (rule->access != FILE_NONE && rule->access < place->access))
        place->access = rule->access;
    place->has_rule = true;
    place->is_socket |= rule->is_socket;
    if (!streq(real, rule->path))
        place->alias = rule->path;
    return 0;
}

/* Keeps the sandbox from putting something of its own where a read-only rule points. */
static void protect_name(const struct sandbox_spec *spec, struct view *view,
                         const struct file_rule *rule, const char *writable, const char *name)
{
    mode_t type = 0;
    AUTO_FREE char *obstacle = first_obstacle(writable, name, &type);
    AUTO_FREE char *parent = path_join(name, "..");
    const char *path = obstacle ?: name;
    struct place *place = NULL;

    if (place_at(view, path))
        return;
    if (obstacle) {
        place = place_add(view, path, PLACE_HOST, FILE_READ);
        place_open(place);
    } else if (spec->backend == OSH_BACKEND_BPF_LSM &&
               (rule->origin == ORIGIN_POLICY || access(parent, F_OK) == 0)) {
        /* With no .git yet there is nothing to guard, and `git init` has to work. */
        place = place_add(view, path, PLACE_ABSENT, FILE_READ);
    }
    if (place)
        place->has_rule = true;
}

static char *find_or_make(const struct sandbox_spec *spec, const struct file_rule *rule)
{
    char *real = realpath(rule->path, NULL);

    if (real || errno != ENOENT || rule->access != FILE_WRITE || rule->origin != ORIGIN_POLICY)
        return real;
    uid_t uid = setfsuid(-1);
    act_as(&spec->identity);
    make_directories(rule->path);
    act_as(uid ? &spec->identity : NULL);
    return realpath(rule->path, NULL);
}

static int resolve_rule(const struct sandbox_spec *spec, struct view *view,
                        const struct file_rule *rule, struct error *error)
{
    if (place_at(view, rule->path) || is_made_by_osh(rule->path))
        return add_resolved(view, rule, rule->path);

    const struct file_rule *above = writable_above(spec, view, rule->path);
    AUTO_FREE char *writable = above ? realpath(above->path, NULL) : NULL;
    AUTO_FREE char *name =
        writable ? path_join(writable, path_below(rule->path, above->path)) : NULL;
    mode_t type = 0;
    AUTO_FREE char *obstacle = name ? first_obstacle(writable, name, &type) : NULL;
    /* Nothing is made on the far side of a link that the sandbox may have planted. */
    AUTO_FREE char *real = S_ISLNK(type) ? realpath(rule->path, NULL) : find_or_make(spec, rule);
    int r = real ? 0 : -errno;

    if (name && rule->access == FILE_READ && !(real && streq(real, name)))
        protect_name(spec, view, rule, writable, name);
    if (real && writable && !path_below(real, writable)) {
        if (rule->origin == ORIGIN_BUILT_IN && !rule->is_socket)
            return 0;
        return error_set(error, ELOOP,
                         "%s leads to %s through a symlink that the sandbox can change; list that "
                         "path itself if you mean it",
                         rule->path, real);
    }
    if (real)
        r = add_resolved(view, rule, real);
    if (r < 0 && (rule->origin == ORIGIN_WORKDIR || r == -ENOTSOCK ||
                  (rule->origin == ORIGIN_POLICY && spec->missing_path_is_fatal)))
        return error_system(error, r, "cannot use %s, which the policy lists", rule->path);
    return 0;
}

static void add_private_places(const struct sandbox_spec *spec, struct view *view)
{
    for (size_t i = 0; i < ARRAY_SIZE(private_places); i++) {
        const char *listed = private_places[i].path ?: spec->identity.home;
        AUTO_FREE char *path = realpath(listed, NULL);
        const struct file_rule *rule = rule_at(spec, listed);
        bool wants_real = rule && private_places[i].kind == PLACE_SCRATCH &&
                          (private_places[i].path ? streq(listed, spec->workdir)
                                                  : rule->origin != ORIGIN_BUILT_IN);

        if (path && !streq(path, "/") && !wants_real && !place_at(view, path))
            place_add(view, path, private_places[i].kind, FILE_NONE)->kept_name =
                private_places[i].kept_name;
    }
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct place *)a)->path, ((const struct place *)b)->path);
}

static void view_sort(struct view *view)
{
    qsort(view->places, view->count, sizeof(*view->places), by_path);
}

int grants_resolve(const struct sandbox_spec *spec, struct view *view, struct error *error)
{
    add_private_places(spec, view);
    for (size_t i = 0; i < spec->rules.count; i++) {
        const struct file_rule *rule = &spec->rules.items[i];
        /*
         * A mount skips the permissions of the directories above it, so the identity has to pass
         * them here. Root chose the work directory, and the dedicated account stands in for root.
         */
        bool as_root =
            spec->identity.uid == IDENTITY_DEDICATED_ID || path_below(rule->path, spec->workdir);
        act_as(as_root ? NULL : &spec->identity);
        int r = resolve_rule(spec, view, rule, error);
        if (r < 0)
            return r;
    }
    act_as(NULL);
    view_sort(view);

    for (size_t i = 0; i < view->count; i++) {
        struct place *place = &view->places[i];
        const struct place *above = view_enclosing(view, place->path, true);
        if (path_below(place->path, spec->state_directory))
            return error_set(error, EPERM,
                             "%s is part of osh's own state, which no sandbox may see",
                             place->path);
        if (!place->has_rule && above)
            place->access = above->access;
    }
    const struct place *around_state = view_enclosing(view, spec->state_directory, true);
    if (around_state && around_state->kind == PLACE_HOST) {
        place_add(view, spec->state_directory, PLACE_HIDDEN, FILE_NONE);
        view_sort(view);
    }
    return 0;
}
