/*
 * bench-stream serve|download|upload|connect HOST PORT
 *
 * download and upload print bytes a second; connect prints the median nanoseconds of socket and
 * connect. The server takes one client at a time, whose first byte says what it wants.
 */
#include <err.h>
#include <netdb.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "measure.h"

enum {
    CONNECTIONS = 1000,
    BUFFERS = 8192,
    BUFFER_SIZE = 128 * 1024
};
static const size_t transfer_size = (size_t)BUFFERS * BUFFER_SIZE;
static char buffer[BUFFER_SIZE];

/* Whether the two ends share a processor moves the figures more than anything being measured. */
static void pin_to_processor(bool last)
{
    cpu_set_t set;
    int chosen = -1;
    require(sched_getaffinity(0, sizeof(set), &set), "sched_getaffinity");
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &set) && (last || chosen < 0))
            chosen = cpu;
    CPU_ZERO(&set);
    CPU_SET(chosen, &set);
    require(sched_setaffinity(0, sizeof(set), &set), "sched_setaffinity");
}

static void send_bulk(int fd)
{
    for (size_t left = transfer_size; left > 0;)
        left -= require(write(fd, buffer, left < BUFFER_SIZE ? left : BUFFER_SIZE), "write");
}

static void receive_exactly(int fd, size_t size)
{
    while (size > 0) {
        long received = require(read(fd, buffer, size < BUFFER_SIZE ? size : BUFFER_SIZE), "read");
        if (received == 0)
            errx(EXIT_FAILURE, "the connection ended early");
        size -= received;
    }
}

static int stream_socket(void)
{
    return (int)require(socket(AF_INET, SOCK_STREAM, 0), "socket");
}

static _Noreturn void serve(const struct addrinfo *address)
{
    int listener = stream_socket();
    require(bind(listener, address->ai_addr, address->ai_addrlen), "bind");
    require(listen(listener, 16), "listen");
    puts("listening");
    fflush(stdout);
    for (;;) {
        int fd = (int)require(accept(listener, NULL, NULL), "accept");
        receive_exactly(fd, 1);
        if (buffer[0] == 'd')
            send_bulk(fd);
        else if (buffer[0] == 'u')
            receive_exactly(fd, transfer_size);
        require(write(fd, ".", 1), "write");
        /* Returns at the client's reset. */
        recv(fd, buffer, 1, 0);
        close(fd);
    }
}

/* Returns the nanoseconds of the part that REQUEST names. */
static double exchange(const struct addrinfo *address, char request)
{
    double start = nanoseconds();
    int fd = stream_socket();
    require(connect(fd, address->ai_addr, address->ai_addrlen), "connect");
    double connected = nanoseconds();

    require(write(fd, &request, 1), "write");
    if (request == 'd')
        receive_exactly(fd, transfer_size);
    else if (request == 'u')
        send_bulk(fd);
    receive_exactly(fd, 1);
    double done = nanoseconds();

    /* A reset leaves no TIME_WAIT entry to slow down whoever is measured next. */
    const struct linger reset = {.l_onoff = 1};
    require(setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset)), "SO_LINGER");
    close(fd);
    return request == 'c' ? connected - start : done - connected;
}

static double connect_time(const struct addrinfo *address)
{
    double samples[CONNECTIONS];
    for (size_t i = 0; i < CONNECTIONS; i++)
        samples[i] = exchange(address, 'c');
    return median(samples, CONNECTIONS);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(EXIT_FAILURE, "usage: bench-stream serve|download|upload|connect HOST PORT");
    const char *mode = argv[1];
    const struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    struct addrinfo *address;
    int status = getaddrinfo(argv[2], argv[3], &hints, &address);
    if (status != 0)
        errx(EXIT_FAILURE, "%s: %s", argv[2], gai_strerror(status));

    bool serving = strcmp(mode, "serve") == 0;
    pin_to_processor(serving);
    if (serving)
        serve(address);
    else if (strcmp(mode, "connect") == 0)
        printf("%f\n", connect_time(address));
    else
        printf("%f\n", (double)transfer_size * 1e9 / exchange(address, mode[0]));
    freeaddrinfo(address);
    return 0;
}
