#include <poll.h>

#include "base/text.h"
#include "cmd/oshd/sandbox.h"
#include "sandbox/spec.h"

#define ANSWER_WAIT_MS 10000

/* Its init has ended or has to. Only a lasting sandbox that was once complete remains. */
static void give_up(struct sandbox *sandbox, const struct error *cause)
{
    bool remains = sandbox->lasting && (sandbox->revision.number || sandbox->fallback.number);
    struct error error;

    sandbox_fail_waiting(sandbox, cause);
    watch_stop(&sandbox->runtime.control);
    if (sandbox->runtime.process.event)
        event_del(sandbox->runtime.process.event);
    if ((remains ? sandbox_stop(sandbox, &error) : sandbox_remove(sandbox, &error)) < 0)
        complain("%s", error.message);
}

static int tell_init(const struct sandbox *sandbox, enum osh_init_type type,
                     const struct fd_list *fds, struct error *error)
{
    struct osh_init_message message = {.type = type};
    ssize_t sent = sandbox->runtime.control.event
                       ? io_send(sandbox->runtime.control.fd, &message, sizeof(message), fds)
                       : -EPIPE;

    return sent < 0 ? error_system(error, (int)sent, "sandbox %s does not answer", sandbox->name)
                    : 0;
}

bool sandbox_retire(struct sandbox *sandbox)
{
    struct pollfd control = {.fd = sandbox->runtime.control.fd, .events = POLLIN};
    struct osh_init_message answer = {0};
    bool mounts_changed = false;
    struct error error;

    if (sandbox->state == SANDBOX_STOPPED)
        return true;
    if (sandbox->state != SANDBOX_RUNNING || !sandbox->lasting || sandbox->runtime.is_quarantined)
        return false;
    bool is_alive = tell_init(sandbox, OSH_INIT_RETIRE, NULL, &error) == 0;
    while (is_alive && poll(&control, 1, ANSWER_WAIT_MS) > 0) {
        is_alive = io_receive(control.fd, &answer, sizeof(answer), NULL) == sizeof(answer) &&
                   answer.type != OSH_INIT_ENDED;
        if (answer.type != OSH_INIT_MOUNTS_CHANGED)
            break;
        mounts_changed = true;
    }
    if (!is_alive)
        return sandbox_stop(sandbox, &error) == 0;
    if (mounts_changed)
        refresh_mounts(sandbox);
    return false;
}

static int pass_session(struct sandbox *sandbox, struct call *call, enum osh_init_type type,
                        struct error *error)
{
    struct fd_list *main_client = &sandbox->runtime.main_client;

    if (sandbox->runtime.is_quarantined)
        return error_set(error, EPERM,
                         "sandbox %s is in quarantine; see osh logs, then osh thaw or osh rm",
                         sandbox->name);
    int r = tell_init(sandbox, type, &call->fds, error);
    if (r == 0 && type != OSH_INIT_SESSION) {
        fd_list_close(main_client);
        *main_client = (struct fd_list){{TAKE_FD(call->fds.fds[0])}, 1};
    }
    return r;
}

static void serve_running(struct sandbox *sandbox, struct call *call, bool is_main)
{
    struct error error;

    if (call->fds.count > 0 &&
        pass_session(sandbox, call, is_main ? OSH_INIT_MAIN_SESSION : OSH_INIT_SESSION, &error) < 0)
        call_fail(call, &error);
    else
        call_reply(call, sandbox_summary(sandbox));
}

int sandbox_attach(struct sandbox *sandbox, struct call *call, struct error *error)
{
    if (!sandbox->is_detachable || sandbox->state != SANDBOX_RUNNING)
        return error_set(error, ENOTTY, "sandbox %s has no command that was started with --detach",
                         sandbox->name);
    int r = pass_session(sandbox, call, OSH_INIT_ATTACH, error);
    if (r == 0)
        call_reply(call, sandbox_summary(sandbox));
    return r;
}

int sandbox_take_built(struct sandbox *sandbox, const struct osh_init_message *built,
                       struct fd_list *fds, struct error *error)
{
    struct runtime *runtime = &sandbox->runtime;

    if (built->type != OSH_INIT_BUILT || fds->count == 0 ||
        layout_read(fds->fds[0], &runtime->layout) < 0)
        return error_set(error, EPROTO, "osh-init's report is malformed");
    for (size_t i = 1; i < fds->count; i++)
        runtime->services.fds[runtime->services.count++] = TAKE_FD(fds->fds[i]);
    memcpy(runtime->slot->proxy_port, built->proxy_port, sizeof(built->proxy_port));
    memcpy(runtime->slot->resolver_port, built->resolver_port, sizeof(built->resolver_port));
    return 0;
}

