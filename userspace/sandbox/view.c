#include "sandbox/view.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>

#include "base/path.h"
#include "base/text.h"
#include "sandbox/generated.h"
#include "sandbox/mount_table.h"

/* Landlock ignores chmod, chown, times and xattrs, and adds rules up, so mounts do the rest. */
static bool mounts_enforce(const struct sandbox_spec *spec)
{
    return spec->backend == OSH_BACKEND_LANDLOCK;
}

static bool is_private(const struct place *place)
{
    return place && place->kind != PLACE_HOST && place->kind != PLACE_ABSENT;
}

static bool wants_writable_mount(const struct place *place)
{
    return place && place->access == FILE_WRITE && (S_ISDIR(place->type) || S_ISREG(place->type));
}

static int restrict_mounts(int fd, const char *path, bool read_only)
{
    struct mount_attr attributes = {
        .attr_set = MOUNT_ATTR_NOSUID | (read_only ? MOUNT_ATTR_RDONLY : 0),
        .propagation = MS_PRIVATE,
    };
    int r = mount_setattr(fd, path, AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof(attributes));
    return r < 0 ? -errno : 0;
}

static int clone_tree(int fd, const char *path)
{
    int tree = open_tree(fd, path,
                         OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE |
                             AT_SYMLINK_NOFOLLOW);
    return tree < 0 ? -errno : tree;
}

/* Takes the host's tree now, before a private directory covers it or it is made read-only. */
static int take_host_tree(const struct sandbox_spec *spec, const struct view *view,
                          struct place *place, int id_map)
{
    const struct place *above = view_enclosing(view, place->path, true);
    bool mapped = id_map >= 0 && path_below(place->path, spec->workdir);
    bool writable = wants_writable_mount(place);

    if (!is_private(above) && !(mapped && streq(place->path, spec->workdir)) &&
        !(mounts_enforce(spec) && writable != wants_writable_mount(above)))
        return 0;
    place->mount = clone_tree(place->fd, "");
    if (place->mount < 0)
        return place->mount;
    if (mapped) {
        /* Where the filesystem cannot, the check that the work directory is writable says so. */
        struct mount_attr mapping = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = id_map};
        mount_setattr(place->mount, "", AT_EMPTY_PATH, &mapping, sizeof(mapping));
    }
    return restrict_mounts(place->mount, "", mounts_enforce(spec) && !writable);
}

static int take_kept_directory(const struct sandbox_spec *spec, struct place *place)
{
    const char *directory = *place->kept_name ? spec->kept_directory : spec->kept_home;
    AUTO_FREE char *path = path_join(directory, place->kept_name);

    if (!*directory)
        return 0;
    if (mkdir(path, 0700) == 0 && chown(path, spec->identity.uid, spec->identity.gid) < 0)
        return -errno;
    place->mount = clone_tree(AT_FDCWD, path);
    return place->mount < 0 ? place->mount : 0;
}

/* Makes PATH inside the private directory ABOVE, whose contents an earlier run may have chosen. */
static int make_in_private(const struct sandbox_spec *spec, const struct place *above,
                           const char *path, mode_t type, const char *link_target)
{
    AUTO_FREE char *parent_path = path_join(path, "..");
    AUTO_CLOSE int parent = open_exactly(parent_path);
    const char *name = strrchr(path, '/') + 1;

    if (parent == -ENOENT && make_in_private(spec, above, parent_path, S_IFDIR, NULL) == 0)
        parent = open_exactly(parent_path);
    if (parent < 0)
        return parent;

    act_as(above->kind == PLACE_SCRATCH ? &spec->identity : NULL);
    /* A kept home may hold the link of an earlier run, to an earlier version of a tool. */
    char first;
    if (readlinkat(parent, name, &first, 1) > 0)
        unlinkat(parent, name, 0);
    int r = link_target     ? symlinkat(link_target, parent, name)
            : S_ISDIR(type) ? mkdirat(parent, name, 0755)
                            : mknodat(parent, name, S_IFREG | 0644, 0);
    r = r < 0 && errno != EEXIST ? -errno : 0;
    act_as(NULL);
    return r;
}

