#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "cmd/osh-init/init.h"

struct session {
    int fd; /* -1 once the client has gone */
    pid_t pid;
    bool is_main;
};

struct supervisor {
    struct init *init;
    int children;
    struct session *sessions;
    size_t count;
};

static void tell(const struct session *session, enum osh_session_type type, int value, int fd)
{
    struct osh_session_message message = {.type = type, .value = value};

    io_send(session->fd, &message, sizeof(message), &(struct fd_list){{fd}, fd >= 0});
}

/* Leftovers are dead, and oshd has heard of it, before the client returns to its caller. */
static _Noreturn void end_sandbox(const struct supervisor *supervisor,
                                  const struct session *session, enum osh_session_type type,
                                  int value)
{
    struct osh_init_message ended = {.type = OSH_INIT_ENDED};

    kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0)
        continue;
    io_send(supervisor->init->control, &ended, sizeof(ended), NULL);
    tell(session, type, value, -1);
    _exit(0);
}

static void end_session(struct supervisor *supervisor, struct session *session,
                        enum osh_session_type type, int value)
{
    if (session->is_main)
        end_sandbox(supervisor, session, type, value);
    tell(session, type, value, -1);
    close_fd(&session->fd);
    *session = supervisor->sessions[--supervisor->count];
}

static void reap(struct supervisor *supervisor)
{
    struct signalfd_siginfo info;
    int status;

    while (read(supervisor->children, &info, sizeof(info)) > 0)
        continue;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
        /* A child can ask us to trace it, and would then wait for us for ever. */
        if (WIFSTOPPED(status))
            kill(pid, SIGKILL);
        for (size_t i = 0; !WIFSTOPPED(status) && i < supervisor->count; i++) {
            if (supervisor->sessions[i].pid == pid)
                end_session(supervisor, &supervisor->sessions[i], OSH_SESSION_EXITED, status);
        }
    }
}

static void signal_command(const struct session *session, int number)
{
    /* Until it has made its own process group, only its pid reaches it. */
    if (session->pid > 0 && kill(-session->pid, number) < 0)
        kill(session->pid, number);
}

static void serve_session(struct supervisor *supervisor, struct session *session)
{
    CLEANUP(fd_list_close) struct fd_list fds = {0};
    struct osh_session_message message;

    if (io_receive(session->fd, &message, sizeof(message), &fds) != sizeof(message)) {
        signal_command(session, SIGHUP);
        end_session(supervisor, session, OSH_SESSION_FAILED, EPIPE);
    } else if (message.type == OSH_SESSION_SIGNAL) {
        signal_command(session, message.value);
    } else if (message.type == OSH_SESSION_RUN && !session->pid) {
        AUTO_CLOSE int terminal = -1;
        session->pid = command_start(&message, &fds, &terminal);
        if (session->pid < 0)
            end_session(supervisor, session, OSH_SESSION_FAILED, -session->pid);
        else
            tell(session, OSH_SESSION_STARTED, 0, terminal);
    }
}

static void serve_daemon(struct supervisor *supervisor)
{
    CLEANUP(fd_list_close) struct fd_list fds = {0};
    struct osh_init_message message;

    if (io_receive(supervisor->init->control, &message, sizeof(message), &fds) != sizeof(message))
        close_fd(&supervisor->init->control);
    else if (fds.count == 1)
        *APPEND(supervisor->sessions, supervisor->count) = (struct session){
            .fd = TAKE_FD(fds.fds[0]), .is_main = message.type == OSH_INIT_MAIN_SESSION};
}

static void answer_doorbell(struct init *init)
{
    AUTO_CLOSE int caller = accept4(init->doorbell, NULL, NULL, SOCK_CLOEXEC);
    struct ucred peer;
    socklen_t size = sizeof(peer);

    if (getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 || peer.uid != 0 ||
        io_send(caller, &init->built, sizeof(init->built), &init->built_fds) < 0)
        return;
    close_fd(&init->control);
    init->control = TAKE_FD(caller);
}

/* With no oshd there is no proxy, and a client should fail rather than wait for one. */
static void turn_away(int service)
{
    char query;
    AUTO_CLOSE int connection = accept4(service, NULL, NULL, SOCK_CLOEXEC);

    if (connection < 0)
        recv(service, &query, sizeof(query), 0);
}

static void serve_once(struct supervisor *supervisor)
{
    enum {
        CHILDREN,
        CONTROL,
        DOORBELL,
        SERVICES,
        SESSIONS = SERVICES + IO_FDS_MAX
    };
    struct init *init = supervisor->init;
    size_t count = SESSIONS + supervisor->count;
    AUTO_FREE struct pollfd *watched = xcalloc(count, sizeof(*watched));

    for (size_t i = 0; i < count; i++)
        watched[i] =
            (struct pollfd){i < SESSIONS ? -1 : supervisor->sessions[i - SESSIONS].fd, POLLIN, 0};
    watched[CHILDREN].fd = supervisor->children;
    watched[CONTROL].fd = init->control;
    watched[DOORBELL].fd = init->doorbell;
    for (size_t i = 1; init->control < 0 && i < init->built_fds.count; i++)
        watched[SERVICES + i].fd = init->built_fds.fds[i];
    if (poll(watched, count, -1) <= 0)
        return;

    /* Backwards, since ending a session moves the last one into its place. */
    for (size_t i = count; i-- > SERVICES;) {
        if (watched[i].revents && i >= SESSIONS)
            serve_session(supervisor, &supervisor->sessions[i - SESSIONS]);
        else if (watched[i].revents)
            turn_away(watched[i].fd);
    }
    if (watched[CHILDREN].revents)
        reap(supervisor);
    if (watched[CONTROL].revents)
        serve_daemon(supervisor);
    if (watched[DOORBELL].revents)
        answer_doorbell(init);
}

int supervise(struct init *init)
{
    static struct supervisor supervisor;
    sigset_t children;

    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    supervisor.init = init;
    supervisor.children = signalfd(-1, &children, SFD_NONBLOCK | SFD_CLOEXEC);
    if (supervisor.children < 0)
        return OSH_FAILURE_STATUS;
    for (;;)
        serve_once(&supervisor);
}
