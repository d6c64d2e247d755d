#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "cmd/osh-init/init.h"

#define BACKLOG_BYTES 65536

struct session {
    int fd; /* -1 while it is detached */
    pid_t pid;
    bool is_main;
    bool is_silent; /* the command has closed its terminal */
    int terminal;   /* held here only for a session that can detach */
};

struct supervisor {
    struct init *init;
    int children;
    struct session *sessions;
    size_t count;
    char backlog[2 * BACKLOG_BYTES]; /* the latest output of the detached session */
    size_t backlog_size;
};

static void tell(int client, enum osh_session_type type, int value, const struct fd_list *fds)
{
    struct osh_session_message message = {.type = type, .value = value};

    io_send(client, &message, sizeof(message), fds);
}

static void tell_daemon(const struct init *init, enum osh_init_type type)
{
    struct osh_init_message message = {.type = type};

    io_send(init->control, &message, sizeof(message), NULL);
}

/* Leftovers are dead, and oshd has heard of it, before the client returns to its caller. */
static _Noreturn void end_sandbox(const struct supervisor *supervisor,
                                  const struct session *session, enum osh_session_type type,
                                  int value)
{
    kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0)
        continue;
    git_watch_check(&supervisor->init->git);
    tell_daemon(supervisor->init, OSH_INIT_ENDED);
    tell(session->fd, type, value, NULL);
    _exit(0);
}

static void end_session(struct supervisor *supervisor, struct session *session,
                        enum osh_session_type type, int value)
{
    if (session->is_main)
        end_sandbox(supervisor, session, type, value);
    git_watch_check(&supervisor->init->git);
    tell(session->fd, type, value, NULL);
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
            ptrace(PTRACE_DETACH, pid, 0, WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status));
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

static void start_session(struct supervisor *supervisor, struct session *session,
                          const struct osh_session_message *request, const struct fd_list *fds)
{
    AUTO_CLOSE int terminal = -1;

    session->pid = command_start(request, fds, &terminal);
    if (session->pid < 0) {
        end_session(supervisor, session, OSH_SESSION_FAILED, -session->pid);
    } else if (request->type == OSH_SESSION_RUN_DETACHED && session->is_main) {
        fcntl(terminal, F_SETFL, O_NONBLOCK);
        session->terminal = TAKE_FD(terminal);
        tell(session->fd, OSH_SESSION_STARTED, 0, NULL);
    } else {
        tell(session->fd, OSH_SESSION_STARTED, 0, &(struct fd_list){{terminal}, terminal >= 0});
    }
}

/* Somebody has to read the terminal, or the command would stop at its next line of output. */
static void keep_output(struct supervisor *supervisor, struct session *session)
{
    if (supervisor->backlog_size > BACKLOG_BYTES) {
        memmove(supervisor->backlog, supervisor->backlog + supervisor->backlog_size - BACKLOG_BYTES,
                BACKLOG_BYTES);
        supervisor->backlog_size = BACKLOG_BYTES;
    }
    ssize_t size =
        read(session->terminal, supervisor->backlog + supervisor->backlog_size, BACKLOG_BYTES);
    if (size > 0)
        supervisor->backlog_size += size;
    else if (errno != EAGAIN)
        session->is_silent = true;
}

static void serve_session(struct supervisor *supervisor, struct session *session)
{
    CLEANUP(fd_list_close) struct fd_list fds = {0};
    struct osh_session_message message;

    if (session->fd < 0) {
        keep_output(supervisor, session);
    } else if (io_receive(session->fd, &message, sizeof(message), &fds) == sizeof(message)) {
        if (message.type == OSH_SESSION_SIGNAL)
            signal_command(session, message.value);
        else if (!session->pid)
            start_session(supervisor, session, &message, &fds);
    } else if (session->terminal >= 0) {
        close_fd(&session->fd);
    } else {
        signal_command(session, SIGHUP);
        end_session(supervisor, session, OSH_SESSION_FAILED, EPIPE);
    }
}

static void attach(struct supervisor *supervisor, int *client)
{
    for (struct session *it = supervisor->sessions; it < supervisor->sessions + supervisor->count;
         it++) {
        if (it->terminal < 0)
            continue;
        AUTO_CLOSE int backlog = io_memory_file(supervisor->backlog, supervisor->backlog_size);
        tell(it->fd, OSH_SESSION_REPLACED, 0, NULL);
        close_fd(&it->fd);
        it->fd = TAKE_FD(*client);
        tell(it->fd, OSH_SESSION_STARTED, 0,
             &(struct fd_list){{it->terminal, backlog}, 1 + (backlog >= 0)});
        supervisor->backlog_size = 0;
        return;
    }
    tell(*client, OSH_SESSION_FAILED, ENOTTY, NULL);
}

/* Only we know of a command that oshd has passed on, but that has no process yet. */
static void retire(struct supervisor *supervisor)
{
    siginfo_t any;

    reap(supervisor);
    bool is_busy =
        supervisor->count > 0 || waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
    tell_daemon(supervisor->init, is_busy ? OSH_INIT_BUSY : OSH_INIT_ENDED);
    if (!is_busy)
        _exit(0);
}

static void serve_daemon(struct supervisor *supervisor)
{
    CLEANUP(fd_list_close) struct fd_list fds = {0};
    struct osh_init_message message;

    if (io_receive(supervisor->init->control, &message, sizeof(message), &fds) != sizeof(message))
        close_fd(&supervisor->init->control);
    else if (message.type == OSH_INIT_RETIRE)
        retire(supervisor);
    else if (fds.count == 1 && message.type == OSH_INIT_ATTACH)
        attach(supervisor, &fds.fds[0]);
    else if (fds.count == 1)
        *APPEND(supervisor->sessions, supervisor->count) =
            (struct session){.fd = TAKE_FD(fds.fds[0]),
                             .is_main = message.type == OSH_INIT_MAIN_SESSION,
                             .terminal = -1};
}

static int session_watched(const struct session *session)
{
    return session->fd >= 0 || session->is_silent ? session->fd : session->terminal;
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
        MOUNTS,
        GIT,
        SERVICES,
        SESSIONS = SERVICES + IO_FDS_MAX
    };
    struct init *init = supervisor->init;
    size_t count = SESSIONS + supervisor->count;
    AUTO_FREE struct pollfd *watched = xcalloc(count, sizeof(*watched));

    for (size_t i = 0; i < count; i++)
        watched[i] = (struct pollfd){
            i < SESSIONS ? -1 : session_watched(&supervisor->sessions[i - SESSIONS]), POLLIN, 0};
    watched[CHILDREN].fd = supervisor->children;
    watched[CONTROL].fd = init->control;
    watched[DOORBELL].fd = init->doorbell;
    watched[GIT].fd = init->git.changes;
    watched[MOUNTS] = (struct pollfd){init->mounts, POLLPRI, 0};
    for (size_t i = 1; init->control < 0 && i < init->built_fds.count; i++)
        watched[SERVICES + i].fd = init->built_fds.fds[i];
    if (poll(watched, count, -1) <= 0)
        return;

    if (watched[GIT].revents)
        git_watch_check(&init->git);
    if (watched[MOUNTS].revents)
        tell_daemon(init, OSH_INIT_MOUNTS_CHANGED);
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
