#include "client/connect.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "ipc/instance.h"

#define START_ATTEMPTS 6000
#define START_PAUSE_MICROSECONDS 10000

static int try_connect(void)
{
    AUTO_CLOSE int directory = open(instance_directory(), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return -errno;

    struct sockaddr_un address = instance_address(directory);
    struct ucred server;
    socklen_t size = sizeof(server);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &server, &size) < 0)
        return -errno;
    return server.uid == 0 ? TAKE_FD(fd) : -EPERM;
}

/* The daemon outlives us, so it gets only the variables that it reads. */
static int start_daemon(struct error *error)
{
    static const char *const passed[] = {"OSH_STATE_DIR", "OSH_BACKEND", "SSL_CERT_FILE"};
    char *environment[ARRAY_SIZE(passed) + 1] = {0};
    AUTO_FREE char *program = instance_program("oshd");
    size_t count = 0;
    int status = 0;
    pid_t pid;

    for (size_t i = 0; i < ARRAY_SIZE(passed); i++) {
        const char *value = getenv(passed[i]);
        if (value)
            environment[count++] = xformat("%s=%s", passed[i], value);
    }
    int r = posix_spawn(&pid, program, NULL, NULL, (char *[]){"oshd", "--background", NULL},
                        environment);
    while (count > 0)
        free(environment[--count]);
    if (r != 0)
        return error_system(error, r, "cannot run %s", program);
    waitpid(pid, &status, 0);
    if (status != 0 && !(WIFEXITED(status) && WEXITSTATUS(status) == INSTANCE_ALREADY_SERVED))
        return error_set(error, EIO, "oshd did not start");
    return 0;
}

/* An oshd holds the lock from before it listens until after it has stopped. */
static bool daemon_is_starting_or_stopping(void)
{
    AUTO_CLOSE int directory = open(instance_directory(), O_DIRECTORY | O_CLOEXEC);
    return flock(directory, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

int daemon_connect(bool start, struct error *error)
{
    if (geteuid() != 0)
        return error_set(error, EPERM, "this command needs root; run it with sudo");

    int fd = try_connect();
    for (int attempt = 0; (fd == -ENOENT || fd == -ECONNREFUSED) && attempt < START_ATTEMPTS;
         attempt++) {
        int r = 0;
        if (daemon_is_starting_or_stopping())
            usleep(START_PAUSE_MICROSECONDS);
        else
            r = start ? start_daemon(error) : error_set(error, ESRCH, "oshd is not running");
        if (r < 0)
            return r;
        fd = try_connect();
    }
    return fd < 0 ? error_system(error, fd, "cannot reach oshd in %s", instance_directory()) : fd;
}

int daemon_call(const char *method, json_t *parameters, int fd, json_t **reply, struct error *error)
{
    AUTO_CLOSE int daemon = daemon_connect(true, error);

    if (daemon >= 0)
        return varlink_call(daemon, method, parameters, fd, reply, error);
    json_decref(parameters);
    return daemon;
}