int sandbox_record_runtime(struct sandbox *sandbox, struct error *error)
{
    struct runtime *runtime = &sandbox->runtime;
    AUTO_JSON json_t *record = json_pack(
        "{s:b, s:I, s:i, s:s, s:b, s:s, s:s, s:o}", "detachable", sandbox->is_detachable, "cgroup",
        (json_int_t)runtime->slot->cgroup_id, "pid", runtime->pid, "doorbell", runtime->doorbell,
        "has_network", runtime->has_network, "ca_key", runtime->authority.key, "ca_certificate",
        runtime->authority.certificate, "names", names_to_json(&runtime->names));

    runtime->names.has_unsaved_bindings = false;
    return store_set_runtime(sandbox->daemon->store, sandbox->id, record, error);
}

static int finish_build(struct sandbox *sandbox, const struct osh_init_message *built,
                        struct fd_list *fds, struct error *error)
{
    struct daemon *daemon = sandbox->daemon;

    if (built->type == OSH_INIT_FAILED)
        return error_set(error, EIO, "%.*s", (int)sizeof(built->error), built->error);
    int r = sandbox_take_built(sandbox, built, fds, error);
    r = r ?: revision_enforce(sandbox, &sandbox->revision, error);
    r = r ?: sandbox_record_runtime(sandbox, error);
    /* Without its record, a later oshd would take it for a stray. */
    if (r == 0)
        r = sandbox->revision.number ? store_commit(daemon->store, false, error)
                                     : revision_record(sandbox, sandbox->fallback.number, error);
    if (r < 0)
        return r;
    if (!daemon->has_pids_controller && (r = launch_map_all_ids(sandbox->runtime.pid)) < 0)
        return error_system(error, r, "cannot set up the sandbox's user namespace");
    sandbox->runtime.slot->mode = sandbox->traces_opens ? OSH_MODE_TRACE : 0;
    daemon->kernel.arena->has_traced |= sandbox->traces_opens;
    __atomic_store_n(&sandbox->runtime.slot->backend, daemon->backend, __ATOMIC_SEQ_CST);
    r = tell_init(sandbox, OSH_INIT_ENFORCED, NULL, error);
    if (r < 0)
        return r;

    revision_clear(&sandbox->fallback);
    sandbox->state = SANDBOX_RUNNING;
    for (struct call *call; (call = LIST_FIRST(&sandbox->awaiting_build));) {
        LIST_REMOVE(call, waiting);
        /* The newest call is first, so the one that made the sandbox is last. */
        serve_running(sandbox, call, !sandbox->lasting && LIST_EMPTY(&sandbox->awaiting_build));
    }
    proxy_await_use(sandbox);
    return 0;
}

static void on_init_message(evutil_socket_t control, short what, void *context)
{
    CLEANUP(fd_list_close) struct fd_list fds = {0};
    struct sandbox *sandbox = context;
    struct osh_init_message message;
    struct error error;

    (void)what;
    ssize_t size = io_receive(control, &message, sizeof(message), &fds);
    if (size == -EAGAIN)
        return;
    if (size == sizeof(message) && sandbox->state == SANDBOX_BUILDING) {
        if (finish_build(sandbox, &message, &fds, &error) < 0)
            give_up(sandbox, &error);
        return;
    }
    if (size == sizeof(message) && message.type != OSH_INIT_ENDED) {
        if (message.type == OSH_INIT_MOUNTS_CHANGED)
            refresh_mounts(sandbox);
        return;
    }
    watch_stop(&sandbox->runtime.control);
    if (!sandbox->lasting)
        sandbox->state = SANDBOX_ENDING;
}

static void on_init_exit(evutil_socket_t pidfd, short what, void *context)
{
    struct sandbox *sandbox = context;
    struct osh_init_message last;
    struct error error;

    (void)pidfd;
    (void)what;
    if (sandbox->runtime.control.event &&
        io_receive(sandbox->runtime.control.fd, &last, sizeof(last), NULL) == sizeof(last) &&
        last.type == OSH_INIT_FAILED)
        error_set(&error, EIO, "%.*s", (int)sizeof(last.error), last.error);
    else
        error_set(&error, EIO, "osh-init ended early; see %s/oshd.log", sandbox->daemon->directory);
    give_up(sandbox, &error);
}

void sandbox_watch_init(struct sandbox *sandbox, int pidfd, int control)
{
    struct daemon *daemon = sandbox->daemon;

    evutil_make_socket_nonblocking(control);
    watch_start(&sandbox->runtime.control, daemon->loop, control, on_init_message, sandbox);
    watch_start(&sandbox->runtime.process, daemon->loop, pidfd, on_init_exit, sandbox);
    daemon->by_slot[sandbox->runtime.slot - daemon->kernel.slots] = sandbox;
    daemon_wake(daemon);
}

void sandbox_serve(struct sandbox *sandbox, struct call *call)
{
    struct error error;

    if (sandbox->state == SANDBOX_RUNNING) {
        serve_running(sandbox, call, false);
        return;
    }
    LIST_INSERT_HEAD(&sandbox->awaiting_build, call, waiting);
    if (sandbox->state == SANDBOX_BUILDING)
        return;
    sandbox->state = SANDBOX_BUILDING;
    if (launch_init(sandbox, &error) < 0)
        give_up(sandbox, &error);
}
