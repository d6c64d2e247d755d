/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Who is asking: kept by the kernel for each process, and handed to the proxy with a connection. */
#pragma once

#include "osh/address.h"

#define OSH_LINEAGE_BYTES 2048
#define OSH_BINARY_PATH_MAX 512

/* by_binary grants go to a binary's own code, so foreign code and such a grant exclude each other.
 */
enum osh_trust {
    OSH_TRUST_INTACT,
    OSH_TRUST_USED,
    OSH_TRUST_LOST,
};

struct osh_lineage {
    __u32 pid;        /* as the host sees it */
    __u16 used;       /* bytes of paths */
    __u16 binary;     /* offset in paths of the running executable */
    __u32 overflowed; /* a path did not fit, so no rule applies */
    __u32 trust;      /* an enum osh_trust, kept under BPF-LSM */
    __u64 opens;      /* allowed since they were last reported */
    /*
     * Each distinct executable and script of this process and its ancestors, NUL-terminated. One
     * that does not start with '/' stands for a file with no name, and matches no pattern.
     */
    char paths[OSH_LINEAGE_BYTES + OSH_BINARY_PATH_MAX];
};

/*
 * getsockopt(OSH_SOL, OSH_SO_CALLER) on a connection that the proxy has accepted. It fails unless
 * the kernel itself sent that connection there.
 */
#define OSH_SOL 0x6f7368
#define OSH_SO_CALLER 1

struct osh_caller {
    struct osh_lineage lineage;
    struct osh_address address; /* what the client gave to connect */
    __u32 port;                 /* in host order; 53 is DNS over TCP */
    __u32 reserved;
};
