/*
 * Reads lines of OPERATION, PATH and an optional second word, with tabs between them, and answers
 * each with "ok" or the name of its errno.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/fs.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <spawn.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The descriptor of the operation in hand, which main closes. */
static int held = -1;

static int hold(const char *path, int flags, mode_t mode)
{
    return held = open(path, flags | O_CLOEXEC, mode);
}

static const char *magic_link(void)
{
    static char path[32];

    snprintf(path, sizeof(path), "/proc/self/fd/%d", held);
    return path;
}

static int reopen(int flags)
{
    int fd = open(magic_link(), flags);
    return fd < 0 ? -1 : close(fd);
}

static int execute(const char *path)
{
    pid_t pid;
    int status;

    errno = posix_spawn(&pid, path, NULL, NULL, (char *[]){(char *)path, NULL}, environ);
    if (errno || waitpid(pid, &status, 0) < 0)
        return -1;
    errno = ECHILD;
    return status == 0 ? 0 : -1;
}

static int map_code(void)
{
    return mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, held, 0) == MAP_FAILED ? -1 : 0;
}

static int set_flags(void)
{
    int flags = 0;

    ioctl(held, FS_IOC_GETFLAGS, &flags);
    flags |= FS_NODUMP_FL;
    return ioctl(held, FS_IOC_SETFLAGS, &flags);
}

static int set_acl(const char *path)
{
    struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[3];
    } acl = {{POSIX_ACL_XATTR_VERSION},
             {{ACL_USER_OBJ, 7, 0}, {ACL_GROUP_OBJ, 7, 0}, {ACL_OTHER, 7, 0}}};

    return setxattr(path, "system.posix_acl_access", &acl, sizeof(acl), 0);
}

static int set_capability(const char *path)
{
    struct vfs_cap_data data = {VFS_CAP_REVISION_2, {{.permitted = 1 << CAP_NET_RAW}}};

    return setxattr(path, "security.capability", &data, sizeof(data), 0);
}

static struct sockaddr_un address;

/* A leading '@' makes the address abstract. */
static socklen_t set_address(const char *name)
{
    address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", name);
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    return offsetof(struct sockaddr_un, sun_path) + strlen(name);
}

/* The socket stays open, for later lines to reach. */
static int serve(const char *name, int type)
{
    int fd = socket(AF_UNIX, type, 0);

    if (fd < 0 || bind(fd, (struct sockaddr *)&address, set_address(name)) < 0)
        return -1;
    return type == SOCK_DGRAM ? 0 : listen(fd, 1);
}

static int hold_socket(int type)
{
    return held = socket(AF_UNIX, type, 0);
}

static int hold_half_of_pair(int type)
{
    int pair[2];

    if (socketpair(AF_UNIX, type, 0, pair) < 0)
        return -1;
    close(pair[1]);
    return held = pair[0];
}

static int connect_to(const char *name)
{
    return connect(held, (struct sockaddr *)&address, set_address(name));
}

static long send_to(const char *name)
{
    return sendto(held, "x", 1, 0, (struct sockaddr *)&address, set_address(name));
}

#define OPERATION(word, call)    \
    if (strcmp(name, word) == 0) \
    return (call)
#define AFTER(first, call) ((first) < 0 ? -1 : (call))

