/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* The few kernel fields that osh reads. libbpf finds their real offsets when it loads us. */
#pragma once

#include <linux/bpf.h>
#include <linux/errno.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct qstr {
    __u32 len;
    const unsigned char *name;
};

struct hlist_bl_node {
    struct hlist_bl_node **pprev;
};

struct super_block {
    __u32 s_dev;
    unsigned long s_flags;
};

struct seqcount {
    unsigned int sequence;
};

struct seqcount_spinlock {
    struct seqcount seqcount;
};

struct dentry {
    struct seqcount_spinlock d_seq;
    struct inode *d_inode;
    struct hlist_bl_node d_hash;
    struct dentry *d_parent;
    struct qstr d_name;
    struct super_block *d_sb;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
    int mnt_id;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct inode {
    unsigned short i_mode;
    long long i_size;
    __s64 i_ctime_sec;
    __u32 i_ctime_nsec;
};

struct timespec64 {
    __s64 tv_sec;
    long tv_nsec;
};

struct inode___before_6_11 {
    struct timespec64 __i_ctime;
};

struct inode___before_6_6 {
    struct timespec64 i_ctime;
};

struct file {
    struct inode *f_inode;
    struct path f_path;
    unsigned int f_flags;
    unsigned int f_mode;
};

struct iattr {
    unsigned int ia_valid;
    unsigned short ia_mode;
};

struct fs_struct {
    struct path root;
    struct path pwd;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
};

typedef struct {
    __u32 val;
} kuid_t;

struct cred {
    kuid_t euid;
};

struct mm_struct {
    unsigned long saved_auxv[1];
};

struct vm_area_struct {
    struct file *vm_file;
};

struct task_struct {
    unsigned int ptrace;
    struct mm_struct *mm;
    int pid;
    int tgid;
    const struct cred *real_cred;
    const struct cred *cred;
    struct fs_struct *fs;
    struct files_struct *files;
    struct signal_struct *signal;
};

struct linux_binprm {
    struct file *file;
    const char *filename;
    const char *interp;
};

struct kernfs_node {
    __u64 id;
};

struct cgroup {
    struct kernfs_node *kn;
};

struct sock_cgroup_data {
    struct cgroup *cgroup;
};

struct sock {
    struct sock_cgroup_data sk_cgrp_data;
};

struct socket {
    struct sock *sk;
};

struct sockaddr_un {
    char sun_path[108];
};

struct unix_address {
    int len;
    struct sockaddr_un name[];
};

struct unix_sock {
    struct path path;
    struct unix_address *addr;
};

struct pt_regs {
    unsigned long di, si, dx, r10, orig_ax;
};

#pragma clang attribute pop

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define SOCK_STREAM 1
#define SOCK_DGRAM 2

#define AT_FDCWD (-100)
#define O_ACCMODE 03
#define O_CREAT 0100
#define O_TRUNC 01000
#define O_PATH 010000000
#define S_IFMT 0170000
#define S_IFDIR 0040000
#define S_IFREG 0100000
#define PROT_EXEC 0x4
#define PTRACE_MODE_ATTACH 0x2
#define AT_BASE 7
#define FMODE_EXEC 0x20 /* as it stands in f_flags */
#define SB_NOUSER (1UL << 31)
#define S_ISGID 02000
#define ATTR_MODE (1 << 0)
#define ATTR_SIZE (1 << 3)
#define ATTR_FORCE (1 << 9)
#define ATTR_FILE (1 << 13)

static __always_inline struct mount *real_mount(const struct vfsmount *vfsmount)
{
    return (void *)vfsmount - bpf_core_field_offset(struct mount, mnt);
}
