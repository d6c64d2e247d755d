#include <inttypes.h>

#include "cmd/oshd/sandbox.h"
#include "kernel/cgroup.h"

#define DEFAULT_PROCESS_COUNT 2048
#define CPU_PERIOD_MICROSECONDS 100000
#define CPU_QUOTA_MIN_MICROSECONDS 1000

/* Only those that the root cgroup already hands down: that one is not ours to change. */
void limits_find_controllers(struct daemon *daemon)
{
    int cgroup = daemon->kernel.cgroup;

    daemon->has_pids_controller = cgroup_write(cgroup, "cgroup.subtree_control", "+pids") == 0;
    daemon->has_memory_controller = cgroup_write(cgroup, "cgroup.subtree_control", "+memory") == 0;
    daemon->has_cpu_controller = cgroup_write(cgroup, "cgroup.subtree_control", "+cpu") == 0;
}

uint32_t limits_process_count(const struct policy *policy)
{
    return policy->osh.limits.pids ?: DEFAULT_PROCESS_COUNT;
}

static uint64_t cpu_quota(const struct policy *policy)
{
    return (uint64_t)policy->osh.limits.cpu_thousandths * CPU_PERIOD_MICROSECONDS / 1000;
}

int limits_check(const struct daemon *daemon, const struct policy *policy, struct error *error)
{
    const char *missing = NULL;

    if (policy->osh.limits.memory_bytes && !daemon->has_memory_controller)
        missing = "memory";
    else if (cpu_quota(policy) && !daemon->has_cpu_controller)
        missing = "cpu";
    if (missing)
        return error_set(error, ENOTSUP,
                         "osh.limits.%s needs cgroup v2's %s controller, which is not in the root "
                         "cgroup's cgroup.subtree_control on this host",
                         missing, missing);
    if (cpu_quota(policy) && cpu_quota(policy) < CPU_QUOTA_MIN_MICROSECONDS)
        return error_set(error, EINVAL, "osh.limits.cpu cannot be less than 0.01");
    if (limits_process_count(policy) < 2)
        return error_set(error, EINVAL,
                         "osh.limits.pids counts the sandbox's init, so it must be 2 or more");
    return 0;
}

/* A value of 0 lifts the limit. */
static int set_limit(const struct sandbox *sandbox, const char *file, uint64_t value,
                     struct error *error)
{
    AUTO_FREE char *text = value ? xformat("%" PRIu64, value) : xstrdup("max");
    int r = sandbox_cgroup_write(sandbox, file, text);

    return r < 0 ? error_system(error, r, "osh.limits: cannot set %s to %s", file, text) : 0;
}

int limits_apply(const struct sandbox *sandbox, const struct policy *policy, struct error *error)
{
    const struct daemon *daemon = sandbox->daemon;
    uint64_t memory = policy->osh.limits.memory_bytes;
    bool is_new = sandbox->state == SANDBOX_BUILDING;
    int r = 0;

    if (daemon->has_pids_controller)
        r = set_limit(sandbox, "pids.max", limits_process_count(policy), error);
    if (r == 0 && daemon->has_memory_controller && (memory || !is_new)) {
        /* Swap would be a way past the limit. The file is missing where the host has none. */
        sandbox_cgroup_write(sandbox, "memory.swap.max", memory ? "0" : "max");
        r = set_limit(sandbox, "memory.max", memory, error);
    }
    if (r == 0 && daemon->has_cpu_controller && (cpu_quota(policy) || !is_new))
        r = set_limit(sandbox, "cpu.max", cpu_quota(policy), error);
    return r;
}
