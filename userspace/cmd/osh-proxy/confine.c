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

/* Any directory will do that exists on every host. */
#define STAGING "/proc"

/* A read-only mount of PATH that is attached nowhere yet, or -1. */
static int take_tree(const char *path, bool is_device)
{
    AUTO_CLOSE int tree = open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    struct mount_attr limits = {
        .attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC |
                    (is_device ? 0 : MOUNT_ATTR_NODEV),
    };

    if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &limits, sizeof(limits)) < 0)
        return -1;
    return TAKE_FD(tree);
}

static int enter_empty_root(struct error *error)
{
    const unsigned long inert = MS_NOSUID | MS_NODEV | MS_NOEXEC;

    umask(0);
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return error_system(error, errno, "cannot make a mount namespace");
    /* oshd keeps hosts and resolv.conf current in the directory that it starts us in. */
    AUTO_CLOSE int etc = take_tree(".", false);
    /* Without it c-ares 1.18 falls back, in silence, to query ids that anyone can predict. */
    AUTO_CLOSE int random = take_tree("/dev/urandom", true);
    if (etc < 0 || random < 0 || mount("osh-proxy", STAGING, "tmpfs", inert, "mode=0555") < 0 ||
        chdir(STAGING) < 0 || mkdir("etc", 0555) < 0 || mkdir("dev", 0555) < 0 ||
        mknod("dev/urandom", S_IFREG, 0) < 0 ||
        move_mount(etc, "", AT_FDCWD, "etc", MOVE_MOUNT_F_EMPTY_PATH) < 0 ||
        move_mount(random, "", AT_FDCWD, "dev/urandom", MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return error_system(error, errno, "cannot make an empty root");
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
