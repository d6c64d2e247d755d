/*
 * What oshd and a sandbox's osh-proxy say to each other: one fixed-layout record a packet, on a
 * SOCK_SEQPACKET pair. oshd trusts none of it.
 *
 * oshd starts "osh-proxy UID" as root, in the directory that is to be its /etc and with the channel
 * as descriptor OSH_PROXY_CHANNEL_FD, and sends START, an ANSWER with id 0 for each name that the
 * sandbox already knows, then POLICY. The proxy serves from then on, and exits when the channel
 * closes.
 */
#pragma once

#include "osh/caller.h"

#define OSH_PROXY_CHANNEL_FD 3
#define OSH_NAME_BYTES 256
#define OSH_NAME_ADDRESSES_MAX 32 /* in one answer */

/* What oshd remembers of a sandbox's answers. A storage service gives new addresses each time. */
#define OSH_NAMES_MAX 4096
#define OSH_NAME_BINDINGS_MAX 1024
#define OSH_BINDINGS_MAX 16384

enum osh_proxy_type {
    /* To the proxy. Descriptors: the CA's key and certificate as PEM; the PEM bundle that servers
     * are verified against; the host's config.json; then the sandbox's TCP listeners and UDP
     * resolver sockets. */
    OSH_PROXY_START = 1,
    /* To the proxy. Descriptor: the policy as JSON. It replies ENFORCING with the same id. */
    OSH_PROXY_POLICY,
    OSH_PROXY_ENFORCING,
    /* From the proxy: the sandbox asked for this name. It carries the real addresses if the policy
     * lists the name, and none otherwise; or OSH_UNRESOLVED_NET, to leave the name to the upstream
     * proxy. oshd replies ANSWER with the same id. */
    OSH_PROXY_RESOLVED,
    /* To the proxy: the addresses to give out, which the kernel now knows under this name. */
    OSH_PROXY_ANSWER,
    /* From the proxy: a line for the audit trail. */
    OSH_PROXY_EVENT,
};

struct osh_proxy_header {
    __u32 type;
    __u32 id;
};

struct osh_proxy_name {
    struct osh_proxy_header header;
    char name[OSH_NAME_BYTES]; /* lower case, no trailing dot */
    __u32 count;
    __u32 rebound; /* a bit for each address of this host's own that came from a nameserver */
    struct osh_address addresses[OSH_NAME_ADDRESSES_MAX];
};

enum osh_proxy_event_kind {
    OSH_PROXY_EVENT_NET,
    OSH_PROXY_EVENT_HTTP,
    OSH_PROXY_EVENT_DNS,
};

enum osh_proxy_event_action {
    OSH_PROXY_ALLOW,
    OSH_PROXY_DENY,
    OSH_PROXY_AUDIT,
};

/* oshd takes up to OSH_PROXY_EVENTS_MAX of these in one packet. */
#define OSH_PROXY_EVENTS_MAX 32

struct osh_proxy_event {
    struct osh_proxy_header header;
    __u16 kind;
    __u16 action;
    __u32 pid;
    __u32 count; /* identical events that this one stands for */
    char binary[OSH_BINARY_PATH_MAX];
    char target[768]; /* "host:port", or "METHOD https://host/path" with no query */
    char rule[128];
    char reason[256];
};
