/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Keeps a sandbox from putting its own program at a listed binary's path. */
#include "path_text.h"

#define NANOSECONDS 1000000000ULL
#define CTIME_NANOSECOND_BITS 0x7fffffff /* newer kernels keep a flag above them */

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 16384);
    __type(key, struct osh_pinned_key);
    __type(value, struct osh_pinned_binary);
} pinned_binaries SEC(".maps");

static __always_inline __u64 changed_ns(const struct inode *inode)
{
    const struct inode___before_6_11 *older = (const void *)inode;
    const struct inode___before_6_6 *oldest = (const void *)inode;

    if (bpf_core_field_exists(inode->i_ctime_sec))
        return BPF_CORE_READ(inode, i_ctime_sec) * NANOSECONDS +
               (BPF_CORE_READ(inode, i_ctime_nsec) & CTIME_NANOSECOND_BITS);
    if (bpf_core_field_exists(older->__i_ctime))
        return BPF_CORE_READ(older, __i_ctime.tv_sec) * NANOSECONDS +
               BPF_CORE_READ(older, __i_ctime.tv_nsec);
    return BPF_CORE_READ(oldest, i_ctime.tv_sec) * NANOSECONDS +
           BPF_CORE_READ(oldest, i_ctime.tv_nsec);
}

/* The key is too large for the stack. It goes at the buffer's start, which no binary's path
 * reaches. */
static __always_inline struct osh_pinned_binary *find_pin(__u64 cgroup_id)
{
    struct path_text *text = path_text_get();
    if (!text)
        return NULL;

    struct osh_pinned_key *key = (void *)text->bytes;
    __builtin_memset(key, 0, sizeof(*key));
    key->cgroup_id = cgroup_id;
    bpf_probe_read_kernel_str(key->path, sizeof(key->path), path_text_string(text));
    return bpf_map_lookup_elem(&pinned_binaries, key);
}

VERIFIED_ALONE int mark_if_changed(struct path_text *text, __u64 inode)
{
    const struct osh_sandbox *sandbox = current_sandbox();
    if (!text || !sandbox || !sandbox->has_pinned_binaries || text->size > OSH_BINARY_PATH_MAX)
        return 0;
    struct osh_pinned_binary *pin = find_pin(sandbox->cgroup_id);
    if (!pin)
        return 0;

    __u64 changed = inode ? changed_ns((void *)inode) : OSH_PINNED_SCRIPT;
    __u64 size = inode ? BPF_CORE_READ((struct inode *)inode, i_size) : 0;
    if (!pin->changed_ns) {
        __sync_val_compare_and_swap(&pin->size, 0, size);
        __sync_val_compare_and_swap(&pin->changed_ns, 0, changed);
    }
    if (pin->changed_ns == changed && pin->size == size)
        return 0;

    /* Globs still match, as they would a new name. */
    char *end = path_text_string(text) + MASKED(text->size - 1, OSH_BINARY_PATH_MAX);
    __builtin_memcpy(end, OSH_CHANGED_SUFFIX, sizeof(OSH_CHANGED_SUFFIX));
    text->size += sizeof(OSH_CHANGED_SUFFIX) - 1;
    return 0;
}
