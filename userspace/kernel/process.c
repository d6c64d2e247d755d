#include "kernel/process.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"

static struct clone_args clone_arguments(int cgroup, uint64_t flags, const int *pidfd)
{
    return (struct clone_args){
        .flags = flags | CLONE_PIDFD | (cgroup < 0 ? 0 : CLONE_INTO_CGROUP),
        .pidfd = (uintptr_t)pidfd,
        .exit_signal = SIGCHLD,
        .cgroup = cgroup < 0 ? 0 : cgroup,
    };
}

pid_t process_fork(int cgroup, uint64_t flags, int *pidfd)
{
    struct clone_args arguments = clone_arguments(cgroup, flags, pidfd);
    long pid = syscall(SYS_clone3, &arguments, sizeof(arguments));

    return pid < 0 ? -errno : (pid_t)pid;
}

static _Noreturn void become(const struct spawn *spawn)
{
    char *arguments[] = {basename(spawn->program), (char *)spawn->argument, NULL};

    signal(SIGPIPE, SIG_DFL);
    if (dup2(spawn->channel, SPAWN_CHANNEL_FD) >= 0 && fcntl(SPAWN_CHANNEL_FD, F_SETFD, 0) == 0 &&
        close_range(SPAWN_CHANNEL_FD + 1, ~0U, 0) == 0 && setsid() >= 0 &&
        (!spawn->directory || chdir(spawn->directory) == 0))
        execve(spawn->program, arguments, (char *[]){NULL});
    complain("cannot run %s: %s", spawn->program, strerror(errno));
    _exit(1);
}

/*
 * The child borrows our memory while we wait for its exec. Copying the page tables instead, as fork
 * does, is a quarter of the work of starting a sandbox. libc has no such call that takes a cgroup.
 */
pid_t process_spawn(const struct spawn *spawn, int *pidfd)
{
    static _Alignas(16) char stack[64 << 10];
    struct clone_args arguments = clone_arguments(
        spawn->cgroup, spawn->flags | CLONE_VM | CLONE_VFORK | CLONE_CLEAR_SIGHAND, pidfd);
    long result = SYS_clone3;

    arguments.stack = (uintptr_t)stack;
    arguments.stack_size = sizeof(stack);
    __asm__ volatile("syscall\n"
                     "test %%rax, %%rax\n"
                     "jnz 1f\n"
                     "mov %[spawn], %%rdi\n"
                     "call *%[become]\n"
                     "1:"
                     : "+a"(result)
                     : "D"(&arguments),
                       "S"(sizeof(arguments)), [spawn] "d"(spawn), [become] "b"(become)
                     : "rcx", "r11", "cc", "memory");
    return (pid_t)result;
}
