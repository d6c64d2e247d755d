/* Tries one group of system calls, and prints a line for each: its name, and "ok" or its errno. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define FORKS_MAX 2500
#define I386_GETPID 20
#define X32_BIT 0x40000000
#define NOT_YET_A_CALL 1000

static pid_t target;

static void report(const char *name, long result)
{
    printf("%s %s\n", name, result < 0 ? strerrorname_np(errno) : "ok");
}

static int end_at_once(void *unused)
{
    (void)unused;
    return 0;
}

static int start_brief_child(int flags)
{
    static _Alignas(16) char stack[16384];

    return clone(end_at_once, stack + sizeof(stack), flags | SIGCHLD, NULL);
}

/* Each is given arguments that it rejects, so that nothing happens where it is let through. */
static void unlisted_calls(void)
{
#define CALL(name) report(#name, syscall(SYS_##name, -1L, -1L, -1L, -1L, -1L, -1L))
    CALL(mount);
    CALL(umount2);
    CALL(fsopen);
    CALL(open_tree);
    CALL(move_mount);
    CALL(mount_setattr);
    CALL(pivot_root);
    CALL(chroot);
    CALL(setns);
    CALL(clone3);
    CALL(openat2);
    CALL(open_by_handle_at);
    CALL(bpf);
    CALL(perf_event_open);
    CALL(io_uring_setup);
    CALL(userfaultfd);
    CALL(keyctl);
    CALL(add_key);
    CALL(fanotify_init);
    CALL(finit_module);
    report("future", syscall(NOT_YET_A_CALL));
}

static void tool_calls(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

    report("memfd_create", memfd_create("probe", 0));
    report("seccomp",
           syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){1, &allow}));
}

static void report_no_entry(int number)
{
    static const char line[] = "i386 absent\n";

    (void)number;
    _exit(write(STDOUT_FILENO, line, sizeof(line) - 1) < 0);
}

static void other_architectures(void)
{
    int result = I386_GETPID;

    report("native", syscall(SYS_getpid));
    report("x32", syscall(SYS_getpid | X32_BIT));
    signal(SIGSEGV, report_no_entry);
    __asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
    errno = -result;
    report("i386", result);
}

static void namespaces(void)
{
    report("clone", start_brief_child(0));
    report("unshare", unshare(CLONE_FILES));
    report("clone-user", start_brief_child(CLONE_NEWUSER));
    report("clone-network", start_brief_child(CLONE_NEWNET));
    report("unshare-mounts", unshare(CLONE_NEWNS));
    report("unshare-user", unshare(CLONE_NEWUSER));
}

static void become_root(void)
{
    report("setuid", setuid(0));
    report("setgid", setgid(0));
    report("setgroups", syscall(SYS_setgroups, 1, (gid_t[]){0}));
    report("stay", setuid(getuid()));
}

static long open_of_target(const char *name, int flags)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/%s", target, name);
    return open(path, flags);
}

static void reach(void)
{
    struct rlimit files;
    long pidfd = syscall(SYS_pidfd_open, target, 0);

    report("pidfd_open", pidfd);
    report("pidfd_getfd", pidfd < 0 ? pidfd : syscall(SYS_pidfd_getfd, pidfd, STDIN_FILENO, 0));
    report("signal", kill(target, SIGCONT));
    report("memory", open_of_target("mem", O_RDONLY));
    report("environment", open_of_target("environ", O_RDONLY));
    report("root", open_of_target("root", O_PATH));
    report("ptrace", ptrace(PTRACE_SEIZE, target, NULL, NULL));
    /* Sets the limit that it has already. */
    report("prlimit", prlimit(target, RLIMIT_NOFILE, NULL, &files)
                          ?: prlimit(target, RLIMIT_NOFILE, &files, NULL));
}

static void reach_child(void)
{
    target = fork();
    if (target == 0)
        _exit(pause());
    if (target < 0)
        exit(1);
    reach();
    kill(target, SIGKILL);
}

static void signal_everyone(void)
{
    report("everyone", kill(-1, 0));
}

static void inject(void)
{
    report("ask-size", ioctl(STDIN_FILENO, TIOCGWINSZ, &(struct winsize){0}));
    report("type", ioctl(STDIN_FILENO, TIOCSTI, "x"));
    report("type-disguised", syscall(SYS_ioctl, STDIN_FILENO, 1UL << 32 | TIOCSTI, "x"));
    report("paste", ioctl(STDIN_FILENO, TIOCLINUX, "\3"));
    report("line-discipline", ioctl(STDIN_FILENO, TIOCSETD, &(int){N_TTY}));
}

/* A child counts until it is reaped, and costs least when it is dead. Lasts until stdin ends. */
static void fill_with_processes(void)
{
    int count = 0;

    while (count < FORKS_MAX && start_brief_child(CLONE_VM | CLONE_VFORK) > 0)
        count++;
    printf("%d %s\n", count, count < FORKS_MAX ? strerrorname_np(errno) : "ok");
    while (getchar() != EOF)
        continue;
}

static const struct {
    const char *name;
    void (*run)(void);
} groups[] = {
    {"unlisted-calls", unlisted_calls},
    {"tool-calls", tool_calls},
    {"other-architectures", other_architectures},
    {"namespaces", namespaces},
    {"become-root", become_root},
    {"reach", reach},
    {"reach-child", reach_child},
    {"signal-everyone", signal_everyone},
    {"inject", inject},
    {"fill", fill_with_processes},
};

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    target = argc > 2 ? (pid_t)strtol(argv[2], NULL, 10) : getpid();
    for (size_t i = 0; argc > 1 && geteuid() != 0 && i < sizeof(groups) / sizeof(*groups); i++) {
        if (strcmp(groups[i].name, argv[1]) == 0) {
            groups[i].run();
            return 0;
        }
    }
    fputs("usage, never as root: process_probe GROUP [PID]\n", stderr);
    return 2;
}
