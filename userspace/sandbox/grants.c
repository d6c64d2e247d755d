#include "sandbox/grants.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>

#include "base/path.h"
#include "base/text.h"
#include "sandbox/walk.h"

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

bool is_mount_root(int fd)
{
    struct statx status;
    return statx(fd, "", AT_EMPTY_PATH, 0, &status) == 0 &&
           (status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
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

/* Returns an errno or 0. It follows no link, whatever a running sandbox swaps in meanwhile. */
static int make_directories(const char *path)
{
    AUTO_FREE char *parent_path = path_join(path, "..");
    AUTO_CLOSE int parent = open_exactly(parent_path);

    if (parent == -ENOENT && make_directories(parent_path) == 0)
        parent = open_exactly(parent_path);
    if (parent < 0)
        return -parent;
    return mkdirat(parent, basename(path), 0755) < 0 ? errno : 0;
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
        if (r == 0 && S_ISLNK(place->type))
            r = -ELOOP; /* swapped in since the walk */
        if (r == 0 && rule->is_socket && !S_ISSOCK(place->type))
            r = -ENOTSOCK;
        if (r < 0) {
            close_fd(&place->fd);
            free(view->places[--view->count].path);
            return r;
        }
    }
    /* Of two names for one place the stricter rule wins; one that only reveals it says nothing. */
    if (place->access == FILE_NONE || (rule->access != FILE_NONE && rule->access < place->access))
        place->access = rule->access;
    place->has_rule = true;
    place->is_socket |= rule->is_socket;
    if (!streq(real, rule->path))
        place->alias = rule->path;
    return 0;
}

struct resolver {
    const struct sandbox_spec *spec;
    struct view *view;
    struct strings
        changeable; /* wherever a writable rule leads, so an earlier run may have written */
    struct strings writable; /* the part of that which no planted link leads to */
};

/* Keeps the sandbox from putting something of its own where a read-only rule points. */
static void protect_name(const struct resolver *resolver, const struct file_rule *rule,
                         const struct walk *walk)
{
    const char *existing = walk->planted ?: walk->obstacle;
    const char *path = existing ?: walk->real;
    AUTO_FREE char *parent = path_join(path, "..");
    struct place *place = NULL;

    if (!lies_in_any(path, &resolver->writable) || place_at(resolver->view, path))
        return;
    if (existing) {
        place = place_add(resolver->view, path, PLACE_HOST, FILE_READ);
        place_open(place);
    } else if (walk->failure == ENOENT && resolver->spec->backend == OSH_BACKEND_BPF_LSM &&
               (rule->origin == ORIGIN_POLICY || access(parent, F_OK) == 0)) {
        /* With no .git yet there is nothing to guard, and `git init` has to work. */
        place = place_add(resolver->view, path, PLACE_ABSENT, FILE_READ);
    }
    if (place)
        place->has_rule = true;
}

/* Whether a rule that a planted link leads through can be applied at its target without a gain. */
static bool stays_inside(const struct resolver *resolver, const struct walk *walk)
{
    AUTO_FREE char *inside = path_join(walk->real, "any");
    return lies_in_any(inside, &resolver->writable);
}

/* Root chose these by their real paths, so a link there now was put there since. */
static bool was_real_path(const struct sandbox_spec *spec, const struct file_rule *rule)
{
    return streq(rule->path, spec->workdir) ||
           (rule->origin == ORIGIN_BUILT_IN && rule->access == FILE_WRITE &&
            !path_below(rule->path, "/dev"));
}

static int resolve_rule(const struct resolver *resolver, const struct file_rule *rule,
                        struct error *error)
{
    const struct sandbox_spec *spec = resolver->spec;

    if (place_at(resolver->view, rule->path))
        return add_resolved(resolver->view, rule, rule->path);
    CLEANUP(walk_clear)
    struct walk walk = walk_path(rule->path, &resolver->changeable, is_made_by_osh);
    bool restricts = rule->access == FILE_READ && lies_in_any(walk.real, &resolver->writable);

    if (rule->access == FILE_READ)
        protect_name(resolver, rule, &walk);
    if (!place_at(resolver->view, walk.real) && was_real_path(spec, rule) &&
        !streq(walk.real, rule->path))
        return error_set(error, ELOOP, "%s has become a symlink, to %s", rule->path, walk.real);
    if (walk.planted && !stays_inside(resolver, &walk)) {
        if (rule->origin == ORIGIN_BUILT_IN && !rule->is_socket)
            return 0;
        return error_set(error, ELOOP,
                         "%s leads to %s through a symlink that the sandbox can change; list that "
                         "path itself if you mean it",
                         rule->path, walk.real);
    }
    /* Its target has what the other rules give it, which may be less. */
    if (walk.planted && rule->access == FILE_WRITE)
        return 0;

    if (walk.failure == ENOENT && rule->access == FILE_WRITE && rule->origin == ORIGIN_POLICY) {
        act_as(&spec->identity);
        walk.failure = make_directories(walk.real);
    }
    int r = walk.failure ? -walk.failure : add_resolved(resolver->view, rule, walk.real);
    /* Skipping a rule that takes access away would grant it, as after a `chmod 0` in an earlier
     * run. */
    if (r < 0 && ((restricts && r != -ENOENT && r != -ENOTDIR) || rule->origin == ORIGIN_WORKDIR ||
                  r == -ENOTSOCK || (rule->origin == ORIGIN_POLICY && spec->missing_path_is_fatal)))
        return error_system(error, r, "cannot apply the rule for %s", rule->path);
    return 0;
}

/*
 * A mount skips the permissions of the directories above it, so the identity has to pass them here.
 * Root chose the work directory, and the dedicated account stands in for root.
 */
static void act_for(const struct sandbox_spec *spec, const struct file_rule *rule)
{
    bool as_root =
        spec->identity.uid == IDENTITY_DEDICATED_ID || path_below(rule->path, spec->workdir);
    act_as(as_root ? NULL : &spec->identity);
}

/* Adds where each writable rule for the host's files leads, unless through a link in AVOIDED. */
static void find_writable(const struct resolver *resolver, const struct strings *avoided,
                          struct strings *found)
{
    for (size_t i = 0; i < resolver->spec->rules.count; i++) {
        const struct file_rule *rule = &resolver->spec->rules.items[i];
        if (rule->access != FILE_WRITE || place_at(resolver->view, rule->path) ||
            path_below(rule->path, "/dev"))
            continue;
        CLEANUP(walk_clear) struct walk walk = walk_path(rule->path, avoided, is_made_by_osh);
        if (!walk.planted)
            *APPEND(found->items, found->count) = TAKE(walk.real);
    }
}

static void resolver_clear(struct resolver *resolver)
{
    for (size_t i = 0; i < resolver->changeable.count; i++)
        free(resolver->changeable.items[i]);
    for (size_t i = 0; i < resolver->writable.count; i++)
        free(resolver->writable.items[i]);
    free(resolver->changeable.items);
    free(resolver->writable.items);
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
    CLEANUP(resolver_clear) struct resolver resolver = {.spec = spec, .view = view};

    add_private_places(spec, view);
    find_writable(&resolver, &(struct strings){0}, &resolver.changeable);
    find_writable(&resolver, &resolver.changeable, &resolver.writable);
    for (size_t i = 0; i < spec->rules.count; i++) {
        act_for(spec, &spec->rules.items[i]);
        int r = resolve_rule(&resolver, &spec->rules.items[i], error);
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
