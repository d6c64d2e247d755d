#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "cmd/oshd/sandbox.h"
#include "ipc/instance.h"
#include "kernel/cgroup.h"
#include "kernel/generations.h"
#include "sandbox/generated.h"
#include "sandbox/java_store.h"

#define PID_FILE "oshd.pid"
#define TICK_MICROSECONDS 100000
#define LINGER_TICKS 100

static const char usage[] = "usage: oshd [--background]\n"
                            "Serves the instance in OSH_STATE_DIR (default /var/lib/osh). osh "
                            "starts it when it is needed.\n";

void daemon_wake(struct daemon *daemon)
{
    daemon->idle_ticks = 0;
    if (!evtimer_pending(daemon->tick, NULL))
        evtimer_add(daemon->tick, &(struct timeval){.tv_usec = TICK_MICROSECONDS});
}

void daemon_retire_generation(struct daemon *daemon)
{
    daemon->ticks_until_collection = daemon->ticks_until_collection ?: LINGER_TICKS;
    daemon_wake(daemon);
}

static void on_tick(evutil_socket_t none, short what, void *context)
{
    static bool was_failing;
    struct daemon *daemon = context;
    struct sandbox *sandbox;
    struct error error;

    (void)none;
    (void)what;
    audit_drain(daemon);
    mirrors_keep_up(&daemon->mirrors);
    daemon->idle_ticks++;
    TAILQ_FOREACH (sandbox, &daemon->sandboxes, link) {
        if (sandbox->runtime.slot) {
            audit_count_losses(sandbox);
            quarantine_enforce(sandbox); /* in case its event was among them */
            daemon->idle_ticks = 0;
        }
        if (sandbox->runtime.names.has_unsaved_bindings)
            sandbox_record_runtime(sandbox, &error);
    }
    bool failing = store_commit(daemon->store, false, &error) < 0;
    if (failing && !was_failing)
        complain("%s", error.message);
    was_failing = failing;
    followers_serve(daemon);

    if (daemon->ticks_until_collection && --daemon->ticks_until_collection == 0)
        generations_collect(&daemon->kernel);
    /* Attaching is slow, so the reporter lingers for the next `osh run`. */
    if (daemon->idle_ticks > LINGER_TICKS && !failing) {
        kernel_report_landlock_denials(&daemon->kernel, false);
        evtimer_del(daemon->tick);
    }
}

static void on_signal(evutil_socket_t number, short what, void *loop)
{
    (void)number;
    (void)what;
    event_base_loopbreak(loop);
}

/* Whoever can write the directory can replace the database, and with it every policy. */
static int open_directory(struct daemon *daemon, struct error *error)
{
    const char *path = instance_directory();
    struct stat status;

    mkdir(path, 0700);
    daemon->directory = realpath(path, NULL);
    AUTO_CLOSE int fd = daemon->directory ? open(daemon->directory, O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_system(error, errno, "cannot open the state directory %s", path);
    if (status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)))
        return error_set(error, EPERM,
                         "the state directory %s must be root's, and writable by root alone", path);
    if (flock(fd, LOCK_EX | LOCK_NB) < 0)
        return error_set(error, EALREADY, "another oshd serves %s", path);
    return TAKE_FD(fd);
}

static const char *find_trust_file(void)
{
    const char *chosen = getenv("SSL_CERT_FILE");

    if (chosen && *chosen)
        return realpath(chosen, NULL) ?: chosen;
    for (const char *const *path = system_bundles; *path; path++) {
        if (access(*path, R_OK) == 0)
            return *path;
    }
    return system_bundles[0];
}

static int take_host_settings(struct daemon *daemon, struct error *error)
{
    int r = settings_load(daemon->directory, &daemon->settings, error);

    if (r < 0)
        return r;
    mirrors_init(&daemon->mirrors, daemon->directory);
    daemon->trust_file = find_trust_file();
    if (daemon->settings.certificates)
        daemon->trust_file = mirrors_add(&daemon->mirrors, daemon->trust_file, "ca-bundle.pem",
                                         daemon->settings.certificates);
    mirrors_add_converted(&daemon->mirrors, daemon->trust_file,
                          xformat("%s/" JAVA_ENTRIES_FILE, daemon->directory),
                          java_store_add_entries);
    return mirrors_refresh(&daemon->mirrors, error);
}

