/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Landlock denies without telling anyone, so its denials are read off the calls that fail. */
#include <asm/unistd.h>

#include "path_text.h"

enum argument {
    NONE,
    FIRST,
    SECOND,
    THIRD,
    FOURTH
};

struct path_call {
    __u8 operation;
    __u8 directory, name;
    __u8 open_flags;
    __u8 new_directory, new_name;
};

#define __NR_fchmodat2_ 452 /* newer than the oldest headers that build us */

static const struct path_call calls[__NR_fchmodat2_ + 1] = {
    [__NR_open] = {OSH_OP_READ, NONE, FIRST, .open_flags = SECOND},
    [__NR_openat] = {OSH_OP_READ, FIRST, SECOND, .open_flags = THIRD},
    [__NR_truncate] = {OSH_OP_WRITE, NONE, FIRST},
    [__NR_execve] = {OSH_OP_EXEC, NONE, FIRST},
    [__NR_execveat] = {OSH_OP_EXEC, FIRST, SECOND},
    [__NR_creat] = {OSH_OP_CREATE, NONE, FIRST},
    [__NR_mkdir] = {OSH_OP_CREATE, NONE, FIRST},
    [__NR_mkdirat] = {OSH_OP_CREATE, FIRST, SECOND},
    [__NR_mknod] = {OSH_OP_CREATE, NONE, FIRST},
    [__NR_mknodat] = {OSH_OP_CREATE, FIRST, SECOND},
    [__NR_symlink] = {OSH_OP_CREATE, NONE, SECOND},
    [__NR_symlinkat] = {OSH_OP_CREATE, SECOND, THIRD},
    [__NR_unlink] = {OSH_OP_REMOVE, NONE, FIRST},
    [__NR_unlinkat] = {OSH_OP_REMOVE, FIRST, SECOND},
    [__NR_rmdir] = {OSH_OP_REMOVE, NONE, FIRST},
    [__NR_rename] = {OSH_OP_RENAME, NONE, FIRST, .new_name = SECOND},
    [__NR_renameat] = {OSH_OP_RENAME, FIRST, SECOND, .new_directory = THIRD, FOURTH},
    [__NR_renameat2] = {OSH_OP_RENAME, FIRST, SECOND, .new_directory = THIRD, FOURTH},
    [__NR_link] = {OSH_OP_LINK, NONE, FIRST, .new_name = SECOND},
    [__NR_linkat] = {OSH_OP_LINK, FIRST, SECOND, .new_directory = THIRD, FOURTH},
    [__NR_chmod] = {OSH_OP_CHANGE_ATTRIBUTES, NONE, FIRST},
    [__NR_fchmod] = {OSH_OP_CHANGE_ATTRIBUTES, FIRST, NONE},
    [__NR_fchmodat] = {OSH_OP_CHANGE_ATTRIBUTES, FIRST, SECOND},
    [__NR_fchmodat2_] = {OSH_OP_CHANGE_ATTRIBUTES, FIRST, SECOND},
    [__NR_chown] = {OSH_OP_CHANGE_ATTRIBUTES, NONE, FIRST},
    [__NR_lchown] = {OSH_OP_CHANGE_ATTRIBUTES, NONE, FIRST},
    [__NR_fchown] = {OSH_OP_CHANGE_ATTRIBUTES, FIRST, NONE},
    [__NR_fchownat] = {OSH_OP_CHANGE_ATTRIBUTES, FIRST, SECOND},
    [__NR_utime] = {OSH_OP_CHANGE_ATTRIBUTES, NONE, FIRST},
    [__NR_utimes] = {OSH_OP_CHANGE_ATTRIBUTES, NONE, FIRST},
    [__NR_futimesat] = {OSH_OP_CHANGE_ATTRIBUTES, FIRST, SECOND},
    [__NR_utimensat] = {OSH_OP_CHANGE_ATTRIBUTES, FIRST, SECOND},
    [__NR_setxattr] = {OSH_OP_CHANGE_ATTRIBUTES, NONE, FIRST},
    [__NR_lsetxattr] = {OSH_OP_CHANGE_ATTRIBUTES, NONE, FIRST},
    [__NR_fsetxattr] = {OSH_OP_CHANGE_ATTRIBUTES, FIRST, NONE},
    [__NR_removexattr] = {OSH_OP_CHANGE_ATTRIBUTES, NONE, FIRST},
    [__NR_lremovexattr] = {OSH_OP_CHANGE_ATTRIBUTES, NONE, FIRST},
    [__NR_fremovexattr] = {OSH_OP_CHANGE_ATTRIBUTES, FIRST, NONE},
};

