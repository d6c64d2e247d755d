#include "kernel/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <mntent.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/memory.h"
#include "base/text.h"

DEFINE_CLEANUP(FILE *, endmntent)

int cgroup_instance_path(const char *state_directory, char **path, struct error *error)
{
    CLEANUP(endmntent_pointer) FILE *mounts = setmntent("/proc/self/mounts", "re");
    struct stat state;

    if (!mounts || stat(state_directory, &state) < 0)
        return error_system(error, errno, "cannot look for cgroup v2");
    for (const struct mntent *mount; (mount = getmntent(mounts));) {
        if (streq(mount->mnt_type, "cgroup2")) {
            *path = xformat("%s/osh-%jx-%jx", mount->mnt_dir, (uintmax_t)state.st_dev,
                            (uintmax_t)state.st_ino);
            return 0;
        }
    }
    return error_set(error, ENOENT,
                     "cgroup v2 is not mounted; try: mount -t cgroup2 none /sys/fs/cgroup");
}

int cgroup_open(int parent, const char *name, uint64_t *id)
{
    struct stat status;

    if (mkdirat(parent, name, 0755) < 0 && errno != EEXIST)
        return -errno;
    AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Whatever our umask, programs in a sandbox look up their limits here. */
    if (fd < 0 || fchmod(fd, 0755) < 0 || fstat(fd, &status) < 0)
        return -errno;
    *id = status.st_ino;
    return TAKE_FD(fd);
}

int cgroup_write(int cgroup, const char *file, const char *value)
{
    AUTO_CLOSE int fd = openat(cgroup, file, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -errno : io_write_all(fd, value, strlen(value));
}

int cgroup_remove(int parent, const char *name, int wait_ms)
{
    if (unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT)
        return 0;

    AUTO_CLOSE int cgroup = openat(parent, name, O_PATH | O_CLOEXEC);
    cgroup_write(cgroup, "cgroup.kill", "1");
    while (unlinkat(parent, name, AT_REMOVEDIR) < 0) {
        if (errno != EBUSY || wait_ms-- <= 0)
            return -errno;
        poll(NULL, 0, 1);
    }
    return 0;
}