static int start(struct daemon *daemon, int directory, struct error *error)
{
    AUTO_FREE char *database = xformat("%s/osh.db", daemon->directory);
    AUTO_FREE char *pid = xformat("%d\n", getpid());
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    daemon->init_program = instance_program("osh-init");
    daemon->proxy_program = instance_program("osh-proxy");
    daemon->loop = must(event_base_new());
    daemon->tick = must(event_new(daemon->loop, -1, EV_PERSIST, on_tick, daemon));
    TAILQ_INIT(&daemon->sandboxes);
    if (chdir("/") < 0)
        return error_system(error, errno, "cannot enter /");

    int r = take_host_settings(daemon, error) ?: store_open(database, &daemon->store, error)
                ?: kernel_prepare(&daemon->kernel, daemon->directory, error)
                ?: adopt_sandboxes(daemon, error) ?: audit_start(daemon, error)
                ?: server_start(daemon, directory, error);
    if (r < 0)
        return r;
    io_write_file(directory, PID_FILE, 0600, pid, strlen(pid));
    /* Children are watched through pidfds, so the kernel may reap them. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDWAIT}, NULL);
    event_add(must(evsignal_new(daemon->loop, SIGTERM, on_signal, daemon->loop)), NULL);
    event_add(must(evsignal_new(daemon->loop, SIGINT, on_signal, daemon->loop)), NULL);
    daemon_wake(daemon);
    return 0;
}

/* Returns in the child, with a pipe on which its last word is the parent's exit status. */
static int enter_background(void)
{
    int ready[2];
    char status = 1;

    close_range(3, ~0U, 0);
    pid_t pid = pipe2(ready, O_CLOEXEC) < 0 ? -1 : fork();
    if (pid == 0) {
        close(ready[0]);
        setsid();
        return ready[1];
    }
    if (pid > 0)
        close(ready[1]);
    if (pid < 0 || read(ready[0], &status, 1) != 1)
        complain("could not start; see oshd.log in %s", instance_directory());
    _exit(status);
}

static void log_to_file(int directory)
{
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    AUTO_CLOSE int log =
        openat(directory, "oshd.log", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    dup2(log < 0 ? null : log, STDERR_FILENO);
}

/* Sandboxes would inherit whatever the program that first ran osh had ignored or blocked. */
static void reset_signals(void)
{
    sigset_t none;

    for (int number = 1; number < NSIG; number++)
        signal(number, number == SIGPIPE ? SIG_IGN : SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

int main(int argc, char **argv)
{
    static struct daemon daemon = {.id_map = -1};
    bool background = argc == 2 && streq(argv[1], "--background");
    struct error error;

    if (argc > 1 && !background) {
        fputs(usage, stderr);
        return 2;
    }
    if (geteuid() != 0) {
        complain("only root can run it");
        return 1;
    }
    umask(077);
    prctl(PR_SET_DUMPABLE, 0);
    reset_signals();
    int ready = background ? enter_background() : -1;
    int starter = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);

    int directory = open_directory(&daemon, &error);
    if (background && directory >= 0)
        log_to_file(directory);
    int r = directory < 0 ? directory : start(&daemon, directory, &error);
    char status = (char)(r == -EALREADY ? INSTANCE_ALREADY_SERVED : r < 0);
    if (r < 0 && !(background && r == -EALREADY)) {
        dup2(starter, STDERR_FILENO);
        complain("%s", error.message);
    }
    if (r < 0 && directory >= 0 && daemon.kernel.cgroup_path &&
        rmdir(daemon.kernel.cgroup_path) == 0)
        kernel_remove(&daemon.kernel);
    close_fd(&starter);
    io_write_all(ready, &status, 1);
    close_fd(&ready);
    if (r < 0)
        return status;

    event_base_dispatch(daemon.loop);
    unlinkat(directory, INSTANCE_SOCKET, 0);
    unlinkat(directory, PID_FILE, 0);
    audit_drain(&daemon);
    r = store_commit(daemon.store, true, &error);
    if (r < 0)
        complain("%s", error.message);
    store_close(daemon.store);
    /* After a mere signal the programs stay, and go on enforcing for the sandboxes that run. */
    if (daemon.is_stopping)
        kernel_remove(&daemon.kernel);
    return r < 0;
}
