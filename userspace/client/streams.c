#include "client/streams.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "base/memory.h"

/* A process left in the background could keep writing for ever. Pipes hold far less than this. */
#define FINAL_BYTES_MAX (4 << 20)

#define DETACH_KEY 0x1d /* Ctrl-] */

static bool is_anonymous_pipe(int fd)
{
    struct statfs filesystem;
    return fstatfs(fd, &filesystem) == 0 && filesystem.f_type == PIPEFS_MAGIC;
}

static bool is_same_file(int a, int b)
{
    struct stat first, second;

    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool is_null(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3);
}

static void relay_start(struct relay *relay, int from, int to)
{
    *relay = (struct relay){from, to, .buffer = must(malloc(RELAY_BUFFER_BYTES))};
}

static struct relay *free_output(struct streams *streams)
{
    return &streams->outputs[streams->outputs[0].buffer != NULL];
}

/* Returns the command's end. */
static int relay_through_pipe(struct streams *streams, int stream)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    if (stream == STDIN_FILENO) {
        relay_start(&streams->input, stream, ends[1]);
        streams->input_reader = fcntl(ends[0], F_DUPFD_CLOEXEC, 0);
    } else {
        relay_start(free_output(streams), ends[0], stream);
    }
    fcntl(ends[stream == STDIN_FILENO], F_SETFL, O_NONBLOCK);
    return ends[stream != STDIN_FILENO];
}

static int add_pipe(struct streams *streams, int stream, struct fd_list *fds)
{
    struct stat status;
    int fd;

    if (is_anonymous_pipe(stream))
        fd = fcntl(stream, F_DUPFD_CLOEXEC, 0);
    else if (stream == STDERR_FILENO && is_same_file(STDOUT_FILENO, stream))
        fd = fcntl(fds->fds[fds->count - 1], F_DUPFD_CLOEXEC, 0); /* one pipe keeps their order */
    else
        fd = relay_through_pipe(streams, stream);
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    fds->fds[fds->count++] = fd;
    /* Lets the sandbox's user open /dev/stdout. A pipe has no name that anyone else could use. */
    fchmod(fd, status.st_mode | (stream == STDIN_FILENO ? S_IROTH : S_IWOTH));
    return 0;
}

void streams_init(struct streams *streams, bool is_viewer)
{
    const struct relay ended = {.from = -1, .to = -1};

    *streams = (struct streams){
        .input = ended,
        .outputs = {ended, ended},
        .input_reader = -1,
        .outer_terminal = is_viewer ? STDOUT_FILENO : -1,
        .master = -1,
        .is_interactive = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO),
        .is_viewer = is_viewer,
    };
    if (streams->is_interactive)
        tcgetattr(STDIN_FILENO, &streams->saved);
}

int streams_prepare_detached(struct osh_session_message *request)
{
    for (int stream = 0; stream < 3; stream++)
        request->streams[stream] = OSH_STREAM_TERMINAL;
    request->window = (struct winsize){.ws_row = 24, .ws_col = 80};
    return 0;
}

int streams_prepare(struct streams *streams, struct osh_session_message *request,
                    struct fd_list *fds)
{
    for (int stream = 0; stream < 3; stream++) {
        if (stream == STDIN_FILENO ? streams->is_interactive : isatty(stream)) {
            request->streams[stream] = OSH_STREAM_TERMINAL;
            if (streams->outer_terminal <= STDIN_FILENO)
                streams->outer_terminal = stream;
        } else if (!is_null(stream)) {
            request->streams[stream] = OSH_STREAM_PIPE;
            int r = add_pipe(streams, stream, fds);
            if (r < 0)
                return r;
        }
    }
    if (streams->outer_terminal >= 0) {
        tcgetattr(streams->outer_terminal, &streams->saved);
        ioctl(streams->outer_terminal, TIOCGWINSZ, &request->window);
        request->terminal = streams->saved;
        if (!streams->is_interactive)
            request->terminal.c_oflag &= ~OPOST; /* the caller's terminal still does that */
    }
    return 0;
}