static __always_inline __u64 argument(struct pt_regs *registers, __u8 which)
{
    switch (which) {
    case FIRST:
        return BPF_CORE_READ(registers, di);
    case SECOND:
        return BPF_CORE_READ(registers, si);
    case THIRD:
        return BPF_CORE_READ(registers, dx);
    case FOURTH:
        return BPF_CORE_READ(registers, r10);
    default:
        return 0;
    }
}

VERIFIED_ALONE int report_argument(__u64 registers, __u32 operation, __u32 outcome, __u8 directory,
                                   __u8 name)
{
    struct path_text *text = path_text_get();

    path_text_join(text, directory ? (int)argument((void *)registers, directory) : AT_FDCWD,
                   argument((void *)registers, name), true);
    return report_path(text, operation, outcome);
}

static __always_inline void report_unix_connect(struct pt_regs *registers)
{
    __u64 address = argument(registers, SECOND);
    struct {
        __u16 family;
        char first;
    } head = {};

    bpf_probe_read_user(&head, sizeof(head), (void *)address);
    struct path_text *text = head.family == AF_UNIX ? path_text_get() : NULL;
    if (!text)
        return;
    address += sizeof(head.family);
    if (head.first)
        path_text_join(text, AT_FDCWD, address, true);
    else
        path_text_socket(text, address, argument(registers, THIRD) - sizeof(head.family), true);
    report_path(text, OSH_OP_UNIX_CONNECT, OSH_DENIED_UNCONFIRMED);
}

SEC("raw_tp/sys_exit")
int on_call_end(struct bpf_raw_tracepoint_args *context)
{
    /* EROFS and EBUSY come from the mounts that cover what Landlock does not. */
    long result = (long)context->args[1];
    bool denied = result == -EACCES || result == -EROFS || result == -EBUSY;
    /* Every call on the host ends here, so most must leave before any helper is called. */
    const struct osh_arena *memory = arena_get();
    if (!denied && result != -EPERM && !(result >= 0 && memory && memory->has_traced))
        return 0;

    const struct osh_sandbox *sandbox = current_sandbox();
    if (!sandbox || sandbox->backend != OSH_BACKEND_LANDLOCK ||
        (result >= 0 && !(sandbox->mode & OSH_MODE_TRACE)))
        return 0;

    struct pt_regs *registers = (void *)context->args[0];
    __u64 number = BPF_CORE_READ(registers, orig_ax);
    if (number == __NR_connect && result < 0)
        report_unix_connect(registers);
    if (number >= sizeof(calls) / sizeof(calls[0]))
        return 0;
    struct path_call call = calls[number];
    __u32 flags = argument(registers, call.open_flags);
    bool opened = result >= 0 && call.open_flags && !(flags & O_PATH);
    if (!opened && !(denied && (call.directory || call.name)))
        return 0;

    __u32 outcome = denied ? OSH_DENIED_UNCONFIRMED : OSH_ALLOWED;
    if (flags & (O_ACCMODE | O_CREAT | O_TRUNC))
        call.operation = OSH_OP_WRITE;
    report_argument((__u64)registers, call.operation, outcome, call.directory, call.name);
    if (call.new_name)
        report_argument((__u64)registers, call.operation, outcome, call.new_directory,
                        call.new_name);
    return 0;
}
