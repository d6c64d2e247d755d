#include "base/text.h"
#include "cmd/oshd/sandbox.h"

void quarantine_start(struct sandbox *sandbox)
{
    __atomic_fetch_or(&sandbox->runtime.slot->mode, OSH_MODE_QUARANTINED, __ATOMIC_SEQ_CST);
}

void quarantine_enforce(struct sandbox *sandbox)
{
    struct runtime *runtime = &sandbox->runtime;

    if (runtime->is_quarantined || !(runtime->slot->mode & OSH_MODE_QUARANTINED))
        return;
    bool kills = sandbox->revision.policy->osh.quarantine.action == QUARANTINE_KILL;
    struct osh_session_message notice = {.type = OSH_SESSION_QUARANTINED, .value = kills};

    /* What its sockets still hold would be sent once it is gone. */
    if (kills)
        revision_end_revoked(sandbox);
    int r = sandbox_cgroup_write(sandbox, kills ? "cgroup.kill" : "cgroup.freeze", "1");
    if (r < 0)
        complain("cannot quarantine sandbox %s: %s", sandbox->name, strerror(-r));
    runtime->is_quarantined = r == 0;
    if (runtime->main_client.count > 0)
        send(runtime->main_client.fds[0], &notice, sizeof(notice), MSG_DONTWAIT | MSG_NOSIGNAL);
    audit_record(sandbox, &(struct audit_event){
                              .kind = "finding",
                              .action = "audit",
                              .operation = kills ? "kill" : "freeze",
                              .target = sandbox->name,
                              .reason = "it touched something listed under osh.quarantine",
                          });
}

int quarantine_release(struct sandbox *sandbox, struct error *error)
{
    struct runtime *runtime = &sandbox->runtime;

    if (!runtime->is_quarantined)
        return error_set(error, EINVAL, "sandbox %s is not frozen", sandbox->name);
    __atomic_fetch_and(&runtime->slot->mode, ~OSH_MODE_QUARANTINED, __ATOMIC_SEQ_CST);
    int r = sandbox_cgroup_write(sandbox, "cgroup.freeze", "0");
    if (r < 0)
        return error_system(error, r, "cannot thaw sandbox %s", sandbox->name);
    runtime->is_quarantined = false;
    audit_record(sandbox, &(struct audit_event){.kind = "config",
                                                .action = "allow",
                                                .operation = "thaw",
                                                .target = sandbox->name});
    return 0;
}
