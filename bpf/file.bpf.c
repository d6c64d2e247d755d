/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* The BPF-LSM back end: every hook through which a sandbox reads or changes a file. */
#include <linux/fiemap.h>
#include <linux/fs.h>

#include "file_verdict.h"

/* Set from BTF before loading: newer kernels pass inode_setattr an id map first. */
const volatile bool setattr_takes_id_map;

/* The match must have all of the bits in NEEDED and none of those in BARRED. */
static __always_inline int judge(const struct dentry *dentry, const struct path *by_way_of,
                                 __u32 operation, __u32 needed, __u32 barred)
{
    const struct osh_sandbox *sandbox = lsm_sandbox();
    if (!sandbox)
        return 0;

    __u64 generation = generation_of(sandbox);
    __u64 mount = by_way_of ? (__u64)BPF_CORE_READ(by_way_of, mnt) : 0;
    __u64 object = as_number(dentry);
    __u32 match = file_match(generation, object, mount);
    /* A rename has to look at its patterns, whatever their kind. */
    if ((match & (needed | barred | MATCH_MAY_BE_DENIED)) == needed && !sandbox->mode &&
        operation != OSH_OP_RENAME)
        return 0;
    return denial(
        file_refused(generation, object, mount, match, ASKING(operation, needed, barred)));
}

/* As file_match for short paths, but with the plain loads that a hook's typed pointers allow. */
static __noinline int open_file_match(__u64 generation, const struct file *file)
{
    const struct vfsmount *mount = file->f_path.mnt;
    const struct dentry *root = mount->mnt_root;
    const struct dentry *dentry = file->f_path.dentry;
    struct trail trail;

    trail_enter_by_mount(&trail, as_number(mount));
#pragma unroll
    for (__u32 depth = 0; depth < TRAIL_NAMES; depth++) {
        if (dentry == root) {
            trail.depth = depth;
            return trail_match(generation, &trail);
        }
        trail.names[depth] = trail_name(dentry->d_name.name, dentry->d_name.len);
        dentry = dentry->d_parent;
    }
    return MATCH_UNDECIDED;
}

SEC("lsm/file_open")
int on_open(__u64 *arguments)
{
    const struct osh_sandbox *sandbox = lsm_sandbox();
    if (!sandbox)
        return 0;

    const struct file *file = ARGUMENT(struct file *, 0);
    __u32 flags = file->f_flags;
    __u32 needed = flags & (O_ACCMODE | O_TRUNC) ? OSH_RIGHT_WRITE : OSH_RIGHT_READ;
    __u64 generation = generation_of(sandbox);
    __u32 match = open_file_match(generation, file);
    if ((match & (needed | MATCH_MAY_BE_DENIED)) != needed || sandbox->mode) {
        __u64 dentry = as_number(file->f_path.dentry), mount = as_number(file->f_path.mnt);
        __u32 reading = flags & FMODE_EXEC ? OSH_OP_EXEC : OSH_OP_READ;
        if (match & MATCH_UNDECIDED)
            match = file_match(generation, dentry, mount);
        if (file_refused(generation, dentry, mount, match,
                         ASKING(needed == OSH_RIGHT_WRITE ? OSH_OP_WRITE : reading, needed, 0)))
            return -EACCES;
    }

    const struct task_struct *task = bpf_get_current_task_btf();
    struct osh_lineage *lineage = task->cred == task->real_cred ? lineage_of(task->tgid) : NULL;
    if (lineage)
        __sync_fetch_and_add(&lineage->opens, 1);
    return 0;
}

