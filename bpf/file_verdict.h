/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* What the BPF-LSM hooks share: the verdict on a file that the rule trie alone does not allow. */
#pragma once

#include "file_rules.h"
#include "path_text.h"

#define CHANGEABLE (OSH_RIGHT_WRITE | MATCH_PARENT_WRITABLE)

/* A hook's argument, typed by the kernel's own description of the hook. */
#define ARGUMENT(type, position) ((type)arguments[position])

/* NULL for a process that these hooks leave alone. */
static __always_inline struct osh_sandbox *lsm_sandbox(void)
{
    struct osh_sandbox *sandbox = current_sandbox();
    return sandbox && sandbox->backend == OSH_BACKEND_BPF_LSM ? sandbox : NULL;
}

/* Overlayfs repeats each judged operation on its layers, as whoever mounted it. */
static __always_inline bool acts_for_overlay(void)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    return BPF_CORE_READ(task, cred, euid.val) != BPF_CORE_READ(task, real_cred, euid.val);
}

/* The barrier keeps this a branch. As arithmetic, the verifier would lose the result's range. */
static __always_inline int denial(int refused)
{
    if (!refused)
        return 0;
    barrier();
    return -EACCES;
}

/* A function takes five arguments at most. */
#define ASKING(operation, needed, barred) ((operation) << 16 | (barred) << 8 | (needed))

/* Applies the patterns, and reports. */
int file_refused(__u64 generation, __u64 dentry, __u64 vfsmount, __u32 match, __u32 asking);

/* What the patterns say of a path, by enum osh_path_word. */
struct findings {
    __u64 words[OSH_WORD_BINARY + 1];
};

/* Sets text->state_below too. A text with no leading slash gets no findings. */
int patterns_find(__u64 generation, struct path_text *text, struct findings *findings);

/* Moves the process from OSH_TRUST_INTACT to WANTED, and returns whether it is there now. */
static __always_inline bool trust_settle(struct osh_lineage *lineage, enum osh_trust wanted)
{
    __u32 was = __sync_val_compare_and_swap(&lineage->trust, OSH_TRUST_INTACT, wanted);
    return was == OSH_TRUST_INTACT || was == wanted;
}
