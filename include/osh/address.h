/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
#pragma once

#include <linux/types.h>

/* In network order. IPv4 is stored mapped, as ::ffff:a.b.c.d. */
struct osh_address {
    __u32 words[4];
};

/*
 * 240.111.0.0/16 is reserved space that osh never routes. A denied name resolves into it, so that
 * the denial at connect can name the host. Its first address stands for the host's loopback.
 */
#define OSH_STAND_IN_NET 0xf06f0000U
#define OSH_STAND_IN_MASK 0xffff0000U
#define OSH_HOST_LOOPBACK (OSH_STAND_IN_NET + 1)

/*
 * Each address of its upper half stands for one listed name that only the upstream proxy can
 * resolve. The first stands for any such name.
 */
#define OSH_UNRESOLVED_NET (OSH_STAND_IN_NET + 0x8000)
#define OSH_UNRESOLVED_COUNT 0x8000U
