/*
 * net_probe                          makes the socket calls that stdin asks for
 * net_probe HOST PORT                connects once, prints the outcome and exits
 * net_probe from-memory HOST PORT    the same, from a copy of itself in a memfd
 *
 * A request is "CALL A B C xDATA xADDRESS" and its answer is "RESULT xDATA xADDRESS", with bytes in
 * hexadecimal and a failure as a negative errno.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ROUNDS_MAX 1000000

struct bytes {
    union {
        struct sockaddr address;
        char data[16384];
    };
    socklen_t size;
};

struct request {
    const char *call;
    int a, b, c;
    struct bytes data, address;
};

struct answer {
    struct bytes data, address;
};

static void take_bytes(char **line, struct bytes *bytes)
{
    const char *hex = strsep(line, " \n") + 1;

    for (; *hex && bytes->size < sizeof(bytes->data) - 1; hex += 2)
        bytes->data[bytes->size++] = (char)strtol((char[]){hex[0], hex[1], '\0'}, NULL, 16);
}

static int take_number(char **line)
{
    return (int)strtol(strsep(line, " "), NULL, 10);
}

static void print_bytes(const struct bytes *bytes)
{
    printf(" x");
    for (size_t i = 0; i < bytes->size; i++)
        printf("%02hhx", bytes->data[i]);
}

static socklen_t *room_in(struct bytes *bytes)
{
    bytes->size = sizeof(struct sockaddr_storage);
    return &bytes->size;
}

static int resolve(const char *host, const char *port, int family, struct bytes *address)
{
    struct addrinfo hints = {.ai_family = family, .ai_socktype = SOCK_STREAM}, *found;

    if (getaddrinfo(host, port, &hints, &found) != 0) {
        errno = ENOENT;
        return -1;
    }
    address->size = found->ai_addrlen;
    memcpy(address->data, found->ai_addr, address->size);
    freeaddrinfo(found);
    return 0;
}

/* Returns 0 or an errno. The reset leaves nothing behind to use up ports. */
static int connect_once(const struct bytes *to)
{
    int fd = socket(to->address.sa_family, SOCK_STREAM, 0);
    if (fd < 0)
        return errno;

    int error = connect(fd, &to->address, to->size) < 0 ? errno : 0;
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    close(fd);
    return error;
}

/* Goes on until the next request arrives. Returns its rounds, or fails at a wrong verdict. */
static long alternate(const struct bytes *allowed, const struct bytes *denied)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    long rounds = 0;

    for (; rounds < ROUNDS_MAX && poll(&input, 1, rounds % 2) == 0; rounds++) {
        if ((errno = connect_once(allowed)))
            return -1;
        for (int i = 0; i < 4; i++) {
            if (connect_once(denied) != EACCES) {
                errno = EISCONN;
                return -1;
            }
        }
    }
    return rounds;
}

/* Returns how many bytes the socket took before it was full. */
static long fill(int fd)
{
    static const char zeros[4096];
    long total = 0;

    for (long sent; (sent = send(fd, zeros, sizeof(zeros), MSG_DONTWAIT)) > 0;)
        total += sent;
    return errno == EAGAIN ? total : -1;
}

static long perform(const struct request *r, struct answer *out)
{
#define IS(name) (strcmp(r->call, name) == 0)
    if (IS("socket"))
        return socket(r->a, r->b, r->c);
    if (IS("bind"))
        return bind(r->a, &r->address.address, r->address.size);
    if (IS("connect"))
        return connect(r->a, &r->address.address, r->address.size);
    if (IS("listen"))
        return listen(r->a, SOMAXCONN);
    if (IS("accept"))
        return accept(r->a, &out->address.address, room_in(&out->address));
    if (IS("close"))
        return close(r->a);
    if (IS("getsockname"))
        return getsockname(r->a, &out->address.address, room_in(&out->address));
    if (IS("getpeername"))
        return getpeername(r->a, &out->address.address, room_in(&out->address));
    if (IS("setsockopt"))
        return setsockopt(r->a, r->b, r->c, r->data.data, r->data.size);
    if (IS("poll"))
        return poll(&(struct pollfd){.fd = r->a, .events = POLLIN}, 1, 0);
    if (IS("send"))
        return sendto(r->a, r->data.data, r->data.size, r->b,
                      r->address.size ? &r->address.address : NULL, r->address.size);
    if (IS("receive")) {
        long size = recvfrom(r->a, out->data.data, r->b, r->c, &out->address.address,
                             room_in(&out->address));
        out->data.size = size < 0 ? 0 : size;
        return size;
    }
    if (IS("io_uring"))
        return syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    if (IS("resolve"))
        return resolve(r->data.data, NULL, r->a, &out->address);
    if (IS("alternate"))
        return alternate(&r->address, &r->data);
    if (IS("fill"))
        return fill(r->a);
    if (IS("nothing"))
        return 0;
    errx(EXIT_FAILURE, "no call %s", r->call);
}

static void serve(void)
{
    char *line = NULL;

    signal(SIGPIPE, SIG_IGN);
    for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
        char *rest = line;
        struct request request = {.call = strsep(&rest, " ")};
        struct answer answer = {0};

        request.a = take_number(&rest);
        request.b = take_number(&rest);
        request.c = take_number(&rest);
        take_bytes(&rest, &request.data);
        take_bytes(&rest, &request.address);
        long result = perform(&request, &answer);
        printf("%ld", result < 0 ? -errno : result);
        print_bytes(&answer.data);
        print_bytes(&answer.address);
        printf("\n");
        fflush(stdout);
    }
    free(line);
}

static _Noreturn void run_from_memory(char **argv)
{
    int copy = memfd_create(argv[0], 0), self = open("/proc/self/exe", O_RDONLY);

    while (sendfile(copy, self, NULL, 1 << 20) > 0)
        continue;
    fexecve(copy, (char *[]){argv[0], argv[2], argv[3], NULL}, environ);
    err(EXIT_FAILURE, "cannot run the copy");
}

int main(int argc, char **argv)
{
    struct bytes address;

    if (argc == 4)
        run_from_memory(argv);
    if (argc == 3) {
        int error = resolve(argv[1], argv[2], AF_INET, &address) ? errno : connect_once(&address);
        puts(error ? strerrorname_np(error) : "connected");
    } else {
        serve();
    }
    return 0;
}
