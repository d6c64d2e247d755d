#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/text.h"
#include "cmd/oshd/daemon.h"
#include "compile/compile.h"
#include "kernel/cgroup.h"
#include "kernel/generations.h"
#include "kernel/process.h"
#include "sandbox/landlock.h"

#define PROBE_CGROUP "probe"
#define PROBE_WAIT_MS 1000

const char *backend_name(enum osh_backend backend)
{
    return backend == OSH_BACKEND_BPF_LSM ? "bpf-lsm" : "landlock";
}

/* Whether a child in CGROUP, under RULESET, is really refused an open. Either may be -1. */
static bool open_is_denied(int cgroup, int ruleset)
{
    AUTO_CLOSE int pidfd = -1;
    int status = -1;

    pid_t pid = process_fork(cgroup, 0, &pidfd);
    if (pid == 0) {
        if (ruleset >= 0 &&
            (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || landlock_enforce(ruleset) < 0))
            _exit(1);
        _exit(open("/", O_RDONLY | O_CLOEXEC) < 0 && errno == EACCES ? 0 : 1);
    }
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

static int try_bpf_lsm(struct kernel *kernel, struct error *error)
{
    CLEANUP(compiled_clear) struct compiled nothing = {0};
    struct osh_sandbox *slot;
    uint64_t generation;

    int r = kernel_install(kernel, true, error);
    r = r ?: policy_compile(&(struct policy){0}, NULL, &(struct file_layout){0}, &nothing, error);
    r = r ?: generation_add(kernel, nothing.block.bytes, nothing.block.size, &generation, error);
    if (r)
        return r;
    AUTO_CLOSE int cgroup = kernel_add_sandbox(kernel, PROBE_CGROUP, &slot, error);
    if (cgroup < 0)
        return cgroup;
    generation_publish(slot, generation);
    slot->backend = OSH_BACKEND_BPF_LSM;
    bool denied = open_is_denied(cgroup, -1);
    cgroup_remove(kernel->cgroup, PROBE_CGROUP, PROBE_WAIT_MS);
    kernel_clear_slot(slot);
    if (!denied)
        return error_set(error, EOPNOTSUPP,
                         "its hooks load but never run: bpf is not an active LSM");
    return 0;
}

static int try_landlock(struct kernel *kernel, struct error *error)
{
    AUTO_CLOSE int ruleset = landlock_ruleset(&(struct view){0}, error);

    if (ruleset < 0)
        return ruleset;
    if (!open_is_denied(-1, ruleset))
        return error_set(error, EOPNOTSUPP, "Landlock did not deny a call that it should have");
    return kernel_install(kernel, false, error);
}

int backend_choose(struct daemon *daemon, struct error *error)
{
    const char *wanted = getenv("OSH_BACKEND") ?: "";
    bool only_lsm = streq(wanted, backend_name(OSH_BACKEND_BPF_LSM));
    bool only_landlock = streq(wanted, backend_name(OSH_BACKEND_LANDLOCK));
    struct error landlock_problem;

    if (*wanted && !only_lsm && !only_landlock)
        return error_set(error, EINVAL, "OSH_BACKEND is \"%s\"; it can be bpf-lsm or landlock",
                         wanted);
    error_set(&daemon->lsm_problem, 0, "OSH_BACKEND asks for Landlock");
    error_set(&landlock_problem, 0, "OSH_BACKEND asks for BPF-LSM");

    if (!only_landlock && try_bpf_lsm(&daemon->kernel, &daemon->lsm_problem) == 0)
        daemon->backend = OSH_BACKEND_BPF_LSM;
    else if (!only_lsm && try_landlock(&daemon->kernel, &landlock_problem) == 0)
        daemon->backend = OSH_BACKEND_LANDLOCK;
    else
        return error_set(error, EOPNOTSUPP,
                         "this host cannot enforce a policy. BPF-LSM: %s. Landlock: %s. osh needs "
                         "Linux 6.1 or later, with bpf or landlock in the lsm= boot parameter",
                         daemon->lsm_problem.message, landlock_problem.message);
    return 0;
}
