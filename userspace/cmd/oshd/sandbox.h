/* A sandbox as oshd knows it. */
#pragma once

#include "cmd/oshd/names.h"
#include "cmd/oshd/server.h"
#include "cmd/oshd/watch.h"
#include "compile/compile.h"
#include "ipc/definition.h"
#include "osh/init.h"

enum sandbox_state {
    SANDBOX_STOPPED, /* a lasting one with no init; the next command starts it */
    SANDBOX_BUILDING,
    SANDBOX_RUNNING,
    SANDBOX_ENDING,
};

/* One version of a sandbox's policy. */
struct revision {
    uint32_t number; /* 0 until it is stored */
    json_t *document;
    json_t *unbound; /* what the client replaced in it, kept for the next edit; may be NULL */
    char *origin;    /* how it came about, for the history */
    struct policy *policy;
};

struct proxy {
    struct watch channel;
    int pidfd;
    struct event *wakers[IO_FDS_MAX]; /* on the sandbox's service sockets, while none runs */
    struct event *timer;
    struct calls awaiting_policy;
};

/* What exists only while the sandbox's init does. */
struct runtime {
    struct osh_sandbox *slot;
    pid_t pid;
    struct watch process, control;
    char *doorbell;
    struct authority authority;
    bool has_network;
    bool is_quarantined;
    struct fd_list main_client; /* to tell it of a quarantine */
    struct file_rules rules;
    uint64_t files_fingerprint; /* of what the rules' paths led to when the view was made */
    struct file_layout layout;
    struct compiled compiled;
    struct fd_list services;
    struct proxy proxy;
    struct names names;
};

struct sandbox {
    struct daemon *daemon;
    TAILQ_ENTRY(sandbox) link;
    int64_t id, created;
    char *name;
    bool lasting;
    bool traces_opens, is_detachable;
    enum sandbox_state state;
    struct definition definition;
    struct revision revision;
    struct revision fallback;    /* in force again if the build for a new one fails */
    struct calls awaiting_build; /* those with a descriptor start a command */
    struct runtime runtime;
};

/* sandbox.c: the life of a sandbox. */
struct sandbox *sandbox_find(struct daemon *daemon, const char *name);
struct sandbox *sandbox_new(struct daemon *daemon, int64_t id, const char *name, bool lasting);
char *sandbox_cgroup_name(const struct sandbox *sandbox);
int sandbox_cgroup_write(const struct sandbox *sandbox, const char *file, const char *value);
char *sandbox_kept_directory(const struct sandbox *sandbox);
size_t sandbox_process_count(const struct sandbox *sandbox);
json_t *sandbox_summary(const struct sandbox *sandbox);
void sandbox_fail_waiting(struct sandbox *sandbox, const struct error *error);
/* Ends its processes, and waits for that. */
int sandbox_stop(struct sandbox *sandbox, struct error *error);
/* Stops it, and deletes all but its records. */
int sandbox_remove(struct sandbox *sandbox, struct error *error);

/* supervisor.c: what oshd and a sandbox's init say to each other. */
void sandbox_watch_init(struct sandbox *sandbox, int pidfd, int control);
int sandbox_take_built(struct sandbox *sandbox, const struct osh_init_message *built,
                       struct fd_list *fds, struct error *error);
/* Stores what a later oshd needs to adopt it. */
int sandbox_record_runtime(struct sandbox *sandbox, struct error *error);
/* Answers CALL once the sandbox runs, which it starts if need be. It may free the sandbox. */
void sandbox_serve(struct sandbox *sandbox, struct call *call);
int sandbox_attach(struct sandbox *sandbox, struct call *call, struct error *error);
/* Stops it if nothing runs in it, and says whether it is stopped now. */
bool sandbox_retire(struct sandbox *sandbox);

