#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/text.h"
#include "cmd/oshd/sandbox.h"
#include "kernel/process.h"
#include "sandbox/spec.h"

#define AMENDMENT_WAIT_MS 10000

_Static_assert(OSH_INIT_CONTROL_FD == SPAWN_CHANNEL_FD, "osh-init looks for its channel there");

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

static char *kept_home(const struct sandbox *sandbox, const char *kept)
{
    const struct definition *definition = &sandbox->definition;

    if (definition->home_name)
        return xformat("%s/home-%u-%s", sandbox->daemon->directory, definition->identity.uid,
                       definition->home_name);
    return *kept ? xformat("%s/home", kept) : xstrdup("");
}

/* SECOND is the descriptor that the type of message calls for. */
static int send_spec(struct sandbox *sandbox, const struct policy *policy,
                     const struct file_rules *rules, int control, enum osh_init_type type,
                     int second)
{
    struct daemon *daemon = sandbox->daemon;
    AUTO_FREE char *kept = sandbox->lasting ? sandbox_kept_directory(sandbox) : xstrdup("");
    AUTO_FREE char *home = kept_home(sandbox, kept);
    struct sandbox_spec spec = {
        .name = sandbox->name,
        .backend = daemon->backend,
        .identity = sandbox->definition.identity,
        .workdir = sandbox->definition.workdir,
        .state_directory = daemon->directory,
        .kept_directory = kept,
        .kept_home = home,
        .git_user = sandbox->definition.git_user ?: "",
        .trust_file = (char *)daemon->trust_file,
        .authority = sandbox->runtime.authority.certificate,
        .rules = *rules,
        .missing_path_is_fatal = policy->missing_path_is_fatal,
        .process_limit = daemon->has_pids_controller ? 0 : limits_process_count(policy),
    };
    struct osh_init_message message = {.type = type};

    if (*kept && mkdir(kept, 0700) < 0 && errno != EEXIST)
        return -errno;
    AUTO_CLOSE int spec_file = spec_write(&spec);
    if (spec_file < 0 || second < 0)
        return spec_file < 0 ? spec_file : second;
    int id_map = id_map_for(sandbox);
    struct fd_list fds = {{spec_file, second, id_map}, id_map < 0 ? 2 : 3};
    ssize_t sent = io_send(control, &message, sizeof(message), &fds);
    return sent < 0 ? (int)sent : 0;
}

/* Returns our end of its control socket. */
static int start_init(const struct daemon *daemon, int cgroup, uint64_t flags, pid_t *pid,
                      int *pidfd)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;
    AUTO_CLOSE int ours = pair[0];
    AUTO_CLOSE int theirs = pair[1];
    *pid = process_spawn(&(struct spawn){daemon->init_program, NULL, theirs, cgroup, flags, NULL},
                         pidfd);
    return *pid < 0 ? *pid : TAKE_FD(ours);
}

int launch_amendment(struct sandbox *sandbox, const struct policy *policy,
                     const struct file_rules *rules, struct file_layout *layout,
                     struct error *error)
{
    CLEANUP(fd_list_close) struct fd_list fds = {0};
    struct osh_init_message answer = {0};
    AUTO_CLOSE int pidfd = -1;
    pid_t pid;

    AUTO_CLOSE int control = start_init(sandbox->daemon, -1, 0, &pid, &pidfd);
    int r = control < 0 ? control
                        : send_spec(sandbox, policy, rules, control, OSH_INIT_AMEND,
                                    sandbox->runtime.process.fd);
    if (r == 0 && poll(&(struct pollfd){.fd = control, .events = POLLIN}, 1, AMENDMENT_WAIT_MS) > 0)
        io_receive(control, &answer, sizeof(answer), &fds);
    pidfd_send_signal(pidfd, SIGKILL, NULL, 0);
    if (answer.type == OSH_INIT_FAILED)
        return error_set(error, EIO, "%.*s", (int)sizeof(answer.error), answer.error);
    r = r ?: fds.count == 1 ? layout_read(fds.fds[0], layout) : -ETIMEDOUT;
    return r < 0 ? error_system(error, r, "cannot change the sandbox's view") : 0;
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
    struct runtime *runtime = &sandbox->runtime;
    const struct policy *policy = sandbox->revision.policy;
    int pidfd = -1;

    int r = revision_check_host(daemon, &sandbox->revision, error) ?: prepare(sandbox, error);
    AUTO_CLOSE int cgroup =
        r < 0 ? r : kernel_add_sandbox(&daemon->kernel, cgroup_name, &runtime->slot, error);
    if (cgroup < 0 || (r = limits_apply(sandbox, policy, error)) < 0)
        return cgroup < 0 ? cgroup : r;

    int control =
        start_init(daemon, cgroup, CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWCGROUP,
                   &runtime->pid, &pidfd);
    if (control < 0)
        return error_system(error, control, "cannot start osh-init");
    sandbox_watch_init(sandbox, pidfd, control);
    AUTO_CLOSE int doorbell = doorbell_make(&runtime->doorbell);
    r = send_spec(sandbox, policy, &runtime->rules, control, OSH_INIT_BUILD, doorbell);
    if (r < 0)
        return error_system(error, r, "cannot instruct osh-init");

    runtime->files_fingerprint = sandbox->lasting ? refresh_fingerprint(&runtime->rules) : 0;
    /* While init builds the view we have nothing else to do. A failure comes up again next time. */
    authority_make(&daemon->authority, error);
    return 0;
}
