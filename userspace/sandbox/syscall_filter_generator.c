/* Prints the sandbox's seccomp filters as C arrays. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/io.h"
#include "base/memory.h"

/* The rest gives ENOSYS. That includes clone3 and openat2, whose arguments a filter cannot read. */
static const char allowed_calls[] =
    /* files */
    "access chdir chmod chown close close_range copy_file_range creat dup dup2 dup3 faccessat "
    "faccessat2 fadvise64 fallocate fchdir fchmod fchmodat fchown fchownat fcntl fdatasync "
    "fgetxattr flistxattr flock fremovexattr fsetxattr fstat fstatfs fsync ftruncate futimesat "
    "getcwd getdents getdents64 getxattr ioctl lchown lgetxattr link linkat listxattr llistxattr "
    "lremovexattr lseek lsetxattr lstat mkdir mkdirat mknod mknodat newfstatat open openat pipe "
    "pipe2 pread64 preadv preadv2 pwrite64 pwritev pwritev2 read readahead readlink readlinkat "
    "readv removexattr rename renameat renameat2 rmdir sendfile setxattr splice stat statfs statx "
    "symlink symlinkat sync sync_file_range syncfs tee truncate umask unlink unlinkat utime "
    "utimensat utimes vmsplice write writev "
    /* waiting */
    "epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 "
    "futex futex_waitv inotify_add_watch inotify_init inotify_init1 inotify_rm_watch io_cancel "
    "io_destroy io_getevents io_pgetevents io_setup io_submit pause poll ppoll pselect6 select "
    /* memory */
    "brk get_mempolicy madvise mbind membarrier memfd_create mincore mlock mlock2 mlockall mmap "
    "mprotect mremap msync munlock munlockall munmap pkey_alloc pkey_free pkey_mprotect "
    "set_mempolicy "
    /* processes */
    "arch_prctl capget capset clone execve execveat exit exit_group fork get_robust_list getcpu "
    "getegid geteuid getgid getgroups getpgid getpgrp getpid getppid getpriority getrandom "
    "getresgid getresuid getrlimit getrusage getsid gettid getuid ioprio_get ioprio_set kcmp "
    "landlock_add_rule landlock_create_ruleset landlock_restrict_self personality pidfd_getfd "
    "pidfd_open prctl prlimit64 process_vm_readv process_vm_writev ptrace restart_syscall rseq "
    "sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getattr sched_getparam "
    "sched_getscheduler sched_rr_get_interval sched_setaffinity sched_setattr sched_setparam "
    "sched_setscheduler sched_yield seccomp set_robust_list set_tid_address setfsgid setfsuid "
    "setgid setgroups setpgid setpriority setregid setresgid setresuid setreuid setrlimit setsid "
    "setuid sysinfo times uname unshare vfork wait4 waitid "
    /* signals and time */
    "alarm clock_getres clock_gettime clock_nanosleep getitimer gettimeofday kill nanosleep "
    "pidfd_send_signal rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo rt_sigreturn "
    "rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo setitimer sigaltstack signalfd signalfd4 "
    "tgkill time timer_create timer_delete timer_getoverrun timer_gettime timer_settime "
    "timerfd_create timerfd_gettime timerfd_settime tkill "
    /* IPC, in the sandbox's own namespace */
    "mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv "
    "msgsnd semctl semget semop semtimedop shmat shmctl shmdt shmget "
    /* sockets */
    "accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmmsg "
    "recvmsg sendmmsg sendmsg sendto setsockopt shutdown socket socketpair";

enum variant {
    FOR_BPF_LSM,
    FOR_LANDLOCK,
    FOR_OLD_LANDLOCK, /* which cannot govern Unix sockets */
};

static void check(int result)
{
    if (result < 0) {
        complain("libseccomp: %s", strerror(-result));
        exit(1);
    }
}

/* The kernel reads these arguments as 32 bits, so the upper half must not hide a match. */
#define IS(argument, value) SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value)
#define HAS(argument, bits) SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, bits, bits)
#define REFUSE(code, call, ...)                                                      \
    check(seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(code), SCMP_SYS(call),       \
                                 ARRAY_SIZE(((struct scmp_arg_cmp[]){__VA_ARGS__})), \
                                 (struct scmp_arg_cmp[]){__VA_ARGS__}))

/* Such a file would outlive the sandbox, and hand its owner's rights to whoever runs it. */
static void refuse_setting(scmp_filter_ctx filter, mode_t bit)
{
    REFUSE(EPERM, chmod, HAS(1, bit));
    REFUSE(EPERM, fchmod, HAS(1, bit));
    REFUSE(EPERM, fchmodat, HAS(2, bit));
}

static void refuse_creating(scmp_filter_ctx filter, mode_t bit)
{
    REFUSE(EPERM, creat, HAS(1, bit));
    REFUSE(EPERM, mknod, HAS(1, bit));
    REFUSE(EPERM, mknodat, HAS(2, bit));
    REFUSE(EPERM, open, HAS(1, O_CREAT), HAS(2, bit));
    REFUSE(EPERM, open, HAS(1, O_TMPFILE), HAS(2, bit));
    REFUSE(EPERM, openat, HAS(2, O_CREAT), HAS(3, bit));
    REFUSE(EPERM, openat, HAS(2, O_TMPFILE), HAS(3, bit));
}