/* launch.c: starts osh-init. */
int launch_init(struct sandbox *sandbox, struct error *error);
/* Fits the running sandbox's view to RULES, and waits for the new layout. */
int launch_amendment(struct sandbox *sandbox, const struct policy *policy,
                     const struct file_rules *rules, struct file_layout *layout,
                     struct error *error);
int launch_map_all_ids(pid_t pid);
int doorbell_ring(const char *name);

/* revision.c: policies, and how they reach the kernel. */
int revision_parse(json_t *document, json_t *unbound, const char *origin, struct revision *revision,
                   struct error *error);
/* Refuses, by name, what this host cannot enforce. */
int revision_check_host(const struct daemon *daemon, const struct revision *revision,
                        struct error *error);
void revision_clear(struct revision *revision);
int revision_file_rules(const struct sandbox *sandbox, const struct revision *revision,
                        bool has_network, struct file_rules *rules, struct error *error);
/* Brings a running BPF-LSM sandbox's view, too, in line with REVISION. */
int revision_enforce_with_files(struct sandbox *sandbox, const struct revision *revision,
                                bool has_network, struct error *error);
/* Compiles and publishes. On failure the kernel keeps what it had. */
int revision_enforce(struct sandbox *sandbox, const struct revision *revision, struct error *error);
/* Resets the open connections that the kernel no longer allows. */
void revision_end_revoked(const struct sandbox *sandbox);
/* Numbers and stores the sandbox's revision, as the one after PREVIOUS. */
int revision_record(struct sandbox *sandbox, uint32_t previous, struct error *error);
/* Replaces the policy, and answers CALL once everything enforces it. */
int revision_replace(struct sandbox *sandbox, struct revision *next, struct call *call,
                     struct error *error);
/* The same, for the policy without the rules that the kernel has ended. */
void revision_expire(struct sandbox *sandbox);

/* expiry.c: temporary rules. */
void expiry_set_deadlines(const struct sandbox *sandbox, struct osh_generation *next);
/* Has the deadlines looked at again, once the event loop runs. */
void expiry_watch(struct daemon *daemon);
int expiry_next_revision(const struct sandbox *sandbox, struct revision *next, struct error *error);

/* refresh.c: rules name paths, but mounts and Landlock hold on to the files that were there. */
uint64_t refresh_fingerprint(const struct file_rules *rules);
void refresh_before_command(struct sandbox *sandbox);
void refresh_mounts(struct sandbox *sandbox);

/* pinned.c: listed binaries in places that the sandbox can write. */
int pinned_add(struct sandbox *sandbox, const struct policy *policy, struct error *error);
/* Forgets those that POLICY, which may be NULL, does not list. */
void pinned_prune(struct sandbox *sandbox, const struct policy *policy);

/* limits.c: how many processes, and how much memory and CPU. */
void limits_find_controllers(struct daemon *daemon);
uint32_t limits_process_count(const struct policy *policy);
int limits_check(const struct daemon *daemon, const struct policy *policy, struct error *error);
int limits_apply(const struct sandbox *sandbox, const struct policy *policy, struct error *error);

/* quarantine.c: what follows when a sandbox touches something that it must not. */
void quarantine_start(struct sandbox *sandbox);
/* Freezes or kills the sandbox if the kernel has marked it. */
void quarantine_enforce(struct sandbox *sandbox);
int quarantine_release(struct sandbox *sandbox, struct error *error);

/* proxy.c: the sandbox's osh-proxy, started on first use. */
void proxy_await_use(struct sandbox *sandbox);
/* Answers CALL, if there is one, once the proxy enforces it. */
void proxy_send_policy(struct sandbox *sandbox, struct call *call);
void proxy_drain(struct sandbox *sandbox);
void proxy_stop(struct sandbox *sandbox);

/* audit.c: from the kernel's ring to the store. */
int audit_start(struct daemon *daemon, struct error *error);
void audit_drain(struct daemon *daemon);
void audit_count_losses(struct sandbox *sandbox);
void audit_record(struct sandbox *sandbox, struct audit_event *event);
