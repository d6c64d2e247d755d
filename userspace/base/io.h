/* Whole reads and writes, and descriptors over Unix sockets. All return a negative errno. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#define IO_FDS_MAX 8

struct fd_list {
    int fds[IO_FDS_MAX];
    size_t count;
};

void fd_list_close(struct fd_list *list);

int io_write_all(int fd, const void *data, size_t size);

/* Reads to the end, and adds a NUL that SIZE does not count. -EFBIG past LIMIT bytes. */
int io_read_all(int fd, size_t limit, char **data, size_t *size);
int io_read_file(int directory, const char *path, size_t limit, char **data, size_t *size);

/* Creates or replaces the file's content, and follows no final symlink. */
int io_write_file(int directory, const char *path, mode_t mode, const void *data, size_t size);

/* A memfd that holds DATA, positioned at its start. */
int io_memory_file(const void *data, size_t size);

/* One sendmsg or recvmsg; FDS may be NULL. Descriptors arrive close-on-exec, appended to FDS. */
ssize_t io_send(int socket, const void *data, size_t size, const struct fd_list *fds);
ssize_t io_receive(int socket, void *data, size_t size, struct fd_list *fds);
