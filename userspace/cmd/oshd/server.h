/* The control socket. A connection carries one call at a time. */
#pragma once

#include "cmd/oshd/daemon.h"
#include "ipc/varlink.h"

struct call {
    struct daemon *daemon;
    json_t *parameters;
    struct fd_list fds;
    LIST_ENTRY(call) waiting; /* for whoever will answer it later */

    int socket;
    struct event *readable, *writable;
    struct varlink_buffer buffer;
    json_t *message;
};

LIST_HEAD(calls, call);

int server_start(struct daemon *daemon, int directory, struct error *error);

/* Every call gets exactly one of these, now or later. The first takes the reference to RESULT. */
void call_reply(struct call *call, json_t *result);
void call_fail(struct call *call, const struct error *error);

bool call_is_abandoned(const struct call *call);

/* Runs the call's method. On success the method has answered it, or has arranged to. */
int method_run(struct call *call, const char *method, struct error *error);

/* Answers the calls that wait for new events. */
void followers_serve(struct daemon *daemon);
