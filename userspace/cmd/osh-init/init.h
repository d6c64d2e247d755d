/* osh-init: process 1 of a sandbox. It builds the view, gives up root, starts commands and reaps.
 */
#pragma once

#include "base/io.h"
#include "osh/init.h"
#include "sandbox/spec.h"

/* Landlock cannot keep a name from being made, so these ones are moved aside as they appear. */
struct git_watch {
    int changes; /* inotify, or -1 where there is nothing to watch */
    char **barred;
    size_t count;
};

void git_watch_start(struct git_watch *watch, const struct sandbox_spec *spec);
void git_watch_check(const struct git_watch *watch);

struct init {
    struct sandbox_spec spec;
    int control; /* -1 while no oshd runs */
    int doorbell;
    int mounts; /* the mount table, to poll for changes */
    struct git_watch git;
    struct osh_init_message built;
    /* Holding the proxy's sockets here keeps their ports from ever passing to anyone else. */
    struct fd_list built_fds;
};

/* Binds the proxy's sockets, and adds them and their ports to what is reported as built. */
int services_bind(struct init *init, struct error *error);

/* Returns the command's pid, and its terminal's master or -1. */
pid_t command_start(const struct osh_session_message *request, const struct fd_list *fds,
                    int *terminal);

/* Serves oshd and the sessions until the sandbox ends. */
int supervise(struct init *init);
