/* oshd: owns the maps and the database, and starts each sandbox's init and proxy. */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>

#include "cmd/oshd/authority.h"
#include "cmd/oshd/mirrors.h"
#include "cmd/oshd/settings.h"
#include "kernel/kernel.h"
#include "store/store.h"

struct daemon {
    char *directory;
    char *init_program, *proxy_program;
    struct settings settings;
    struct mirrors mirrors;
    const char *trust_file; /* the host's CA bundle, with the certificates of ca_file */
    struct event_base *loop;
    struct kernel kernel;
    struct store *store;

    enum osh_backend backend;
    struct error lsm_problem; /* why the back end is not BPF-LSM */
    bool has_pids_controller, has_memory_controller, has_cpu_controller;
    int id_map;                 /* -1 until a sandbox needs it */
    struct authority authority; /* made ahead, for the next sandbox */

    TAILQ_HEAD(, sandbox) sandboxes;
    struct sandbox *by_slot[OSH_SLOTS];
    LIST_HEAD(, call) followers; /* `osh logs --follow`, waiting for more */

    struct ring_buffer *ring;
    struct event *tick;
    unsigned idle_ticks;
    unsigned ticks_until_collection; /* 0 if no generation has been retired */
    bool is_stopping;
};

const char *backend_name(enum osh_backend backend);

/* Loads the programs, with the best back end that really denies a call. */
int backend_choose(struct daemon *daemon, struct error *error);

/* Takes over the stored sandboxes, and the running ones that an earlier oshd left. */
int adopt_sandboxes(struct daemon *daemon, struct error *error);

/* There is work for the timer: events to store, or things to take out of the kernel. */
void daemon_wake(struct daemon *daemon);
void daemon_retire_generation(struct daemon *daemon);
