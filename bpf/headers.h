/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* What the packet programs need from a packet's IP and TCP or UDP headers. */
#pragma once

#include <linux/if_ether.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/tcp.h>

#include "socket.h"

struct headers {
    struct end from, to;
    __u32 payload; /* offset */
    __u32 sequence;
    bool tcp, syn, ack, reset, urgent;
};

VERIFIED_ALONE int headers_read(struct __sk_buff *packet, struct headers *headers)
{
    struct tcphdr transport = {}; /* a UDP header starts with the same two ports */
    __u32 offset, protocol;

    if (!headers)
        return false;
    if (packet->protocol == bpf_htons(ETH_P_IP)) {
        struct iphdr ip;
        if (bpf_skb_load_bytes(packet, 0, &ip, sizeof(ip)))
            return false;
        headers->from.address = ipv4_address(ip.saddr);
        headers->to.address = ipv4_address(ip.daddr);
        offset = ip.ihl * 4;
        protocol = ip.protocol;
    } else {
        struct ipv6hdr ip;
        if (bpf_skb_load_bytes(packet, 0, &ip, sizeof(ip)))
            return false;
        __builtin_memcpy(&headers->from.address, &ip.saddr, sizeof(ip.saddr));
        __builtin_memcpy(&headers->to.address, &ip.daddr, sizeof(ip.daddr));
        offset = sizeof(ip);
        protocol = ip.nexthdr;
    }
    headers->tcp = protocol == IPPROTO_TCP;
    if ((!headers->tcp && protocol != IPPROTO_UDP) ||
        bpf_skb_load_bytes(packet, offset, &transport,
                           headers->tcp ? sizeof(transport) : offsetof(struct tcphdr, seq)))
        return false;
    headers->from.port = bpf_ntohs(transport.source);
    headers->to.port = bpf_ntohs(transport.dest);
    headers->payload = offset + transport.doff * 4;
    headers->sequence = bpf_ntohl(transport.seq);
    headers->syn = transport.syn;
    headers->ack = transport.ack;
    headers->reset = transport.rst;
    headers->urgent = transport.urg;
    return true;
}

static __noinline bool is_bare_reset(struct __sk_buff *packet)
{
    struct headers headers = {};

    return headers_read(packet, &headers) && headers.reset && packet->len == headers.payload;
}
