#include "base/io.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/memory.h"

union fd_control {
    struct cmsghdr header;
    char space[CMSG_SPACE(IO_FDS_MAX * sizeof(int))];
};

void fd_list_close(struct fd_list *list)
{
    while (list->count > 0)
        close_fd(&list->fds[--list->count]);
}

int io_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));
        if (written < 0)
            return -errno;
        done += written;
    }
    return 0;
}

int io_read_all(int fd, size_t limit, char **data, size_t *size)
{
    AUTO_FREE char *buffer = NULL;
    size_t capacity = 0, used = 0;
    ssize_t got;

    do {
        if (used == capacity) {
            capacity = capacity ? capacity * 2 : 8192;
            buffer = must(realloc(buffer, capacity + 1));
        }
        got = TEMP_FAILURE_RETRY(read(fd, buffer + used, capacity - used));
        if (got < 0)
            return -errno;
        used += got;
        if (used > limit)
            return -EFBIG;
    } while (got > 0);
    buffer[used] = '\0';
    *data = TAKE(buffer);
    *size = used;
    return 0;
}

int io_read_file(int directory, const char *path, size_t limit, char **data, size_t *size)
{
    AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -errno : io_read_all(fd, limit, data, size);
}

int io_write_file(int directory, const char *path, mode_t mode, const void *data, size_t size)
{
    AUTO_CLOSE int fd =
        openat(directory, path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);
    return fd < 0 ? -errno : io_write_all(fd, data, size);
}

int io_memory_file(const void *data, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("osh", MFD_CLOEXEC);

    if (fd < 0 || io_write_all(fd, data, size) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return -errno;
    return TAKE_FD(fd);
}

ssize_t io_send(int socket, const void *data, size_t size, const struct fd_list *fds)
{
    union fd_control control = {0};
    struct iovec part = {.iov_base = (void *)data, .iov_len = size};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};

    if (fds && fds->count > 0) {
        size_t length = fds->count * sizeof(int);
        control.header.cmsg_len = CMSG_LEN(length);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), fds->fds, length);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(length);
    }
    ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
    return sent < 0 ? -errno : sent;
}

ssize_t io_receive(int socket, void *data, size_t size, struct fd_list *fds)
{
    union fd_control control;
    struct iovec part = {.iov_base = data, .iov_len = size};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};

    /* The kernel closes whatever descriptors do not fit. */
    if (fds) {
        message.msg_control = &control;
        message.msg_controllen = CMSG_LEN((IO_FDS_MAX - fds->count) * sizeof(int));
    }
    ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    if (got < 0)
        return -errno;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (fds && header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        size_t length = header->cmsg_len - CMSG_LEN(0);
        memcpy(fds->fds + fds->count, CMSG_DATA(header), length);
        fds->count += length / sizeof(int);
    }
    return message.msg_flags & (MSG_TRUNC | MSG_CTRUNC) ? -EMSGSIZE : got;
}