/* For the hooks that take a directory and an entry in it. */
#define ENTRY_HOOK(hook, operation, barred)                                               \
    SEC("lsm/path_" #hook)                                                                \
    int on_##hook(__u64 *arguments)                                                       \
    {                                                                                     \
        return judge(ARGUMENT(struct dentry *, 1), ARGUMENT(struct path *, 0), operation, \
                     CHANGEABLE, barred);                                                 \
    }

ENTRY_HOOK(mknod, OSH_OP_CREATE, 0)
ENTRY_HOOK(mkdir, OSH_OP_CREATE, 0)
ENTRY_HOOK(symlink, OSH_OP_CREATE, MATCH_HOLDS_RULES)
ENTRY_HOOK(unlink, OSH_OP_REMOVE, 0)
ENTRY_HOOK(rmdir, OSH_OP_REMOVE, 0)

/* Both names must be writable, so a file gains nothing from its new one. */
SEC("lsm/path_link")
int on_link(__u64 *arguments)
{
    const struct path *directory = ARGUMENT(struct path *, 1);

    return judge(ARGUMENT(struct dentry *, 0), directory, OSH_OP_LINK, OSH_RIGHT_WRITE, 0)
               ?: judge(ARGUMENT(struct dentry *, 2), directory, OSH_OP_LINK, CHANGEABLE,
                        MATCH_HOLDS_RULES);
}

static __always_inline bool is_directory(const struct dentry *dentry)
{
    return (BPF_CORE_READ(dentry, d_inode, i_mode) & S_IFMT) == S_IFDIR;
}

SEC("lsm/path_rename")
int on_rename(__u64 *arguments)
{
    const struct dentry *old = ARGUMENT(struct dentry *, 1), *new = ARGUMENT(struct dentry *, 3);
    struct path_text *text = lsm_sandbox() ? path_text_get() : NULL;

    if (judge(old, ARGUMENT(struct path *, 0), OSH_OP_RENAME, CHANGEABLE, MATCH_HOLDS_RULES))
        return -EACCES;
    __u32 state_before = text ? text->state_below : 0;
    if (judge(new, ARGUMENT(struct path *, 2), OSH_OP_RENAME, CHANGEABLE, MATCH_HOLDS_RULES))
        return -EACCES;

    /* The patterns must say the same of all that a directory holds, under either name. */
    if (!text || text->state_below == state_before || !(is_directory(old) || is_directory(new)))
        return 0;
    report_path(text, OSH_OP_RENAME, OSH_DENIED_HOLDS_RULES);
    return -EACCES;
}

static __always_inline int judge_attributes(const struct dentry *dentry)
{
    return judge(dentry, NULL, OSH_OP_CHANGE_ATTRIBUTES, OSH_RIGHT_WRITE, 0);
}

/* Covers chmod, chown, times and truncate. */
SEC("lsm/inode_setattr")
int on_setattr(__u64 *arguments)
{
    const struct dentry *dentry = ARGUMENT(struct dentry *, 0);
    const struct iattr *change = ARGUMENT(struct iattr *, 1);

    barrier_var(change);
    if (setattr_takes_id_map) {
        dentry = (void *)change;
        change = ARGUMENT(struct iattr *, 2);
    }
    __u32 fields = BPF_CORE_READ(change, ia_valid);

    /* These two follow from writing to a file that was opened for it. */
    if ((fields & ATTR_FORCE) || (fields & (ATTR_FILE | ATTR_SIZE)) == (ATTR_FILE | ATTR_SIZE))
        return 0;
    /* Seccomp refuses the other set-id bits, but cannot see that this is no directory. */
    if ((fields & ATTR_MODE) && (BPF_CORE_READ(change, ia_mode) & S_ISGID) && lsm_sandbox() &&
        !is_directory(dentry) && !acts_for_overlay())
        return -EPERM;
    return judge_attributes(dentry);
}

#define ATTRIBUTE_HOOK(hook)                                   \
    SEC("lsm/inode_" #hook)                                    \
    int on_##hook(__u64 *arguments)                            \
    {                                                          \
        return judge_attributes(ARGUMENT(struct dentry *, 1)); \
    }

ATTRIBUTE_HOOK(setxattr)
ATTRIBUTE_HOOK(removexattr)
/* Before Linux 6.2 these two do not exist, and ACLs go through the two above. */
ATTRIBUTE_HOOK(set_acl)
ATTRIBUTE_HOOK(remove_acl)

static __always_inline bool ioctl_only_asks(__u32 command)
{
    return _IOC_DIR(command) == _IOC_READ || _IOC_TYPE(command) == 'T' /* terminal probes */ ||
           command == FS_IOC_FIEMAP || command == FIGETBSZ;
}

/* Filesystems take changes (flags, subvolumes, verity) through descriptors opened for reading. */
SEC("lsm/file_ioctl")
int on_ioctl(__u64 *arguments)
{
    if (!lsm_sandbox())
        return 0;

    const struct file *file = ARGUMENT(struct file *, 0);
    __u32 type = file->f_inode->i_mode & S_IFMT;
    if ((type != S_IFREG && type != S_IFDIR) || ioctl_only_asks(arguments[1]))
        return 0;
    return judge(file->f_path.dentry, &file->f_path, OSH_OP_CHANGE_ATTRIBUTES, OSH_RIGHT_WRITE, 0);
}
