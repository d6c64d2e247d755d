#include "cmd/oshd/sandbox.h"

#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/text.h"
#include "kernel/cgroup.h"

#define STOP_WAIT_MS 10000

struct sandbox *sandbox_find(struct daemon *daemon, const char *name)
{
    struct sandbox *sandbox;

    TAILQ_FOREACH (sandbox, &daemon->sandboxes, link) {
        if (sandbox->state != SANDBOX_ENDING && streq(sandbox->name, name))
            return sandbox;
    }
    return NULL;
}

struct sandbox *sandbox_new(struct daemon *daemon, int64_t id, const char *name, bool lasting)
{
    struct sandbox *sandbox = xcalloc(1, sizeof(*sandbox));

    sandbox->daemon = daemon;
    sandbox->id = id;
    sandbox->created = clock_now();
    sandbox->name = name ? xstrdup(name) : xformat("run-%" PRId64, id);
    sandbox->lasting = lasting;
    TAILQ_INSERT_TAIL(&daemon->sandboxes, sandbox, link);
    return sandbox;
}

char *sandbox_cgroup_name(const struct sandbox *sandbox)
{
    return xformat("sandbox-%" PRId64, sandbox->id);
}

int sandbox_cgroup_write(const struct sandbox *sandbox, const char *file, const char *value)
{
    AUTO_FREE char *cgroup = sandbox_cgroup_name(sandbox);
    AUTO_FREE char *path = xformat("%s/%s", cgroup, file);

    return cgroup_write(sandbox->daemon->kernel.cgroup, path, value);
}

char *sandbox_kept_directory(const struct sandbox *sandbox)
{
    return xformat("%s/kept-%" PRId64, sandbox->daemon->directory, sandbox->id);
}

size_t sandbox_process_count(const struct sandbox *sandbox)
{
    AUTO_FREE char *cgroup = sandbox_cgroup_name(sandbox);
    AUTO_FREE char *path = xformat("%s/cgroup.procs", cgroup);
    AUTO_FREE char *pids = NULL;
    size_t size = 0, count = 0;

    io_read_file(sandbox->daemon->kernel.cgroup, path, SIZE_MAX, &pids, &size);
    for (size_t i = 0; i < size; i++)
        count += pids[i] == '\n';
    return count ? count - 1 : 0; /* not its init */
}

json_t *sandbox_summary(const struct sandbox *sandbox)
{
    return json_pack("{s:s, s:i, s:s}", "name", sandbox->name, "generation",
                     (int)sandbox->revision.number, "backend",
                     backend_name(sandbox->daemon->backend));
}

static void runtime_clear(struct sandbox *sandbox)
{
    struct runtime *runtime = &sandbox->runtime;
    struct daemon *daemon = sandbox->daemon;

    proxy_stop(sandbox);
    if (runtime->slot) {
        /* Its last events name it only by its slot. */
        audit_drain(daemon);
        audit_count_losses(sandbox);
        daemon->by_slot[runtime->slot - daemon->kernel.slots] = NULL;
        pinned_prune(sandbox, NULL);
        kernel_clear_slot(runtime->slot);
        daemon_retire_generation(daemon);
    }
    watch_stop(&runtime->process);
    watch_stop(&runtime->control);
    free(runtime->doorbell);
    authority_clear(&runtime->authority);
    file_rules_clear(&runtime->rules);
    file_layout_clear(&runtime->layout);
    compiled_clear(&runtime->compiled);
    fd_list_close(&runtime->services);
    fd_list_close(&runtime->main_client);
    names_clear(&runtime->names);
    *runtime = (struct runtime){0};
}

void sandbox_fail_waiting(struct sandbox *sandbox, const struct error *error)
{
    for (struct call *call; (call = LIST_FIRST(&sandbox->awaiting_build));) {
        LIST_REMOVE(call, waiting);
        call_fail(call, error);
    }
}

int sandbox_stop(struct sandbox *sandbox, struct error *error)
{
    struct daemon *daemon = sandbox->daemon;
    struct watch *process = &sandbox->runtime.process;
    AUTO_FREE char *cgroup = sandbox_cgroup_name(sandbox);

    if (process->event) {
        pidfd_send_signal(process->fd, SIGKILL, NULL, 0);
        poll(&(struct pollfd){.fd = process->fd, .events = POLLIN}, 1, STOP_WAIT_MS);
    }
    /* The slot, and so the policy, stays for as long as any process does. */
    int r = cgroup_remove(daemon->kernel.cgroup, cgroup, STOP_WAIT_MS / 10);
    if (r < 0)
        return error_system(error, r, "the processes of sandbox %s do not end", sandbox->name);
    runtime_clear(sandbox);
    sandbox->state = SANDBOX_STOPPED;

    struct error reason;
    error_set(&reason, ECANCELED, "sandbox %s was stopped while it started", sandbox->name);
    sandbox_fail_waiting(sandbox, &reason);
    if (sandbox->fallback.document) {
        revision_clear(&sandbox->revision);
        sandbox->revision = sandbox->fallback;
        sandbox->fallback = (struct revision){0};
    }
    daemon_wake(daemon);
    return sandbox->lasting ? store_set_runtime(daemon->store, sandbox->id, NULL, error) : 0;
}

/* No process of the sandbox is left to swap a directory for a link while this runs. */
static void delete_tree(char *path)
{
    FTS *tree = fts_open((char *[]){path, NULL}, FTS_PHYSICAL | FTS_XDEV, NULL);

    for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
        if (entry->fts_info != FTS_D)
            remove(entry->fts_accpath);
    }
    if (tree)
        fts_close(tree);
}

int sandbox_remove(struct sandbox *sandbox, struct error *error)
{
    struct daemon *daemon = sandbox->daemon;

    int r = sandbox_stop(sandbox, error);
    if (r < 0)
        return r;
    r = store_set_removed(daemon->store, sandbox->id, error);
    if (sandbox->lasting) {
        if (r < 0 || (r = store_commit(daemon->store, true, error)) < 0)
            return r;
        AUTO_FREE char *kept = sandbox_kept_directory(sandbox);
        delete_tree(kept);
    }
    TAILQ_REMOVE(&daemon->sandboxes, sandbox, link);
    revision_clear(&sandbox->revision);
    definition_clear(&sandbox->definition);
    free(sandbox->name);
    free(sandbox);
    return r;
}
