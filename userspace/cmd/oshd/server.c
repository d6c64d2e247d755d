#include "cmd/oshd/server.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/text.h"
#include "ipc/instance.h"

#define ACCEPT_PAUSE_MICROSECONDS 10000

static void call_free(struct call *call)
{
    event_free(call->readable);
    event_free(call->writable);
    close_fd(&call->socket);
    fd_list_close(&call->fds);
    varlink_buffer_clear(&call->buffer);
    json_decref(call->message);
    free(call);
}

static void on_writable(evutil_socket_t socket, short what, void *context)
{
    struct call *call = context;
    int r = varlink_write(socket, &call->buffer, NULL);

    (void)what;
    if (r < 0 && r != -EAGAIN)
        call_free(call);
    else
        event_add(r == -EAGAIN ? call->writable : call->readable, NULL);
}

static void answer(struct call *call, json_t *message)
{
    fd_list_close(&call->fds);
    json_decref(TAKE(call->message));
    varlink_encode(&call->buffer, message);
    on_writable(call->socket, EV_WRITE, call);
}

void call_reply(struct call *call, json_t *result)
{
    answer(call, json_pack("{s:o}", "parameters", result));
}

void call_fail(struct call *call, const struct error *error)
{
    answer(call, json_pack("{s:s, s:{s:o}}", "error", VARLINK_INTERFACE "Refused", "parameters",
                           "message", json_printable(error->message)));
}

bool call_is_abandoned(const struct call *call)
{
    return poll(&(struct pollfd){.fd = call->socket, .events = POLLRDHUP}, 1, 0) > 0;
}

static bool shares_namespace(pid_t pid, const char *kind)
{
    AUTO_FREE char *their_path = xformat("/proc/%d/ns/%s", pid, kind);
    AUTO_FREE char *our_path = xformat("/proc/self/ns/%s", kind);
    struct stat theirs, ours;

    return stat(their_path, &theirs) == 0 && stat(our_path, &ours) == 0 &&
           theirs.st_ino == ours.st_ino;
}

/* No sandbox is root, so this also keeps every sandbox out. */
static int check_peer(int socket, struct error *error)
{
    static const char *const kinds[] = {"mnt", "net", "pid", "user"};
    struct ucred peer;
    socklen_t size = sizeof(peer);

    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 || peer.uid != 0)
        return error_set(error, EPERM, "oshd serves only root");
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (!shares_namespace(peer.pid, kinds[i]))
            return error_set(error, EPERM,
                             "oshd runs in another %s namespace, where paths or addresses mean "
                             "other things; set OSH_STATE_DIR for an instance in this one",
                             kinds[i]);
    }
    return 0;
}

static void on_readable(evutil_socket_t socket, short what, void *context)
{
    struct call *call = context;
    struct error error;

    (void)what;
    int r = varlink_read(socket, &call->buffer, &call->fds, &call->message);
    if (r == -EAGAIN) {
        event_add(call->readable, NULL);
        return;
    }
    if (r < 0) {
        call_free(call);
        return;
    }
    const char *method = text_after(json_text(call->message, "method") ?: "", VARLINK_INTERFACE);
    call->parameters = json_object_get(call->message, "parameters");
    if (check_peer(socket, &error) < 0 || method_run(call, method ?: "", &error) < 0)
        call_fail(call, &error);
}

static void on_connection(evutil_socket_t listener, short what, void *context)
{
    struct daemon *daemon = context;
    int socket = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    (void)what;
    if (socket < 0) {
        if (errno == EMFILE || errno == ENFILE)
            usleep(ACCEPT_PAUSE_MICROSECONDS);
        return;
    }
    struct call *call = xcalloc(1, sizeof(*call));
    call->daemon = daemon;
    call->socket = socket;
    call->readable = must(event_new(daemon->loop, socket, EV_READ, on_readable, call));
    call->writable = must(event_new(daemon->loop, socket, EV_WRITE, on_writable, call));
    event_add(call->readable, NULL);
}

int server_start(struct daemon *daemon, int directory, struct error *error)
{
    static struct event *accepting;
    struct sockaddr_un address = instance_address(directory);
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    unlinkat(directory, INSTANCE_SOCKET, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return error_system(error, errno, "cannot listen on %s/" INSTANCE_SOCKET,
                            daemon->directory);
    accepting =
        event_new(daemon->loop, TAKE_FD(listener), EV_READ | EV_PERSIST, on_connection, daemon);
    event_add(must(accepting), NULL);
    return 0;
}