static int attach(int tree, const char *path)
{
    AUTO_CLOSE int target = open_exactly(path);

    if (target < 0)
        return target;
    int r = move_mount(tree, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
    return r < 0 ? -errno : 0;
}

/* A mount point cannot be renamed, so nobody can swap what lies on the way to a stricter rule. */
static int pin_directories(const struct place *above, const char *path)
{
    AUTO_FREE char *parent = path_join(path, "..");

    if (streq(parent, above->path))
        return 0;
    int r = pin_directories(above, parent);
    AUTO_CLOSE int directory = r < 0 ? r : open_exactly(parent);
    if (directory < 0)
        return directory;
    if (is_mount_root(directory))
        return 0;
    AUTO_CLOSE int tree = clone_tree(directory, "");
    return tree < 0 ? tree : attach(tree, parent);
}

/* mount(2) would refuse, where the host has the same filesystem at that path. */
static int mount_own_cgroup(const char *path)
{
    AUTO_CLOSE int context = fsopen("cgroup2", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -errno;

    AUTO_CLOSE int tree = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID);
    return tree < 0 ? -errno : attach(tree, path);
}

static int mount_new(const struct sandbox_spec *spec, const struct place *place)
{
    unsigned long flags = MS_NOSUID | MS_NODEV;
    AUTO_FREE char *owned = NULL;
    const char *type = "tmpfs", *options = "mode=755";

    switch (place->kind) {
    case PLACE_SCRATCH:
        options = owned =
            streq(place->path, spec->identity.home)
                ? xformat("mode=700,uid=%u,gid=%u", spec->identity.uid, spec->identity.gid)
                : xstrdup("mode=1777");
        break;
    case PLACE_PROC:
        type = "proc";
        options = "";
        flags |= MS_NOEXEC;
        break;
    case PLACE_PTS:
        type = "devpts";
        options = "ptmxmode=666,mode=600";
        flags = MS_NOSUID | MS_NOEXEC;
        break;
    case PLACE_CGROUP:
        return mount_own_cgroup(place->path);
    case PLACE_HIDDEN:
        options = "mode=0";
        flags |= MS_RDONLY;
        break;
    default:
        break;
    }
    return mount(type, place->path, type, flags, options) < 0 ? -errno : 0;
}

/* Writable places inside one another share a mount. */
static const struct place *outermost_writable(const struct view *view, const struct place *place)
{
    const struct place *above = view_enclosing(view, place->path, true);
    return wants_writable_mount(above) && !is_private(above) ? outermost_writable(view, above)
                                                             : place;
}

static int put_place(const struct sandbox_spec *spec, const struct view *view, struct place *place)
{
    const struct place *above = view_enclosing(view, place->path, true);
    int r = 0;

    if (place->kind == PLACE_INSIDE || place->kind == PLACE_ABSENT ||
        (place->kind == PLACE_HOST && place->mount < 0))
        return 0;
    if (is_private(above))
        r = make_in_private(spec, above, place->path, place->type, NULL);
    else if (mounts_enforce(spec) && wants_writable_mount(above))
        r = pin_directories(outermost_writable(view, above), place->path);
    if (r < 0)
        return r;
    r = place->mount >= 0 ? attach(place->mount, place->path) : mount_new(spec, place);
    close_fd(&place->mount);
    return r;
}

/* A listed path that is a symlink on the host keeps its name in a private directory too. */
static void add_alias(const struct sandbox_spec *spec, const struct view *view,
                      const struct place *place)
{
    const struct place *above = view_enclosing(view, place->alias, true);

    if (is_private(above))
        make_in_private(spec, above, place->alias, S_IFLNK, place->path);
}

static int take_trees(const struct sandbox_spec *spec, struct view *view, int id_map,
                      struct error *error)
{
    if (wants_writable_mount(view_enclosing(view, "/", false)))
        return error_set(error, EPERM, "a symlink makes / a writable path, which is never allowed");
    for (struct place *place = view->places; place < view->places + view->count; place++) {
        int r = 0;
        if (place->kind == PLACE_HOST && !streq(place->path, "/"))
            r = take_host_tree(spec, view, place, id_map);
        else if (place->kept_name)
            r = take_kept_directory(spec, place);
        if (r < 0)
            return error_system(error, r, "cannot take %s into the sandbox", place->path);
    }
    return 0;
}

static bool is_in_place(const struct place *place)
{
    AUTO_CLOSE int seen = open_exactly(place->path);
    struct stat there, wanted;

    return place->kind != PLACE_HOST ||
           (is_mount_root(seen) && fstat(seen, &there) == 0 && fstat(place->fd, &wanted) == 0 &&
            there.st_dev == wanted.st_dev && there.st_ino == wanted.st_ino);
}

/* The host has replaced the file that this mount shows, and nothing can be mounted on a deleted
 * one. */
static void drop_stale_mount(const struct place *place)
{
    AUTO_FREE char *parent_path = path_join(place->path, "..");
    AUTO_CLOSE int parent = open_exactly(parent_path);

    /* By name alone, so that a running sandbox cannot steer this to another mount. */
    if (place->mount >= 0 && fchdir(parent) == 0)
        umount2(basename(place->path), MNT_DETACH | UMOUNT_NOFOLLOW);
}

static int put_places(const struct sandbox_spec *spec, struct view *view, bool only_missing,
                      struct error *error)
{
    for (struct place *place = view->places; place < view->places + view->count; place++) {
        if (only_missing && is_in_place(place))
            continue;
        if (only_missing && is_private(view_enclosing(view, place->path, true)))
            drop_stale_mount(place);
        int r = put_place(spec, view, place);
        if (r < 0)
            return error_system(error, r, "cannot mount %s in the sandbox", place->path);
    }
    for (struct place *place = view->places; place < view->places + view->count; place++) {
        if (place->alias)
            add_alias(spec, view, place);
    }
    return 0;
}

int view_build(const struct sandbox_spec *spec, struct view *view, int id_map, struct error *error)
{
    CLEANUP(host_trust_close) struct host_trust trust = host_trust_open(spec);

    int r = restrict_mounts(AT_FDCWD, "/", false);
    if (r < 0)
        return error_system(error, r, "cannot make the sandbox's mounts private");
    if ((r = take_trees(spec, view, id_map, error)) < 0)
        return r;
    if (mounts_enforce(spec) && (r = restrict_mounts(AT_FDCWD, "/", true)) < 0)
        return error_system(error, r, "cannot make the host's files read-only");
    return put_places(spec, view, false, error) ?: generated_files_install(spec, &trust, error);
}

int view_amend(const struct sandbox_spec *spec, struct view *view, int id_map, int init,
               struct error *error)
{
    int r = take_trees(spec, view, id_map, error);
    if (r < 0)
        return r;
    if (setns(init, CLONE_NEWNS) < 0)
        return error_system(error, errno, "cannot enter the sandbox's mounts");
    return put_places(spec, view, true, error) ?: generated_files_lay_over(error);
}

int view_describe(const struct sandbox_spec *spec, const struct view *view, int proc_self,
                  struct error *error)
{
    CLEANUP(file_layout_clear) struct file_layout layout = {0};

    int r = mounts_enforce(spec) ? 0 : mount_table_read(proc_self, &layout, error);
    if (r < 0)
        return r;
    for (const struct place *place = view->places; place < view->places + view->count; place++)
        *APPEND(layout.grants, layout.grant_count) =
            (struct grant){xstrdup(place->path), place->access, place->is_socket};
    /* What an earlier policy showed in a private directory must not pass for a part of it. */
    for (size_t i = 0; i < layout.mount_count; i++) {
        const char *point = layout.mounts[i].point;
        const struct place *place = view_enclosing(view, point, false);
        if (is_private(place) && !streq(place->path, point))
            *APPEND(layout.grants, layout.grant_count) =
                (struct grant){xstrdup(point), FILE_NONE, false};
    }
    int fd = layout_write(&layout);
    return fd < 0 ? error_system(error, fd, "cannot describe the sandbox's view") : fd;
}
