#include "sandbox/confine.h"

#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "sandbox/landlock.h"
#include "syscall_filters.h"

#define PROGRAM(filter) ((struct sock_fprog){ARRAY_SIZE(filter), filter})

int confine_groups(const struct identity *identity, struct error *error)
{
    if (setgroups(identity->group_count, identity->groups) < 0)
        return error_system(error, errno, "cannot set the sandbox's groups");
    return 0;
}

static int take_identity(const struct identity *who)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    if (!who->uid || !who->gid)
        return -EPERM;
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;)
        capability++;
    if (errno != EINVAL || setresgid(who->gid, who->gid, who->gid) < 0 ||
        setresuid(who->uid, who->uid, who->uid) < 0 || syscall(SYS_capset, &header, none) < 0)
        return -errno;
    /* Commands share our uid; this is what keeps them from tracing us or taking our sockets. */
    return prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ? -errno : 0;
}

static int lower_limit(int resource, rlim_t ceiling)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) < 0)
        return -errno;
    limit.rlim_cur = limit.rlim_max = limit.rlim_max < ceiling ? limit.rlim_max : ceiling;
    return setrlimit(resource, &limit) < 0 ? -errno : 0;
}

int confine_system_calls(const struct sandbox_spec *spec, struct error *error)
{
    struct sock_fprog program = PROGRAM(bpf_lsm_filter);

    if (spec->backend == OSH_BACKEND_LANDLOCK)
        program = landlock_abi() < LANDLOCK_ABI_UNIX_SOCKETS ? PROGRAM(old_landlock_filter)
                                                             : PROGRAM(landlock_filter);
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) < 0)
        return error_system(error, errno, "cannot apply the seccomp filter");
    return 0;
}

int confine(const struct sandbox_spec *spec, int ruleset, struct error *error)
{
    /* A core dump can go to a handler that runs as root, outside. */
    int r = lower_limit(RLIMIT_CORE, 0) ?: take_identity(&spec->identity);
    if (r < 0)
        return error_system(error, r, "cannot become user %u", spec->identity.uid);
    if (spec->process_limit && (r = lower_limit(RLIMIT_NPROC, spec->process_limit)) < 0)
        return error_system(error, r, "cannot limit the number of processes");
    if (spec->backend == OSH_BACKEND_LANDLOCK && (r = landlock_enforce(ruleset)) < 0)
        return error_system(error, r, "cannot apply the Landlock ruleset");
    return 0;
}
