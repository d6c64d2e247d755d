#include <sys/stat.h>

#include "cmd/oshd/sandbox.h"

uint64_t refresh_fingerprint(const struct file_rules *rules)
{
    uint64_t fingerprint = 0;

    for (size_t i = 0; i < rules->count; i++) {
        struct stat status = {0};
        if (!rules->items[i].is_private)
            stat(rules->items[i].path, &status);
        fingerprint =
            (fingerprint ^ status.st_ino ^ status.st_dev << 40) * 0x9e3779b97f4a7c15ULL + 1;
    }
    return fingerprint;
}

/* Where this cannot be done the view stays as it was, which under BPF-LSM grants no more. */
static void refresh_view(struct sandbox *sandbox)
{
    struct error error;

    if (revision_enforce_with_files(sandbox, &sandbox->revision, sandbox->runtime.has_network,
                                    &error) < 0)
        complain("sandbox %s: %s", sandbox->name, error.message);
}

void refresh_before_command(struct sandbox *sandbox)
{
    const struct runtime *runtime = &sandbox->runtime;

    if (sandbox->state != SANDBOX_RUNNING || !sandbox->lasting ||
        (runtime->control.event &&
         runtime->files_fingerprint == refresh_fingerprint(&runtime->rules)))
        return;
    if (!sandbox_retire(sandbox) && sandbox->daemon->backend == OSH_BACKEND_BPF_LSM)
        refresh_view(sandbox);
}

/*
 * Under Landlock, a read-only path inside a writable one is a mount, and the kernel drops that when
 * the host replaces the file, as git does with its config. The sandbox waits until it is back.
 */
void refresh_mounts(struct sandbox *sandbox)
{
    CLEANUP(file_layout_clear) struct file_layout unchanged = {0};
    struct runtime *runtime = &sandbox->runtime;
    struct error error;

    if (sandbox->daemon->backend == OSH_BACKEND_BPF_LSM) {
        refresh_view(sandbox);
        return;
    }
    sandbox_cgroup_write(sandbox, "cgroup.freeze", "1");
    if (launch_amendment(sandbox, sandbox->revision.policy, &runtime->rules, &unchanged, &error) <
        0) {
        audit_record(sandbox, &(struct audit_event){.kind = "finding",
                                                    .action = "audit",
                                                    .operation = "kill",
                                                    .target = sandbox->name,
                                                    .reason = error.message});
        sandbox_cgroup_write(sandbox, "cgroup.kill", "1");
        watch_stop(&runtime->control);
    }
    if (!runtime->is_quarantined)
        sandbox_cgroup_write(sandbox, "cgroup.freeze", "0");
}
