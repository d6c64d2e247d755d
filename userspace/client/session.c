#include "client/session.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/fields.h"
#include "base/text.h"
#include "client/connect.h"
#include "client/streams.h"

#define STATUS_SIGNAL_BASE 128

static const char *const passed_prefixes[] = {
    "PATH=", "TERM=", "COLORTERM=", "NO_COLOR=", "LANG=", "LANGUAGE=", "LC_", "TZ=",
};

static const int caught_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};

int command_add_variable(struct command *command, const char *text, struct error *error)
{
    const char *value = strchr(text, '=') ? NULL : getenv(text);

    if (text[0] == '=' || text[0] == '\0')
        return error_set(error, EINVAL, "--env takes NAME or NAME=VALUE");
    if (!value && !strchr(text, '='))
        return error_set(error, EINVAL,
                         "--env %s: that variable is not set (sudo may have cleared it)", text);
    *APPEND(command->variables, command->variable_count) =
        value ? xformat("%s=%s", text, value) : xstrdup(text);
    return 0;
}

void command_clear(struct command *command)
{
    while (command->variable_count > 0)
        free(command->variables[--command->variable_count]);
    free(TAKE(command->variables));
}

static int write_command(const struct command *command)
{
    AUTO_FREE char **variables = NULL;
    struct field_writer fields;
    size_t count = 0;

    for (char **variable = environ; *variable; variable++) {
        for (size_t i = 0; i < ARRAY_SIZE(passed_prefixes); i++) {
            if (text_after(*variable, passed_prefixes[i]))
                *APPEND(variables, count) = *variable;
        }
    }
    for (size_t i = 0; i < command->variable_count; i++)
        *APPEND(variables, count) = command->variables[i];
    (void)APPEND(variables, count);

    fields_begin(&fields);
    fields_put_list(&fields, command->arguments);
    fields_put_list(&fields, variables);
    return fields_end(&fields);
}

static int send_request(int session, const struct command *command, struct streams *streams)
{
    CLEANUP(fd_list_close) struct fd_list fds = {{write_command(command)}, 1};
    struct osh_session_message request = {
        .type = command->detaches ? OSH_SESSION_RUN_DETACHED : OSH_SESSION_RUN, .umask = umask(0)};

    umask(request.umask);
    for (int resource = 0; resource < RLIMIT_NLIMITS; resource++)
        getrlimit(resource, &request.limits[resource]);
    int r = command->detaches ? streams_prepare_detached(&request)
                              : streams_prepare(streams, &request, &fds);
    if (r < 0 || fds.fds[0] < 0)
        return r ?: fds.fds[0];
    ssize_t sent = io_send(session, &request, sizeof(request), &fds);
    return sent < 0 ? (int)sent : 0;
}

static int catch_signals(void)
{
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_SIZE(caught_signals); i++) {
        struct sigaction current;
        /* Under nohup, or in a script's background, the command should not get these either. */
        if (sigaction(caught_signals[i], NULL, &current) == 0 && current.sa_handler != SIG_IGN)
            sigaddset(&set, caught_signals[i]);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTTIN, SIG_IGN);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

struct session {
    int socket;
    const struct command *command; /* NULL when attached */
    const char *sandbox;
    struct streams streams;
    bool is_over;
    int status; /* a wait status, or a negative errno */
};

static void take_signal(struct session *session, int signals)
{
    struct signalfd_siginfo info;

    if (read(signals, &info, sizeof(info)) != sizeof(info))
        return;
    struct osh_session_message message = {.type = OSH_SESSION_SIGNAL, .value = (int)info.ssi_signo};
    if (info.ssi_signo == SIGWINCH)
        streams_resize(&session->streams);
    else if (!session->command)
        session->is_over = true; /* only the viewer goes */
    else
        io_send(session->socket, &message, sizeof(message), NULL);
}

static void take_start(struct session *session, struct fd_list *fds)
{
    AUTO_FREE char *backlog = NULL;
    size_t size;

    if (session->command && session->command->detaches) {
        puts(session->sandbox);
        session->is_over = true;
    }
    if (fds->count > 0)
        streams_attach_terminal(&session->streams, TAKE_FD(fds->fds[0]));
    if (fds->count > 1 && io_read_all(fds->fds[1], SIZE_MAX, &backlog, &size) == 0)
        io_write_all(STDOUT_FILENO, backlog, size);
}

static void take_message(struct session *session, struct error *error)
{
    CLEANUP(fd_list_close) struct fd_list fds = {0};
    struct osh_session_message message = {0};

    if (io_receive(session->socket, &message, sizeof(message), &fds) != sizeof(message))
        message.type = 0;
    switch (message.type) {
    case OSH_SESSION_STARTED:
        take_start(session, &fds);
        return;
    case OSH_SESSION_QUARANTINED:
        if (message.value) {
            session->status = error_set(error, EPERM,
                                        "sandbox %s touched something under quarantine and was "
                                        "killed; see osh logs %s --denied",
                                        session->sandbox, session->sandbox);
            break;
        }
        complain("sandbox %s touched something under quarantine and is frozen; see osh logs, then "
                 "osh thaw or osh rm",
                 session->sandbox);
        return;
    case OSH_SESSION_EXITED:
        session->status = message.value & 0xffff;
        break;
    case OSH_SESSION_REPLACED:
        session->streams.has_left = true;
        break;
    case OSH_SESSION_FAILED:
        session->status = error_system(error, message.value, "cannot start the command");
        break;
    default:
        session->status = error_set(error, ECONNRESET, "the sandbox ended before the command did");
    }
    session->is_over = true;
}

static int follow(struct session *session, struct error *error)
{
    enum {
        SESSION = RELAYS_MAX,
        SIGNALS,
        COUNT
    };
    AUTO_CLOSE int signals = catch_signals();
    struct pollfd watched[COUNT] = {
        [SESSION] = {session->socket, POLLIN, 0}, [SIGNALS] = {signals, POLLIN, 0}};

    while (!session->is_over && !session->streams.has_left) {
        streams_watch(&session->streams, watched);
        if (poll(watched, COUNT, -1) < 0)
            continue;
        streams_pump(&session->streams, watched);
        if (watched[SIGNALS].revents)
            take_signal(session, signals);
        if (watched[SESSION].revents)
            take_message(session, error);
    }
    return session->status;
}

static int run(const char *method, json_t *parameters, const struct command *command,
               struct error *error)
{
    AUTO_JSON json_t *reply = NULL;
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_system(error, errno, "cannot make a socket pair");
    AUTO_CLOSE int ours = pair[0];
    AUTO_CLOSE int far_end = pair[1];
    struct session session = {.socket = ours, .command = command};

    streams_init(&session.streams, !command);
    /* The request waits in the socket, so that oshd never sees the arguments or variables. */
    int r = command ? send_request(ours, command, &session.streams) : 0;
    if (r < 0)
        error_system(error, r, "cannot pass on the command");
    else
        r = daemon_call(method, json_incref(parameters), far_end, &reply, error);
    close_fd(&far_end);
    session.sandbox = json_text(reply, "name");
    if (r == 0)
        r = follow(&session, error);
    int lost = streams_finish(&session.streams);
    return r >= 0 && lost < 0 ? error_system(error, lost, "cannot write the command's output") : r;
}

int session_run(const char *method, json_t *parameters, const struct command *command)
{
    struct error error;
    int status = run(method, parameters, command, &error);

    json_decref(parameters);
    if (status < 0) {
        complain("%s", error.message);
        return OSH_FAILURE_STATUS;
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNAL_BASE + WTERMSIG(status);
}
