/* What osh-init says with oshd and with each command's client, on SOCK_SEQPACKET pairs. */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <termios.h>

#include "osh/maps.h"

#define OSH_INIT_CONTROL_FD 3
#define OSH_FAILURE_STATUS 125 /* osh itself failed, not the command */

enum osh_init_type {
    /* From oshd. Descriptors: the spec, a socket on which a later oshd calls, and maybe an id map.
     */
    OSH_INIT_BUILD = 1,
    /* From oshd, to a short-lived osh-init. The same, but with the running init's pidfd second. */
    OSH_INIT_AMEND,
    /* To oshd, and again to a later one. Descriptors: the layout, then the proxy's sockets. */
    OSH_INIT_BUILT,
    OSH_INIT_FAILED,
    /* From oshd: the kernel now enforces the policy. */
    OSH_INIT_ENFORCED,
    /* From oshd. Descriptor: a client's session. The sandbox ends with a MAIN session's command. */
    OSH_INIT_SESSION,
    OSH_INIT_MAIN_SESSION,
    OSH_INIT_ATTACH, /* the client takes over a detached main session */
    /* From oshd: end if nothing runs. The reply is ENDED or BUSY. */
    OSH_INIT_RETIRE,
    OSH_INIT_BUSY,
    /* To oshd: the host may have removed or replaced something that was a mount point. */
    OSH_INIT_MOUNTS_CHANGED,
    /* To oshd, before the main session learns of it: nothing is left running. */
    OSH_INIT_ENDED,
};

struct osh_init_message {
    uint32_t type;
    uint16_t proxy_port[OSH_FAMILIES];
    uint16_t resolver_port[OSH_FAMILIES];
    char error[1024];
};

enum osh_stream {
    OSH_STREAM_NULL,
    OSH_STREAM_PIPE,
    OSH_STREAM_TERMINAL, /* the sandbox's own; the caller's never enters */
};

enum osh_session_type {
    /* From the client. Descriptors: fields (arguments, variables), then one for each pipe. */
    OSH_SESSION_RUN = 1,
    OSH_SESSION_RUN_DETACHED, /* init holds the terminal while no client does */
    /* To the client. Descriptors: any terminal's master and, on attaching, what it showed lately.
     */
    OSH_SESSION_STARTED,
    OSH_SESSION_SIGNAL,
    OSH_SESSION_EXITED,      /* the value is a wait status */
    OSH_SESSION_FAILED,      /* the value is an errno */
    OSH_SESSION_REPLACED,    /* another client has attached */
    OSH_SESSION_QUARANTINED, /* from oshd, since init is frozen too; the value says if it was killed
                              */
};

struct osh_session_message {
    uint32_t type;
    int32_t value;
    /* The rest is for RUN. */
    uint32_t streams[3];
    uint32_t umask;
    struct rlimit limits[RLIMIT_NLIMITS];
    struct termios terminal;
    struct winsize window;
};
