/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* What the kernel programs report through the ring buffer. */
#pragma once

#include "osh/address.h"

enum osh_operation {
    OSH_OP_READ,
    OSH_OP_WRITE,
    OSH_OP_CREATE,
    OSH_OP_REMOVE,
    OSH_OP_RENAME,
    OSH_OP_LINK,
    OSH_OP_CHANGE_ATTRIBUTES,
    OSH_OP_EXEC,
    OSH_OP_MAP_CODE,
    OSH_OP_COUNTED_OPENS,
    OSH_OP_UNIX_CONNECT,
    OSH_OP_CONNECT,
    OSH_OP_SEND,
    OSH_OP_SOCKET,
    OSH_OPERATIONS,
};

enum osh_outcome {
    OSH_ALLOWED,
    OSH_DENIED,
    OSH_DENIED_UNCONFIRMED, /* a call failed as Landlock makes it fail; the path is as given */
    OSH_DENIED_UNDECIDED,   /* state was missing, or past a limit */
    OSH_DENIED_HOLDS_RULES, /* moving or replacing this directory would move the rules below it */
    OSH_DENIED_BY_PATTERN,
    OSH_DENIED_QUARANTINE,
    OSH_DENIED_EXEC,
    OSH_DENIED_TRUST_LOST,
    OSH_DENIED_TRUST_USED,
    OSH_DENIED_HOST_LOOPBACK,
    OSH_DENIED_SERVER_NAME,
    OSH_DENIED_REVOKED,
    OSH_OUTCOMES,
};

/* Followed by lineage_size bytes of the caller's paths, then by text_size bytes of text. */
struct osh_event {
    __u64 cgroup_id;
    __u64 boot_ns;
    __u32 pid;
    __u8 operation;
    __u8 outcome;
    __u16 lineage_size;
    __u16 binary;    /* offset in the lineage */
    __u16 text_size; /* a path or a server name */
    union {
        __u32 count;  /* of opens */
        __u32 device; /* with a cookie, the interface that the socket is bound to */
    };
    struct osh_address address;
    __u16 port;
    /* Where cookie is set, oshd ends that socket so that the client need not time out. */
    __u16 local_port;
    __u32 is_ipv6_socket;
    __u64 cookie;
    struct osh_address local_address;
};
