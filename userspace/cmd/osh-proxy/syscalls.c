/* The system calls that the proxy may make. Any other fails with ENOSYS. */
#include <asm/ioctls.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/memory.h"
#include "cmd/osh-proxy/confine.h"

DEFINE_CLEANUP(scmp_filter_ctx, seccomp_release)

/* clang-format off */
static const int unconditional[] = {
    SCMP_SYS(recvfrom), SCMP_SYS(sendto), SCMP_SYS(epoll_wait), SCMP_SYS(epoll_pwait),
    SCMP_SYS(epoll_pwait2), SCMP_SYS(epoll_ctl), SCMP_SYS(epoll_create1), SCMP_SYS(pipe2),
    /* With no Unix socket to be had, connect cannot reach one. */
    SCMP_SYS(accept4), SCMP_SYS(connect), SCMP_SYS(shutdown), SCMP_SYS(recvmsg),
    SCMP_SYS(getsockopt), SCMP_SYS(setsockopt), SCMP_SYS(getsockname),
    SCMP_SYS(read), SCMP_SYS(readv), SCMP_SYS(write), SCMP_SYS(writev), SCMP_SYS(lseek),
    SCMP_SYS(fstat), SCMP_SYS(newfstatat), SCMP_SYS(close), SCMP_SYS(dup),
    SCMP_SYS(brk), SCMP_SYS(munmap), SCMP_SYS(mremap), SCMP_SYS(futex),
    SCMP_SYS(clock_gettime), SCMP_SYS(gettimeofday), SCMP_SYS(time), SCMP_SYS(getrandom),
    SCMP_SYS(getpid), SCMP_SYS(gettid), SCMP_SYS(uname), SCMP_SYS(sysinfo),
    SCMP_SYS(getuid), SCMP_SYS(geteuid), SCMP_SYS(getgid), SCMP_SYS(getegid),
    SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn), SCMP_SYS(restart_syscall),
    SCMP_SYS(sigaltstack), SCMP_SYS(exit_group),
};
/* clang-format on */

#define IS(index, value) {(index), SCMP_CMP_EQ, (value), 0}
#define MASKED(index, mask, value) {(index), SCMP_CMP_MASKED_EQ, (mask), (value)}
#define INET_SOCKET(family, type)                                                     \
    {                                                                                 \
        SCMP_SYS(socket), 3,                                                          \
        {                                                                             \
            IS(0, family), MASKED(1, ~(SOCK_NONBLOCK | SOCK_CLOEXEC), type), IS(2, 0) \
        }                                                                             \
    }

int confine_system_calls(struct error *error)
{
    const struct {
        int call;
        unsigned count;
        struct scmp_arg_cmp tests[3];
    } conditional[] = {
        INET_SOCKET(AF_INET, SOCK_STREAM),
        INET_SOCKET(AF_INET, SOCK_DGRAM),
        INET_SOCKET(AF_INET6, SOCK_STREAM),
        INET_SOCKET(AF_INET6, SOCK_DGRAM),
        /* To ask for a route. Without capabilities it can change none. */
        {SCMP_SYS(socket), 2, {IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE)}},
        {SCMP_SYS(openat), 1, {MASKED(2, ~O_CLOEXEC, O_RDONLY)}},
        {SCMP_SYS(mmap), 1, {MASKED(2, PROT_EXEC, 0)}},
        {SCMP_SYS(madvise), 1, {IS(2, MADV_DONTNEED)}},
        {SCMP_SYS(ioctl), 1, {IS(1, FIONREAD)}},
        {SCMP_SYS(fcntl), 1, {IS(1, F_GETFL)}},
        {SCMP_SYS(fcntl), 1, {IS(1, F_SETFL)}},
        {SCMP_SYS(fcntl), 1, {IS(1, F_SETFD)}},
        {SCMP_SYS(tgkill), 2, {IS(0, getpid()), IS(2, SIGABRT)}},
    };
    CLEANUP(seccomp_release_pointer)
    scmp_filter_ctx filter = must(seccomp_init(SCMP_ACT_ERRNO(ENOSYS)));
    int result = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);

    for (size_t i = 0; result == 0 && i < ARRAY_SIZE(unconditional); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, unconditional[i], 0);
    for (size_t i = 0; result == 0 && i < ARRAY_SIZE(conditional); i++)
        result = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, conditional[i].call,
                                        conditional[i].count, conditional[i].tests);
    if (result == 0)
        result = seccomp_load(filter);
    return result < 0 ? error_system(error, result, "cannot filter system calls") : 0;
}
