#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/text.h"
#include "cmd/oshd/sandbox.h"
#include "kernel/cgroup.h"
#include "sandbox/spec.h"

#define PROCESS_LIMIT 2048

_Noreturn void launch_exec(const char *program, const char *argument, int channel)
{
    signal(SIGPIPE, SIG_DFL);
    if (dup2(channel, OSH_INIT_CONTROL_FD) >= 0 && fcntl(OSH_INIT_CONTROL_FD, F_SETFD, 0) == 0 &&
        close_range(OSH_INIT_CONTROL_FD + 1, ~0U, 0) == 0 && setsid() >= 0)
        execve(program, (char *[]){strrchr(program, '/') + 1, (char *)argument, NULL},
               (char *[]){NULL});
    complain("cannot run %s: %s", program, strerror(errno));
    _exit(OSH_FAILURE_STATUS);
}

static int write_id_maps(pid_t pid, const char *map)
{
    AUTO_FREE char *users = xformat("/proc/%d/uid_map", pid);
    AUTO_FREE char *groups = xformat("/proc/%d/gid_map", pid);

    return io_write_file(AT_FDCWD, users, 0, map, strlen(map))
               ?: io_write_file(AT_FDCWD, groups, 0, map, strlen(map));
}

int launch_map_all_ids(pid_t pid)
{
    return write_id_maps(pid, "0 0 4294967295");
}

/* A user namespace in which root is the dedicated account, and everyone else is themselves. */
static int make_id_map(void)
{
    AUTO_FREE char *map =
        xformat("0 %u 1\n1 1 %u\n", IDENTITY_DEDICATED_ID, IDENTITY_DEDICATED_ID - 1);
    AUTO_CLOSE int pidfd = -1;

    pid_t pid = process_fork(-1, CLONE_NEWUSER, &pidfd);
    if (pid == 0) {
        sleep(1);
        _exit(0);
    }
    if (pid < 0)
        return -1;
    AUTO_FREE char *path = xformat("/proc/%d/ns/user", pid);
    int namespace = write_id_maps(pid, map) < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    pidfd_send_signal(pidfd, SIGKILL, NULL, 0);
    return namespace;
}

/* Root's own work directory is shown as the dedicated account's, and its owner never changes. */
static int id_map_for(struct sandbox *sandbox)
{
    struct daemon *daemon = sandbox->daemon;
    struct stat workdir;

    if (sandbox->definition.identity.uid != IDENTITY_DEDICATED_ID ||
        stat(sandbox->definition.workdir, &workdir) < 0 || workdir.st_uid != 0 ||
        (workdir.st_mode & S_ISVTX))
        return -1;
    if (daemon->id_map < 0)
        daemon->id_map = make_id_map();
    return daemon->id_map;
}

static int doorbell_socket(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, "%s", name);
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* An abstract socket on which init waits for a later oshd. Each side checks that the other is root.
 */
static int doorbell_make(char **name)
{
    struct sockaddr_un address;
    uint64_t random;

    if (getrandom(&random, sizeof(random), 0) != sizeof(random))
        return -errno;
    *name = xformat("osh-init-%016" PRIx64, random);
    AUTO_CLOSE int fd = doorbell_socket(*name, &address);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, 8) < 0)
        return -errno;
    return TAKE_FD(fd);
}

int doorbell_ring(const char *name)
{
    struct sockaddr_un address;
    struct ucred maker;
    socklen_t size = sizeof(maker);
    AUTO_CLOSE int fd = doorbell_socket(name, &address);

    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &maker, &size) < 0)
        return -errno;
    return maker.uid == 0 ? TAKE_FD(fd) : -EPERM;
}

static int send_spec(struct sandbox *sandbox, int control)
{
    struct daemon *daemon = sandbox->daemon;
    struct runtime *runtime = &sandbox->runtime;
    AUTO_FREE char *kept = sandbox->lasting ? sandbox_kept_directory(sandbox) : xstrdup("");
    struct sandbox_spec spec = {
        .name = sandbox->name,
        .backend = daemon->backend,
        .identity = sandbox->definition.identity,
        .workdir = sandbox->definition.workdir,
        .state_directory = daemon->directory,
        .kept_directory = kept,
        .trust_file = (char *)daemon->trust_file,
        .authority = runtime->authority.certificate,
        .rules = runtime->rules,
        .missing_path_is_fatal = sandbox->revision.policy->missing_path_is_fatal,
        .process_limit = daemon->has_pids_controller ? 0 : PROCESS_LIMIT,
    };
    struct osh_init_message build = {.type = OSH_INIT_BUILD};

    if (*kept && mkdir(kept, 0700) < 0 && errno != EEXIST)
        return -errno;
    AUTO_CLOSE int spec_file = spec_write(&spec);
    AUTO_CLOSE int doorbell = doorbell_make(&runtime->doorbell);
    if (spec_file < 0 || doorbell < 0)
        return spec_file < 0 ? spec_file : doorbell;
    int id_map = id_map_for(sandbox);
    struct fd_list fds = {{spec_file, doorbell, id_map}, id_map < 0 ? 2 : 3};
    ssize_t sent = io_send(control, &build, sizeof(build), &fds);
    return sent < 0 ? (int)sent : 0;
}

static int prepare(struct sandbox *sandbox, struct error *error)
{
    struct daemon *daemon = sandbox->daemon;
    struct runtime *runtime = &sandbox->runtime;
    int r = 0;

    if (daemon->backend == OSH_BACKEND_LANDLOCK &&
        (r = kernel_report_landlock_denials(&daemon->kernel, true)) < 0)
        return error_system(error, r, "cannot attach the program that reports file denials");
    if (!daemon->authority.key && (r = authority_make(&daemon->authority, error)) < 0)
        return r;
    runtime->authority = daemon->authority;
    daemon->authority = (struct authority){0};
    runtime->has_network = sandbox->revision.policy->rule_count > 0;
    return revision_file_rules(sandbox, &sandbox->revision, runtime->has_network, &runtime->rules,
                               error);
}

int launch_init(struct sandbox *sandbox, struct error *error)
{
    struct daemon *daemon = sandbox->daemon;
    AUTO_FREE char *cgroup_name = sandbox_cgroup_name(sandbox);
    AUTO_FREE char *limit = xformat("%d", PROCESS_LIMIT);
    int pair[2], pidfd;

    int r = prepare(sandbox, error);
    if (r < 0)
        return r;
    AUTO_CLOSE int cgroup =
        kernel_add_sandbox(&daemon->kernel, cgroup_name, &sandbox->runtime.slot, error);
    if (cgroup < 0)
        return cgroup;
    if (daemon->has_pids_controller && (r = cgroup_write(cgroup, "pids.max", limit)) < 0)
        return error_system(error, r, "cannot limit the number of processes");
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_system(error, errno, "cannot start osh-init");
    AUTO_CLOSE int ours = pair[0];
    AUTO_CLOSE int theirs = pair[1];

    pid_t pid = process_fork(cgroup, CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWIPC, &pidfd);
    if (pid == 0)
        launch_exec(daemon->init_program, NULL, theirs);
    if (pid < 0)
        return error_system(error, pid, "cannot start osh-init");
    sandbox->runtime.pid = pid;
    sandbox_watch_init(sandbox, pidfd, TAKE_FD(ours));
    r = send_spec(sandbox, sandbox->runtime.control.fd);
    if (r < 0)
        return error_system(error, r, "cannot instruct osh-init");

    /* While init builds the view we have nothing else to do. A failure comes up again next time. */
    authority_make(&daemon->authority, error);
    return 0;
}
