/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Paths as text, for binaries and reports. Grants are decided without it. */
#pragma once

#include "sandbox.h"

#define PATH_TEXT_BYTES 4096
#define PATH_TEXT_END (PATH_TEXT_BYTES - 1)
#define PATH_SUFFIX_BYTES 3584 /* also the most that is reported; all fits one 8 KiB slab */

/* Written backwards from PATH_TEXT_END, so the text starts at bytes[start]. */
struct path_text {
    __u32 start;
    __u32 size;        /* with the NUL */
    __u32 state_below; /* where the path automaton stood after the text and a slash */
    __u32 reserved;
    char bytes[PATH_TEXT_BYTES + PATH_SUFFIX_BYTES];
};

/* Hooks can be preempted, so their buffer belongs to the task and not to the CPU. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct path_text);
} path_texts SEC(".maps") __weak;

static __always_inline struct path_text *path_text_get(void)
{
    return bpf_task_storage_get(&path_texts, bpf_get_current_task_btf(), NULL,
                                BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline char *path_text_string(struct path_text *text)
{
    return &text->bytes[MASKED(text->start, PATH_TEXT_BYTES)];
}

/*
 * The path as the current task sees it or, with no MOUNT, from the root of its filesystem. A path
 * that is too long, or does not lead to that root, starts with '?' instead of '/'.
 */
int path_text_render(struct path_text *text, __u64 dentry, __u64 vfsmount);

/* What a path argument names, unresolved: NAME alone if absolute, else after its directory. */
int path_text_join(struct path_text *text, int directory_fd, __u64 name, bool in_user_memory);

/* A Unix socket's name of SIZE bytes, with '@' for the NUL that starts an abstract one. */
int path_text_socket(struct path_text *text, __u64 name, __u32 size, bool in_user_memory);

/* Appends OSH_CHANGED_SUFFIX if the path is pinned to another file than INODE, which is 0 for a
 * script. */
int mark_if_changed(struct path_text *text, __u64 inode);

/* Reports an operation of the current process on the path in TEXT, which may be NULL. */
int report_path(struct path_text *text, __u32 operation, __u32 outcome);
