#include <dirent.h>
#include <poll.h>
#include <sys/pidfd.h>

#include "base/text.h"
#include "cmd/oshd/sandbox.h"
#include "kernel/cgroup.h"
#include "kernel/generations.h"

#define ANSWER_WAIT_MS 5000

DEFINE_CLEANUP(DIR *, closedir)

static int reconnect(struct sandbox *sandbox, const json_t *record, struct error *error)
{
    CLEANUP(fd_list_close) struct fd_list fds = {0};
    struct runtime *runtime = &sandbox->runtime;
    uint64_t cgroup_id = json_number(record, "cgroup");
    struct osh_sandbox *slot = &sandbox->daemon->kernel.slots[osh_slot_of(cgroup_id)];
    struct osh_init_message built;

    /* A frozen init cannot answer. The kernel goes on denying the sandbox everything meanwhile. */
    if (slot->cgroup_id == cgroup_id && (slot->mode & OSH_MODE_QUARANTINED))
        sandbox_cgroup_write(sandbox, "cgroup.freeze", "0");

    /* An answer after the pidfd was opened shows that the pid was still this init's. */
    AUTO_CLOSE int pidfd = pidfd_open((pid_t)json_number(record, "pid"), 0);
    AUTO_CLOSE int control = doorbell_ring(json_text(record, "doorbell") ?: "");
    if (slot->cgroup_id != cgroup_id || !slot->backend || pidfd < 0 || control < 0 ||
        poll(&(struct pollfd){.fd = control, .events = POLLIN}, 1, ANSWER_WAIT_MS) <= 0 ||
        io_receive(control, &built, sizeof(built), &fds) != sizeof(built))
        return error_set(error, ESRCH, "it has ended");

    runtime->slot = slot;
    runtime->doorbell = xstrdup(json_text(record, "doorbell"));
    runtime->pid = (pid_t)json_number(record, "pid");
    runtime->has_network = json_is_true(json_object_get(record, "has_network"));
    runtime->authority = (struct authority){xstrdup(json_text(record, "ca_key") ?: ""),
                                            xstrdup(json_text(record, "ca_certificate") ?: "")};
    sandbox_watch_init(sandbox, TAKE_FD(pidfd), TAKE_FD(control));
    int r = sandbox_take_built(sandbox, &built, &fds, error)
                ?: revision_file_rules(sandbox, &sandbox->revision, runtime->has_network,
                                       &runtime->rules, error);
    names_from_json(&runtime->names, json_object_get(record, "names"));
    sandbox->is_detachable = json_is_true(json_object_get(record, "detachable"));
    quarantine_enforce(sandbox);
    /* What init reports is the view that it built, which later policies may have changed. */
    if (r == 0 && slot->backend == OSH_BACKEND_BPF_LSM && sandbox->revision.number > 1)
        r = revision_enforce_with_files(sandbox, &sandbox->revision, runtime->has_network, error);
    else if (r == 0)
        r = revision_enforce(sandbox, &sandbox->revision, error);
    if (r < 0)
        return r;
    sandbox->state = SANDBOX_RUNNING;
    if (slot->backend == OSH_BACKEND_LANDLOCK)
        refresh_mounts(sandbox);
    proxy_await_use(sandbox);
    return 0;
}

static void restore(void *context, const struct sandbox_record *record)
{
    struct daemon *daemon = context;
    struct sandbox *sandbox = sandbox_new(daemon, record->id, record->name, record->lasting);
    struct error error;

    sandbox->created = record->created;
    int r =
        definition_from_json(record->definition, &sandbox->definition, &error)
            ?: revision_parse(record->policy, record->unbound, NULL, &sandbox->revision, &error);
    sandbox->revision.number = record->revision;
    if (r == 0 && record->runtime && daemon->kernel.slots)
        r = reconnect(sandbox, record->runtime, &error);
    if (r < 0)
        complain("sandbox %s: %s", sandbox->name, error.message);
}

/* What no record accounts for would run on with nobody to answer for it. */
static int remove_strays(struct daemon *daemon, struct error *error)
{
    CLEANUP(closedir_pointer) DIR *directory = opendir(daemon->kernel.cgroup_path);

    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        if (entry->d_type != DT_DIR || entry->d_name[0] == '.')
            continue;
        const struct sandbox *owner = daemon->by_slot[osh_slot_of(entry->d_ino)];
        if (owner && owner->runtime.slot->cgroup_id == entry->d_ino)
            continue;
        int r = cgroup_remove(daemon->kernel.cgroup, entry->d_name, ANSWER_WAIT_MS);
        if (r < 0)
            return error_system(error, r, "cannot end the processes in %s/%s",
                                daemon->kernel.cgroup_path, entry->d_name);
    }
    for (size_t i = 0; daemon->kernel.slots && i < OSH_SLOTS; i++) {
        if (!daemon->by_slot[i])
            kernel_clear_slot(&daemon->kernel.slots[i]);
    }
    return 0;
}

int adopt_sandboxes(struct daemon *daemon, struct error *error)
{
    bool any_running = false;

    limits_find_controllers(daemon);
    if (kernel_adopt(&daemon->kernel, error) == 0)
        generations_collect(&daemon->kernel);
    daemon->backend = daemon->kernel.has_lsm ? OSH_BACKEND_BPF_LSM : OSH_BACKEND_LANDLOCK;
    int r = store_each_sandbox(daemon->store, restore, daemon, error);
    for (struct sandbox *sandbox = TAILQ_FIRST(&daemon->sandboxes), *next; r == 0 && sandbox;
         sandbox = next) {
        next = TAILQ_NEXT(sandbox, link);
        if (sandbox->state == SANDBOX_RUNNING)
            any_running = true;
        else if (sandbox->lasting && sandbox->revision.number)
            r = sandbox_stop(sandbox, error);
        else
            r = sandbox_remove(sandbox, error);
    }
    r = r ?: remove_strays(daemon, error);
    if (r < 0 || !any_running)
        return r ?: backend_choose(daemon, error);
    error_set(&daemon->lsm_problem, 0,
              "an earlier oshd chose Landlock, and its sandboxes still run");
    return 0;
}
