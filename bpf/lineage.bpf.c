/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Keeps each sandboxed process's lineage: the files that the kernel ran for it and its ancestors.
 */
#include "path_text.h"
#include "report.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_RDONLY_PROG);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct osh_lineage);
} empty_lineage SEC(".maps");

/* osh-init's own exec comes before this holds, which keeps it out of every lineage. */
static __always_inline bool in_running_sandbox(void)
{
    const struct osh_sandbox *sandbox = current_sandbox();
    return sandbox && sandbox->backend != OSH_BACKEND_NONE;
}

struct search {
    const struct osh_lineage *lineage;
    const char *wanted;
    __u32 entry;
    bool differs;
    bool found;
};

static long search_byte(__u32 at, struct search *search)
{
    char byte = search->lineage->paths[MASKED(at, OSH_LINEAGE_BYTES)];

    if (byte != search->wanted[MASKED(at - search->entry, OSH_BINARY_PATH_MAX)])
        search->differs = true;
    if (byte != '\0')
        return 0;
    if (!search->differs) {
        search->found = true;
        return 1;
    }
    search->entry = at + 1;
    search->differs = false;
    return 0;
}

/* Adds the path unless it is there already, and makes it the running binary. */
VERIFIED_ALONE int lineage_add(struct osh_lineage *lineage, struct path_text *text)
{
    if (!lineage || !text)
        return 0;
    if (text->size > OSH_BINARY_PATH_MAX) {
        text->start += text->size - OSH_BINARY_PATH_MAX;
        text->size = OSH_BINARY_PATH_MAX;
        *path_text_string(text) = '?';
    }

    struct search search = {.lineage = lineage, .wanted = path_text_string(text)};
    bpf_loop(lineage->used, search_byte, &search, 0);
    if (search.found) {
        lineage->binary = search.entry;
        return 0;
    }
    if (lineage->used + text->size >= OSH_LINEAGE_BYTES) {
        /* A forgotten ancestor might have carried a deny rule, so the process loses all rules. */
        lineage->overflowed = true;
        lineage->used = 0;
    }
    bpf_probe_read_kernel_str(&lineage->paths[MASKED(lineage->used, OSH_LINEAGE_BYTES)],
                              OSH_BINARY_PATH_MAX, search.wanted);
    lineage->binary = lineage->used;
    lineage->used += text->size;
    return 0;
}

struct climb_check {
    const char *path;
    __u32 recent;
    bool climbs;
};

static long check_climb(__u32 at, struct climb_check *check)
{
    check->recent = check->recent << 8 | (__u8)check->path[MASKED(at, OSH_BINARY_PATH_MAX)];
    check->climbs = check->recent == ('/' << 24 | '.' << 16 | '.' << 8 | '/');
    return check->climbs;
}

/* By now the kernel has only the script's name as it was given, where ".." could fool a glob. */
static __always_inline void add_script(struct osh_lineage *lineage, struct path_text *text,
                                       const char *name)
{
    path_text_join(text, AT_FDCWD, (__u64)name, false);
    if (text->size > OSH_BINARY_PATH_MAX)
        return;
    struct climb_check check = {.path = path_text_string(text)};
    bpf_loop(text->size, check_climb, &check, 0);
    if (check.climbs)
        return;
    mark_if_changed(text, 0);
    lineage_add(lineage, text);
}

/* Without a lineage to inherit, as for osh-init's children, it starts empty. */
static __always_inline struct osh_lineage *lineage_start(__u32 pid, const struct osh_lineage *from)
{
    __u32 only = 0;

    from = from ?: bpf_map_lookup_elem(&empty_lineage, &only);
    if (!from || bpf_map_update_elem(&processes, &pid, from, BPF_ANY))
        bpf_map_delete_elem(&processes, &pid);

    struct osh_lineage *lineage = bpf_map_lookup_elem(&processes, &pid);
    if (lineage) {
        lineage->pid = pid;
        lineage->opens = 0;
    }
    return lineage;
}

/* Called before the process stops being this binary. */
static __always_inline void report_opens(struct osh_lineage *lineage)
{
    struct osh_sandbox *sandbox = current_sandbox();
    struct osh_event event = {.operation = OSH_OP_COUNTED_OPENS, .count = lineage->opens};

    lineage->opens = 0;
    if (sandbox && event.count && lineage->used)
        report(sandbox, &event, lineage, NULL, 0);
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
    if (!in_running_sandbox())
        return 0;

    struct linux_binprm *program = (void *)context->args[2];
    __u32 pid = current_pid();
    struct osh_lineage *lineage = current_lineage();
    struct path_text *text = path_text_get();
    if (!lineage || !text) {
        /* It has no rights at all now, rather than those of the binary that it was. */
        bpf_map_delete_elem(&processes, &pid);
        return 0;
    }
    report_opens(lineage);

    const char *name = BPF_CORE_READ(program, filename);
    if (name != BPF_CORE_READ(program, interp))
        add_script(lineage, text, name);

    struct file *file = BPF_CORE_READ(program, file);
    struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
    path_text_render(text, (__u64)dentry, (__u64)BPF_CORE_READ(file, f_path.mnt));
    if (!BPF_CORE_READ(dentry, d_hash.pprev))
        *path_text_string(text) = '?'; /* deleted, so the name is no longer its own */
    mark_if_changed(text, (__u64)BPF_CORE_READ(file, f_inode));
    lineage_add(lineage, text);
    report_path(text, OSH_OP_EXEC, OSH_ALLOWED);
    return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
    if (!in_running_sandbox())
        return 0;

    struct task_struct *child = (void *)context->args[1];
    __u32 pid = BPF_CORE_READ(child, tgid);
    if (pid != current_pid())
        lineage_start(pid, current_lineage());
    return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(struct bpf_raw_tracepoint_args *context)
{
    if (!current_sandbox())
        return 0;

    struct task_struct *task = (void *)context->args[0];
    __u32 pid = current_pid();
    struct osh_lineage *lineage = current_lineage();
    if (lineage && BPF_CORE_READ(task, signal, live.counter) == 0) {
        report_opens(lineage);
        bpf_map_delete_elem(&processes, &pid);
    }
    return 0;
}