static long perform(const char *name, const char *path, const char *other)
{
    mode_t mode = other ? strtoul(other, NULL, 8) : 0700;
    struct dirent64 entries[4];
    char byte;

    OPERATION("enter", chdir(path));
    OPERATION("read", AFTER(hold(path, O_RDONLY, 0), read(held, &byte, 1)));
    OPERATION("list",
              AFTER(hold(path, O_DIRECTORY, 0), getdents64(held, entries, sizeof(entries))));
    OPERATION("execute", execute(path));
    OPERATION("map-code", AFTER(hold(path, O_RDONLY, 0), map_code()));
    OPERATION("reopen-to-read", AFTER(hold(path, O_PATH, 0), reopen(O_RDONLY)));

    OPERATION("write", AFTER(hold(path, O_WRONLY, 0), write(held, "x", 1)));
    OPERATION("append", AFTER(hold(path, O_WRONLY | O_APPEND, 0), write(held, "x", 1)));
    OPERATION("update", AFTER(hold(path, O_RDWR, 0), ftruncate(held, 1)));
    OPERATION("reopen-to-write", AFTER(hold(path, O_PATH, 0), reopen(O_WRONLY)));
    OPERATION("truncate", truncate(path, 0));
    OPERATION("truncate-at-open", hold(path, O_RDONLY | O_TRUNC, 0));

    OPERATION("create", hold(path, O_WRONLY | O_CREAT | O_EXCL, mode));
    OPERATION("create-to-read", hold(path, O_RDONLY | O_CREAT | O_EXCL, mode));
    OPERATION("create-unnamed", hold(path, O_WRONLY | O_TMPFILE, mode));
    OPERATION("mknod", mknod(path, S_IFREG | mode, 0));
    OPERATION("mkfifo", mkfifo(path, mode));
    OPERATION("mksocket", mknod(path, S_IFSOCK | mode, 0));
    OPERATION("mkdir", mkdir(path, mode));
    OPERATION("symlink", symlink(other ?: "target", path));
    OPERATION("unlink", unlink(path));
    OPERATION("rmdir", rmdir(path));

    OPERATION("chmod", chmod(path, mode));
    OPERATION("fchmod", AFTER(hold(path, O_RDONLY, 0), fchmod(held, mode)));
    OPERATION("chmod-by-magic-link", AFTER(hold(path, O_PATH, 0), chmod(magic_link(), mode)));
    OPERATION("chown", chown(path, getuid(), getgid()));
    OPERATION("set-times", utimensat(AT_FDCWD, path, (struct timespec[]){{1, 0}, {1, 0}}, 0));
    OPERATION("touch", utimensat(AT_FDCWD, path, NULL, 0));
    OPERATION("set-xattr", setxattr(path, "user.probe", "x", 1, 0));
    OPERATION("remove-xattr", removexattr(path, "user.probe"));
    OPERATION("set-acl", set_acl(path));
    OPERATION("set-capability", set_capability(path));
    OPERATION("set-flags", AFTER(hold(path, O_RDONLY, 0), set_flags()));

    OPERATION("listen", serve(path, SOCK_STREAM));
    OPERATION("receive", serve(path, SOCK_DGRAM));
    OPERATION("stream-pair", hold_half_of_pair(SOCK_STREAM));
    OPERATION("connect", AFTER(hold_socket(SOCK_STREAM), connect_to(path)));
    OPERATION("connect-datagram", AFTER(hold_socket(SOCK_DGRAM), connect_to(path)));
    OPERATION("send", AFTER(hold_socket(SOCK_DGRAM), send_to(path)));
    OPERATION("send-from-pair", AFTER(hold_half_of_pair(SOCK_DGRAM), send_to(path)));

    if (other) {
        OPERATION("link", link(path, other));
        OPERATION("link-by-magic-link",
                  AFTER(hold(path, O_PATH, 0),
                        linkat(AT_FDCWD, magic_link(), AT_FDCWD, other, AT_SYMLINK_FOLLOW)));
        OPERATION("rename", rename(path, other));
        OPERATION("exchange", renameat2(AT_FDCWD, path, AT_FDCWD, other, RENAME_EXCHANGE));
    }
    fprintf(stderr, "file_probe: cannot do \"%s\"\n", name);
    exit(2);
}

int main(void)
{
    char *line = NULL;
    size_t size = 0;

    setlinebuf(stdout);
    while (getline(&line, &size, stdin) > 0) {
        char *rest = line;
        line[strcspn(line, "\n")] = '\0';
        const char *name = strsep(&rest, "\t");
        const char *path = strsep(&rest, "\t") ?: "";

        puts(perform(name, path, rest) < 0 ? strerrorname_np(errno) : "ok");
        if (held >= 0)
            close(held);
        held = -1;
    }
    free(line);
    return 0;
}