void streams_attach_terminal(struct streams *streams, int master)
{
    streams->master = master;
    fcntl(master, F_SETFL, O_NONBLOCK);
    relay_start(free_output(streams), master, streams->outer_terminal);
    if (streams->is_interactive) {
        struct termios raw = streams->saved;
        cfmakeraw(&raw);
        tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
    }
    if (streams->is_interactive || streams->is_viewer)
        relay_start(&streams->input, STDIN_FILENO, master);
    streams_resize(streams);
}

void streams_resize(const struct streams *streams)
{
    struct winsize window;

    if (streams->master >= 0 && ioctl(streams->outer_terminal, TIOCGWINSZ, &window) == 0)
        ioctl(streams->master, TIOCSWINSZ, &window);
}

/* Closing our end of a pipe passes on the end of input, or a reader's departure. */
static void relay_end(const struct streams *streams, struct relay *relay)
{
    int ours = relay == &streams->input ? relay->to : relay->from;

    if (ours != streams->master)
        close(ours);
    relay->from = relay->to = -1;
}

/* Returns false if it moved nothing. */
static bool relay_step(const struct streams *streams, struct relay *relay)
{
    bool is_empty = relay->start == relay->end;
    ssize_t moved = is_empty
                        ? read(relay->from, relay->buffer, RELAY_BUFFER_BYTES)
                        : write(relay->to, relay->buffer + relay->start, relay->end - relay->start);

    if (moved > 0 && is_empty) {
        relay->start = 0;
        relay->end = moved;
    } else if (moved > 0) {
        relay->start += moved;
    } else if (moved == 0 || (errno != EAGAIN && errno != EINTR)) {
        if (!is_empty && relay != &streams->input && errno != EPIPE && errno != EIO)
            relay->failure = errno;
        relay_end(streams, relay);
    }
    return moved > 0;
}

static struct pollfd relay_watch(const struct relay *relay)
{
    return relay->start == relay->end ? (struct pollfd){relay->from, POLLIN, 0}
                                      : (struct pollfd){relay->to, POLLOUT, 0};
}

void streams_watch(const struct streams *streams, struct pollfd *watched)
{
    watched[0] = relay_watch(&streams->input);
    watched[1] = relay_watch(&streams->outputs[0]);
    watched[2] = relay_watch(&streams->outputs[1]);
}

void streams_pump(struct streams *streams, const struct pollfd *watched)
{
    for (int i = 0; i < RELAYS_MAX; i++) {
        if (watched[i].revents)
            relay_step(streams, i == 0 ? &streams->input : &streams->outputs[i - 1]);
    }

    struct relay *typed = &streams->input;
    const char *key =
        streams->is_viewer && typed->start < typed->end
            ? memchr(typed->buffer + typed->start, DETACH_KEY, typed->end - typed->start)
            : NULL;
    if (key) {
        io_write_all(streams->master, typed->buffer + typed->start,
                     key - typed->buffer - typed->start);
        streams->has_left = true;
    }
}

static void relay_flush(const struct streams *streams, struct relay *relay)
{
    for (size_t taken = 0; relay->from >= 0;) {
        struct pollfd next = relay_watch(relay);
        if (next.events == POLLOUT) {
            poll(&next, 1, -1);
            relay_step(streams, relay);
        } else if (taken < FINAL_BYTES_MAX && relay_step(streams, relay)) {
            taken += relay->end;
        } else {
            break;
        }
    }
}

int streams_finish(struct streams *streams)
{
    int unread = 0;

    for (size_t i = 0; i < ARRAY_SIZE(streams->outputs); i++) {
        if (!streams->has_left)
            relay_flush(streams, &streams->outputs[i]);
        free(streams->outputs[i].buffer);
    }
    /* A file that we read ahead in is left where the command stopped, as in a `while read` loop. */
    if (streams->input_reader >= 0 && ioctl(streams->input_reader, FIONREAD, &unread) == 0)
        lseek(STDIN_FILENO, -(off_t)(unread + streams->input.end - streams->input.start), SEEK_CUR);
    free(streams->input.buffer);
    if (streams->is_interactive && streams->master >= 0)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &streams->saved);
    return -(streams->outputs[0].failure ?: streams->outputs[1].failure);
}
