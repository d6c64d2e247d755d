#include "cmd/osh-proxy/confine.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/memory.h"
#include "osh/proxy.h"

/* Two to a connection, so this also bounds the proxy's memory. */
#define DESCRIPTORS_MAX 8192

/* Any directory will do that exists on every host and holds none of the files below. */
#define STAGING "/proc"

static const struct kept_file {
    const char *path;
    bool is_device;
} kept_files[] = {
    {"/etc/hosts", false},
    {"/etc/resolv.conf", false},
    /* Without it c-ares 1.18 falls back, in silence, to query ids that anyone can predict. */
    {"/dev/urandom", true},
};

static int keep_file(const struct kept_file *file, struct error *error)
{
    AUTO_CLOSE int tree = open_tree(AT_FDCWD, file->path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    AUTO_FREE char *place = xformat(".%s", file->path);
    struct mount_attr limits = {
        .attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC |
                    (file->is_device ? 0 : MOUNT_ATTR_NODEV),
    };

    if (tree < 0 && errno == ENOENT && !file->is_device)
        return 0;
    if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &limits, sizeof(limits)) < 0 ||
        mknod(place, S_IFREG, 0) < 0 ||
        move_mount(tree, "", AT_FDCWD, place, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return error_system(error, errno, "cannot keep %s", file->path);
    return 0;
}

static int enter_empty_root(struct error *error)
{
    const unsigned long inert = MS_NOSUID | MS_NODEV | MS_NOEXEC;

    umask(0);
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("osh-proxy", STAGING, "tmpfs", inert, "mode=0555") < 0 || chdir(STAGING) < 0 ||
        mkdir("etc", 0555) < 0 || mkdir("dev", 0555) < 0)
        return error_system(error, errno, "cannot make an empty root");
    for (size_t i = 0; i < ARRAY_SIZE(kept_files); i++) {
        int result = keep_file(&kept_files[i], error);
        if (result < 0)
            return result;
    }
    /* With the same directory twice, the old root ends up on top of the new one. */
    if (syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0 ||
        mount(NULL, "/", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | inert, NULL) < 0)
        return error_system(error, errno, "cannot enter the empty root");
    return 0;
}

static int limit_descriptors(struct error *error)
{
    struct rlimit limit;

    if (close_range(OSH_PROXY_CHANNEL_FD + 1, ~0U, 0) < 0 || getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return error_system(error, errno, "cannot close inherited descriptors");
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, DESCRIPTORS_MAX);
    if (setrlimit(RLIMIT_NOFILE, &limit) < 0)
        return error_system(error, errno, "cannot limit descriptors");
    return 0;
}

static int become(uid_t identity, struct error *error)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    for (int capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++)
        if (prctl(PR_CAPBSET_DROP, capability) < 0)
            return error_system(error, errno, "cannot drop capability %d", capability);
    /* A change of user keeps capabilities under some securebits, and resets dumpability. */
    if (setgroups(0, NULL) < 0 || setresgid(identity, identity, identity) < 0 ||
        setresuid(identity, identity, identity) < 0 || syscall(SYS_capset, &header, none) < 0 ||
        prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_system(error, errno, "cannot become user %u", identity);
    return 0;
}

int confine(uid_t identity, struct error *error)
{
    int result = limit_descriptors(error);

    if (result == 0)
        result = enter_empty_root(error);
    if (result == 0)
        result = become(identity, error);
    return result == 0 ? confine_system_calls(error) : result;
}
