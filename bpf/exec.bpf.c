/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Which code may run in a sandbox, and whether a process still runs only its own. */
#include "file_verdict.h"

#define AUXILIARY_ENTRIES 12 /* AT_BASE is among the first ten */

/* The kernel loaded no interpreter for it: the loader was run as a program, to map another. */
VERIFIED_ALONE int runs_without_interpreter(void)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    struct {
        __u64 type, value;
    } entries[AUXILIARY_ENTRIES];
    const void *vector =
        (void *)BPF_CORE_READ(task, mm) + bpf_core_field_offset(struct mm_struct, saved_auxv);

    bpf_probe_read_kernel(entries, sizeof(entries), vector);
    for (int i = 0; i < AUXILIARY_ENTRIES; i++) {
        if (entries[i].type == AT_BASE)
            return entries[i].value == 0;
    }
    return false; /* exec has not filled it in yet, so this is the kernel's own mapping */
}

/* A library that the sandbox cannot write needs no rule of its own, or no program would start. */
static __always_inline bool exec_rules_refuse(__u64 generation, struct path_text *text, __u32 rules,
                                              bool is_program, bool is_foreign)
{
    struct findings findings = {};

    patterns_find(generation, text, &findings);
    __u64 kinds = findings.words[OSH_WORD_KINDS];
    if ((kinds & OSH_PATH_EXEC_DENIED) || (is_program && *path_text_string(text) != '/'))
        return true;
    return (rules & OSH_PATH_EXEC_ALLOWED) && !(kinds & OSH_PATH_EXEC_ALLOWED) &&
           (is_program || is_foreign || runs_without_interpreter());
}

VERIFIED_ALONE int code_refused(__u64 generation, __u64 dentry, __u64 vfsmount, __u32 match,
                                __u32 operation)
{
    const struct osh_arena *memory = arena_get();
    if (!memory)
        return true;

    const struct osh_generation *header = arena_at(memory, generation, 0);
    __u32 rules = header->has_patterns & (OSH_PATH_EXEC_ALLOWED | OSH_PATH_EXEC_DENIED);
    bool is_program = operation == OSH_OP_EXEC;
    bool is_foreign = (match & (OSH_RIGHT_READ | OSH_RIGHT_WRITE)) != OSH_RIGHT_READ;
    struct osh_lineage *lineage = is_foreign && !is_program ? current_lineage() : NULL;
    bool holds_secrets = lineage && !trust_settle(lineage, OSH_TRUST_LOST);
    if (!rules && !holds_secrets)
        return false;

    struct path_text *text = path_text_get();
    if (!text)
        return true;
    path_text_render(text, dentry, vfsmount);
    if (!holds_secrets && !exec_rules_refuse(generation, text, rules, is_program, is_foreign))
        return false;
    report_path(text, operation, holds_secrets ? OSH_DENIED_TRUST_USED : OSH_DENIED_EXEC);
    return true;
}

static __always_inline int judge_code(const struct file *typed, __u32 operation)
{
    const struct osh_sandbox *sandbox = lsm_sandbox();
    const struct file *file = (void *)as_number(typed);
    if (!sandbox || !file)
        return 0;

    __u64 generation = generation_of(sandbox);
    __u64 dentry = (__u64)BPF_CORE_READ(file, f_path.dentry);
    __u64 mount = (__u64)BPF_CORE_READ(file, f_path.mnt);
    return denial(
        code_refused(generation, dentry, mount, file_match(generation, dentry, mount), operation));
}

/* Runs for a script, and again for its interpreter. */
SEC("lsm/bprm_check_security")
int on_program(__u64 *arguments)
{
    return judge_code(ARGUMENT(struct linux_binprm *, 0)->file, OSH_OP_EXEC);
}

SEC("lsm/mmap_file")
int on_map(__u64 *arguments)
{
    const struct file *file = ARGUMENT(struct file *, 0);
    return file && (arguments[2] & PROT_EXEC) ? judge_code(file, OSH_OP_MAP_CODE) : 0;
}

SEC("lsm/file_mprotect")
int on_protect(__u64 *arguments)
{
    const struct file *file = ARGUMENT(struct vm_area_struct *, 0)->vm_file;
    return file && (arguments[2] & PROT_EXEC) ? judge_code(file, OSH_OP_MAP_CODE) : 0;
}

/* The old program's memory is gone, nothing of the new one is mapped, and no tracer can attach. */
SEC("lsm/bprm_committed_creds")
int on_new_program(__u64 *arguments)
{
    struct osh_lineage *lineage = lsm_sandbox() ? current_lineage() : NULL;

    if (lineage)
        lineage->trust = bpf_get_current_task_btf()->ptrace ? OSH_TRUST_LOST : OSH_TRUST_INTACT;
    return 0;
}

static __always_inline int judge_tracing(__u32 pid)
{
    struct osh_lineage *target = lsm_sandbox() ? lineage_of(pid) : NULL;
    return denial(target && !trust_settle(target, OSH_TRUST_LOST));
}

/* Also guards /proc/PID/mem, process_vm_readv and pidfd_getfd. */
SEC("lsm/ptrace_access_check")
int on_trace(__u64 *arguments)
{
    return arguments[1] & PTRACE_MODE_ATTACH
               ? judge_tracing(ARGUMENT(struct task_struct *, 0)->tgid)
               : 0;
}

SEC("lsm/ptrace_traceme")
int on_trace_me(__u64 *arguments)
{
    return judge_tracing(current_pid());
}