static void refuse_sockets(scmp_filter_ctx filter, bool unix_sockets)
{
    REFUSE(EAFNOSUPPORT, socket, SCMP_A0(SCMP_CMP_GT, AF_NETLINK));
    for (int family = AF_INET + 1; family < AF_NETLINK; family++) {
        if (family != AF_INET6)
            REFUSE(EAFNOSUPPORT, socket, SCMP_A0(SCMP_CMP_EQ, family));
    }
    REFUSE(EPROTONOSUPPORT, socket, SCMP_A0(SCMP_CMP_EQ, AF_NETLINK),
           SCMP_A2(SCMP_CMP_NE, NETLINK_ROUTE));
    REFUSE(EAFNOSUPPORT, socketpair, SCMP_A0(SCMP_CMP_NE, AF_UNIX));
    if (!unix_sockets) {
        /* Even one end of a datagram pair can send to any address. SOCK_RAW means the same. */
        REFUSE(EACCES, socket, SCMP_A0(SCMP_CMP_EQ, AF_UNIX));
        REFUSE(EACCES, socketpair, SCMP_A0(SCMP_CMP_EQ, AF_UNIX), HAS(1, SOCK_DGRAM));
    }

    /* Source routes and upper-layer protocols send a socket's bytes somewhere else. */
    REFUSE(EPERM, setsockopt, IS(1, IPPROTO_IP), IS(2, IP_OPTIONS));
    REFUSE(EPERM, setsockopt, IS(1, IPPROTO_IPV6), IS(2, IPV6_RTHDR));
    REFUSE(EPERM, setsockopt, IS(1, IPPROTO_IPV6), IS(2, IPV6_2292PKTOPTIONS));
    REFUSE(EPERM, setsockopt, IS(1, IPPROTO_TCP), IS(2, TCP_ULP));
}

static void add_refusals(scmp_filter_ctx filter, enum variant variant)
{
    refuse_creating(filter, S_ISUID);
    refuse_creating(filter, S_ISGID);
    refuse_setting(filter, S_ISUID);
    /* Shared directories need this one, and only a hook can tell them from files. */
    if (variant != FOR_BPF_LSM)
        refuse_setting(filter, S_ISGID);
    refuse_sockets(filter, variant != FOR_OLD_LANDLOCK);
    REFUSE(EPERM, clone, HAS(0, CLONE_NEWUSER));
    REFUSE(EPERM, unshare, HAS(0, CLONE_NEWUSER));
    /* osh-init has our uid, which is all that these ask for. */
    REFUSE(EPERM, prlimit64, IS(0, 1));
    REFUSE(EPERM, sched_setscheduler, IS(0, 1));
    REFUSE(EPERM, sched_setattr, IS(0, 1));
    REFUSE(EPERM, ioctl, IS(1, TIOCSTI));
    REFUSE(EPERM, ioctl, IS(1, TIOCLINUX));
    REFUSE(EPERM, ioctl, IS(1, TIOCSETD));
}

static void add_allowed_calls(scmp_filter_ctx filter)
{
    AUTO_FREE char *names = xstrdup(allowed_calls);
    char *rest = names;

    for (const char *name; (name = strsep(&rest, " "));)
        check(seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(name), 0));
}

static scmp_filter_ctx filter_start(uint32_t default_action)
{
    scmp_filter_ctx filter = must(seccomp_init(default_action));

    check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)));
    check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2));
    return filter;
}

/* With FALLS_THROUGH, what the filter would allow goes on to the next one printed. */
static void filter_print(scmp_filter_ctx filter, bool falls_through)
{
    AUTO_CLOSE int file = io_memory_file("", 0);
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;

    check(seccomp_export_bpf(filter, file));
    check((int)lseek(file, 0, SEEK_SET));
    check(io_read_all(file, BPF_MAXINSNS * sizeof(struct sock_filter), &bytes, &size));
    size_t count = size / sizeof(struct sock_filter);
    for (size_t i = 0; i < count; i++) {
        struct sock_filter step;
        memcpy(&step, bytes + i * sizeof(step), sizeof(step));
        if (falls_through && step.code == (BPF_RET | BPF_K) && step.k == SECCOMP_RET_ALLOW)
            step = (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, count - i - 1);
        printf("    {0x%x, %u, %u, 0x%x},\n", step.code, step.jt, step.jf, step.k);
    }
    seccomp_release(filter);
}

/* libseccomp cannot say "all but these arguments", so refusals come first, then the allow list. */
static void print_array(const char *name, enum variant variant)
{
    scmp_filter_ctx refusals = filter_start(SCMP_ACT_ALLOW);
    scmp_filter_ctx allow_list = filter_start(SCMP_ACT_ERRNO(ENOSYS));

    add_refusals(refusals, variant);
    add_allowed_calls(allow_list);
    printf("static struct sock_filter %s[] = {\n", name);
    filter_print(refusals, true);
    filter_print(allow_list, false);
    printf("};\n");
}

int main(void)
{
    print_array("bpf_lsm_filter", FOR_BPF_LSM);
    print_array("landlock_filter", FOR_LANDLOCK);
    print_array("old_landlock_filter", FOR_OLD_LANDLOCK);
    return fflush(stdout) != 0;
}
