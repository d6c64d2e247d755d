#include <fcntl.h>
#include <sys/socket.h>

#include "base/io.h"
#include "test.h"

TEST(reading_stops_one_byte_past_the_limit)
{
    AUTO_FREE char *text = repeat("", "x", 20000, "");
    AUTO_CLOSE int fd = io_memory_file(text, 20000);
    char *data = NULL;
    size_t size = 0;

    assert_int_equal(io_read_all(fd, 19999, &data, &size), -EFBIG);
    assert_null(data);
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
    assert_int_equal(io_read_all(fd, 20000, &data, &size), 0);
    assert_int_equal(size, 20000);
    assert_made(data, text);
}

TEST(writing_follows_no_final_symlink)
{
    AUTO_CLOSE int fd = io_memory_file("kept", 4);
    AUTO_FREE char *link = xformat("/proc/self/fd/%d", fd);
    char *data = NULL;
    size_t size;

    assert_int_equal(io_write_file(AT_FDCWD, link, 0600, "lost", 4), -ELOOP);
    assert_int_equal(io_read_file(AT_FDCWD, link, 100, &data, &size), 0);
    assert_made(data, "kept");
}

TEST(descriptors_arrive_close_on_exec_and_a_cut_message_is_an_error)
{
    CLEANUP(fd_list_close) struct fd_list pair = {.count = 2}, received = {0};
    char buffer[4];

    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair.fds), 0);
    assert_int_equal(io_send(pair.fds[0], "ab", 2, &pair), 2);
    assert_int_equal(io_receive(pair.fds[1], buffer, sizeof(buffer), &received), 2);
    assert_int_equal(received.count, 2);
    assert_int_equal(fcntl(received.fds[1], F_GETFD), FD_CLOEXEC);

    assert_int_equal(io_send(pair.fds[0], "too long", 8, NULL), 8);
    assert_int_equal(io_receive(pair.fds[1], buffer, sizeof(buffer), NULL), -EMSGSIZE);
    assert_int_equal(io_send(pair.fds[0], "ab", 2, &pair), 2);
    assert_int_equal(io_receive(pair.fds[1], buffer, sizeof(buffer), NULL), -EMSGSIZE);
}
