#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "cmd/osh-init/init.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

static int open_terminal(const struct osh_session_message *request, int *master)
{
    *master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (*master < 0 || unlockpt(*master) < 0)
        return -errno;
    if (request->type != OSH_SESSION_RUN_DETACHED)
        tcsetattr(*master, TCSANOW, &request->terminal);
    ioctl(*master, TIOCSWINSZ, &request->window);

    int slave = ioctl(*master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    return slave < 0 ? -errno : slave;
}

static int connect_streams(const struct osh_session_message *request, const struct fd_list *fds,
                           int terminal)
{
    size_t next_pipe = 1;

    /* Where nobody types into it, opening /dev/tty should fail rather than wait for ever. */
    if (setsid() < 0 || (request->streams[STDIN_FILENO] == OSH_STREAM_TERMINAL &&
                         ioctl(terminal, TIOCSCTTY, 0) < 0))
        return -errno;
    for (int stream = 0; stream < 3; stream++) {
        int fd = terminal;
        if (request->streams[stream] == OSH_STREAM_PIPE)
            fd = next_pipe < fds->count ? fds->fds[next_pipe++] : -1;
        else if (request->streams[stream] == OSH_STREAM_NULL)
            fd = open("/dev/null", (stream ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
        if (dup2(fd, stream) < 0)
            return -errno;
    }
    return close_range(3, ~0U, CLOSE_RANGE_CLOEXEC) < 0 ? -errno : 0;
}

static void take_limits(const struct osh_session_message *request)
{
    for (int resource = 0; resource < RLIMIT_NLIMITS; resource++) {
        struct rlimit limit, wanted = request->limits[resource];
        if (getrlimit(resource, &limit) < 0)
            continue;
        if (wanted.rlim_max < limit.rlim_max)
            limit.rlim_max = wanted.rlim_max;
        limit.rlim_cur = wanted.rlim_cur < limit.rlim_max ? wanted.rlim_cur : limit.rlim_max;
        setrlimit(resource, &limit);
    }
}

static int become_command(const struct osh_session_message *request, const struct fd_list *fds,
                          int terminal)
{
    struct field_reader fields;
    sigset_t none;

    program_invocation_short_name = "osh";
    if (fields_open(&fields, fds->fds[0]) < 0 || connect_streams(request, fds, terminal) < 0)
        return OSH_FAILURE_STATUS;
    AUTO_FREE char **arguments = fields_get_list(&fields);
    AUTO_FREE char **variables = fields_get_list(&fields);
    if (fields.failed || !arguments[0])
        return OSH_FAILURE_STATUS;

    /* By name, as the directory that we stand in may have been covered or replaced. */
    if (chdir(getenv("PWD") ?: ".") < 0)
        complain("cannot enter the work directory anew: %s", strerror(errno));
    for (char **variable = variables; *variable; variable++)
        putenv(*variable);
    umask(request->umask);
    take_limits(request);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(arguments[0], arguments);

    int cause = errno;
    complain("cannot run %s: %s", arguments[0], strerror(cause));
    return cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

pid_t command_start(const struct osh_session_message *request, const struct fd_list *fds,
                    int *terminal)
{
    AUTO_CLOSE int master = -1;
    AUTO_CLOSE int slave = -1;

    if (fds->count == 0)
        return -EPROTO;
    for (int stream = 0; stream < 3 && slave < 0; stream++) {
        if (request->streams[stream] == OSH_STREAM_TERMINAL &&
            (slave = open_terminal(request, &master)) < 0)
            return slave;
    }
    pid_t pid = fork();
    if (pid == 0)
        _exit(become_command(request, fds, slave));
    if (pid < 0)
        return -errno;
    *terminal = TAKE_FD(master);
    return pid;
}
