/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Under BPF-LSM, a Unix socket may talk only to its own sandbox's, and to those listed. */
#include "file_verdict.h"

VERIFIED_ALONE int refuse_peer(__u64 peer)
{
    struct unix_address *address = BPF_CORE_READ((struct unix_sock *)peer, addr);
    struct path_text *text = path_text_get();
    __u32 family_size = sizeof(__u16);
    path_text_socket(
        text, (__u64)address + bpf_core_field_offset(struct unix_address, name) + family_size,
        BPF_CORE_READ(address, len) - family_size, false);
    report_path(text, OSH_OP_UNIX_CONNECT, OSH_DENIED);
    return true;
}

static __always_inline int judge_peer(struct sock *peer)
{
    const struct osh_sandbox *sandbox = lsm_sandbox();
    if (!sandbox || BPF_CORE_READ(peer, sk_cgrp_data.cgroup, kn, id) == sandbox->cgroup_id)
        return 0;

    /* The peer's mount is one of the host's, so its file is looked up by filesystem. */
    __u64 dentry = (__u64)BPF_CORE_READ((struct unix_sock *)peer, path.dentry);
    if (dentry && !(sandbox->mode & OSH_MODE_QUARANTINED) &&
        (file_match(generation_of(sandbox), dentry, 0) & OSH_RIGHT_CONNECT))
        return 0;
    return denial(refuse_peer((__u64)peer));
}

SEC("lsm/unix_stream_connect")
int on_unix_connect(__u64 *arguments)
{
    return judge_peer((void *)as_number((void *)arguments[1]));
}

SEC("lsm/unix_may_send")
int on_unix_send(__u64 *arguments)
{
    return judge_peer((void *)as_number(((struct socket *)arguments[1])->sk));
}
