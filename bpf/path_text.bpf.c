/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
#include "path_text.h"

#include "report.h"

#define NAME_BYTES 256

char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct ascent {
    struct path_text *text;
    struct dentry *dentry;
    struct mount *mount;
    struct dentry *mount_root;
    struct dentry *root;
    struct mount *root_mount;
    bool reached_root;
};

/* The fields that a step needs all lie at the start of a dentry, and each read has its price. */
struct dentry_head {
    __u64 words[16];
};

#define HEAD_FIELD(head, type, field) \
    (*(type *)((void *)(head) + bpf_core_field_offset(struct dentry, field)))

static __always_inline bool prepend_name(struct path_text *text, const struct dentry_head *head)
{
    __u32 length = HEAD_FIELD(head, __u32, d_name.len);

    if (length >= NAME_BYTES || length + 2 > text->start)
        return false;
    text->start -= length;
    bpf_probe_read_kernel(path_text_string(text), MASKED(length, NAME_BYTES),
                          HEAD_FIELD(head, void *, d_name.name));
    text->start--;
    *path_text_string(text) = '/';
    return true;
}

static long ascend(__u32 step, struct ascent *ascent)
{
    struct dentry *dentry = ascent->dentry;
    struct mount *mount = ascent->mount;
    struct dentry_head head;

    if (mount && dentry == ascent->root && mount == ascent->root_mount) {
        ascent->reached_root = true;
        return 1;
    }
    if (mount && dentry == ascent->mount_root) {
        struct mount *outer = BPF_CORE_READ(mount, mnt_parent);
        ascent->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
        ascent->mount = outer;
        ascent->mount_root = BPF_CORE_READ(outer, mnt.mnt_root);
        return outer == mount;
    }

    bpf_probe_read_kernel(&head, sizeof(head), dentry);
    struct dentry *parent = HEAD_FIELD(&head, struct dentry *, d_parent);
    if (!mount && parent == dentry) {
        ascent->reached_root = true;
        return 1;
    }
    __u32 changes = HEAD_FIELD(&head, __u32, d_seq.seqcount.sequence);
    __u32 start = ascent->text->start;
    bool fits = prepend_name(ascent->text, &head);
    if ((changes & 1) || changes != BPF_CORE_READ(dentry, d_seq.seqcount.sequence)) {
        /* A rename tore the name, so read it again. */
        ascent->text->start = start;
        return 0;
    }
    ascent->dentry = parent;
    return !fits || parent == dentry;
}

VERIFIED_ALONE int path_text_render(struct path_text *text, __u64 dentry, __u64 vfsmount)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    struct fs_struct *fs = BPF_CORE_READ(task, fs);
    struct ascent ascent = {
        .text = text,
        .dentry = (void *)dentry,
        .mount = vfsmount ? real_mount((void *)vfsmount) : NULL,
        .mount_root = BPF_CORE_READ((struct vfsmount *)vfsmount, mnt_root),
        .root = BPF_CORE_READ(fs, root.dentry),
        .root_mount = real_mount(BPF_CORE_READ(fs, root.mnt)),
    };

    if (!text)
        return 0;
    text->start = PATH_TEXT_END;
    text->bytes[PATH_TEXT_END] = '\0';
    bpf_loop(PATH_TEXT_BYTES, ascend, &ascent, 0);
    if (!ascent.reached_root || text->start == PATH_TEXT_END) {
        text->start--;
        *path_text_string(text) = ascent.reached_root ? '/' : '?';
    }
    text->size = PATH_TEXT_BYTES - text->start;
    return 0;
}

static __always_inline struct path *directory_of(int fd)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    struct file *file = NULL;

    if (fd == AT_FDCWD)
        return (void *)BPF_CORE_READ(task, fs) + bpf_core_field_offset(struct fs_struct, pwd);
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    if ((unsigned)fd < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
    return (void *)file + bpf_core_field_offset(struct file, f_path);
}

static __always_inline long read_string(char *to, __u32 size, __u64 from, bool in_user_memory)
{
    return in_user_memory ? bpf_probe_read_user_str(to, size, (void *)from)
                          : bpf_probe_read_kernel_str(to, size, (void *)from);
}

VERIFIED_ALONE int path_text_join(struct path_text *text, int directory_fd, __u64 name,
                                  bool in_user_memory)
{
    struct path *directory = directory_of(directory_fd);

    if (!text)
        return 0;
    path_text_render(text, (__u64)BPF_CORE_READ(directory, dentry),
                     (__u64)BPF_CORE_READ(directory, mnt));

    char first[3] = {};
    read_string(first, sizeof(first), name, in_user_memory);
    if (first[0] == '\0')
        return 0;
    if (first[0] == '.' && first[1] == '/')
        name += 2;
    if (first[0] == '/' || text->size == sizeof("/")) {
        text->start = PATH_TEXT_END;
        text->size = 1;
    }
    text->bytes[PATH_TEXT_END] = '/';
    long size = read_string(&text->bytes[PATH_TEXT_BYTES], PATH_SUFFIX_BYTES,
                            name + (first[0] == '/'), in_user_memory);
    if (size > 0)
        text->size += size;
    return 0;
}

VERIFIED_ALONE int path_text_socket(struct path_text *text, __u64 name, __u32 size,
                                    bool in_user_memory)
{
    if (!text)
        return 0;
    if (in_user_memory)
        bpf_probe_read_user(text->bytes, MASKED(size, NAME_BYTES), (void *)name);
    else
        bpf_probe_read_kernel(text->bytes, MASKED(size, NAME_BYTES), (void *)name);
    if (text->bytes[0] == '\0')
        text->bytes[0] = '@';
    text->start = 0;
    text->size = MASKED(size, NAME_BYTES);
    return 0;
}

VERIFIED_ALONE int report_path(struct path_text *text, __u32 operation, __u32 outcome)
{
    struct osh_sandbox *sandbox = current_sandbox();
    struct osh_event event = {
        .pid = current_pid(),
        .operation = operation,
        .outcome = outcome,
    };

    if (!sandbox)
        return 0;
    if (!text) {
        report(sandbox, &event, current_lineage(), NULL, 0);
        return 0;
    }
    event.text_size = text->size;
    report(sandbox, &event, current_lineage(), path_text_string(text), PATH_SUFFIX_BYTES);
    return 0;
}
