#include <fcntl.h>
#include <sched.h>
#include <string.h>

#include "cmd/osh-init/init.h"
#include "sandbox/confine.h"
#include "sandbox/generated.h"
#include "sandbox/landlock.h"
#include "sandbox/view.h"

/* Returns the message's type. */
static uint32_t receive(const struct init *init, struct fd_list *fds)
{
    struct osh_init_message message;
    return io_receive(init->control, &message, sizeof(message), fds) == sizeof(message)
               ? message.type
               : 0;
}

static int enter_workdir(const struct sandbox_spec *spec, const struct view *view,
                         struct error *error)
{
    const struct place *place = view_enclosing(view, spec->workdir, false);
    bool visible = !place || place->kind == PLACE_HOST;
    int wanted = place && place->access == FILE_WRITE ? W_OK | X_OK : X_OK;

    /* A work directory that the policy leaves out may be hidden, and then the home has to do. */
    const char *path = visible ? spec->workdir : spec->identity.home;
    act_as(&spec->identity);
    int r = chdir(path) < 0 || faccessat(AT_FDCWD, ".", wanted, AT_EACCESS) < 0 ? -errno : 0;
    act_as(NULL);
    if (r < 0)
        return error_set(
            error, -r, "user %u cannot %s the work directory %s (%s); name one who can with --user",
            spec->identity.uid, wanted & W_OK ? "write" : "enter", path, strerror(-r));
    setenv("PWD", path, true);
    return 0;
}

static int describe(struct init *init, const struct view *view, int proc_self, struct error *error)
{
    int fd = view_describe(&init->spec, view, proc_self, error);

    if (fd >= 0)
        init->built_fds.fds[init->built_fds.count++] = fd;
    return fd < 0 ? fd : 0;
}

static int open_proc_self(void)
{
    return open("/proc/self", O_PATH | O_CLOEXEC);
}

static int amend(struct init *init, int id_map, int running_init, struct error *error)
{
    const struct sandbox_spec *spec = &init->spec;
    AUTO_CLOSE int proc_self = open_proc_self();
    static struct view view;

    int r = confine_groups(&spec->identity, error);
    r = r ?: grants_resolve(spec, &view, error);
    r = r ?: view_amend(spec, &view, id_map, running_init, error);
    return r ?: describe(init, &view, proc_self, error);
}

static int build(struct init *init, int id_map, int *ruleset, struct error *error)
{
    const struct sandbox_spec *spec = &init->spec;
    static struct view view;

    generated_environment_set(spec);
    int r = confine_groups(&spec->identity, error) ?: grants_resolve(spec, &view, error)
                ?: view_build(spec, &view, id_map, error) ?: enter_workdir(spec, &view, error);
    if (r < 0)
        return r;
    AUTO_CLOSE int proc_self = open_proc_self();
    init->mounts = openat(proc_self, "mountinfo", O_RDONLY | O_CLOEXEC);
    r = describe(init, &view, proc_self, error) ?: services_bind(init, error);
    if (r < 0)
        return r;
    if (spec->backend == OSH_BACKEND_LANDLOCK && (*ruleset = landlock_ruleset(&view, error)) < 0)
        return *ruleset;
    for (size_t i = 0; i < view.count; i++)
        close_fd(&view.places[i].fd);

    /* RLIMIT_NPROC counts by user and namespace. oshd maps every id in this one to itself. */
    if (spec->process_limit && unshare(CLONE_NEWUSER) < 0)
        return error_system(error, errno,
                            "limiting processes takes the pids controller or a user namespace");
    return 0;
}

int main(void)
{
    enum {
        SPEC,
        DOORBELL,
        ID_MAP
    };
    static struct init init = {.control = OSH_INIT_CONTROL_FD};
    static struct field_reader fields;
    struct fd_list given = {0};
    struct error error;
    int ruleset = -1;

    uint32_t task = receive(&init, &given);
    if (task != (getpid() == 1 ? OSH_INIT_BUILD : OSH_INIT_AMEND) || given.count <= DOORBELL ||
        fields_open(&fields, given.fds[SPEC]) < 0 || spec_read(&fields, &init.spec) < 0) {
        complain("this program is started by oshd");
        return OSH_FAILURE_STATUS;
    }
    fcntl(init.control, F_SETFD, FD_CLOEXEC);
    init.doorbell = TAKE_FD(given.fds[DOORBELL]);
    umask(022);

    int id_map = given.count > ID_MAP ? given.fds[ID_MAP] : -1;
    int r = task == OSH_INIT_AMEND ? amend(&init, id_map, init.doorbell, &error)
                                   : build(&init, id_map, &ruleset, &error);
    if (r < 0) {
        struct osh_init_message failure = {.type = OSH_INIT_FAILED};
        snprintf(failure.error, sizeof(failure.error), "%s", error.message);
        io_send(init.control, &failure, sizeof(failure), NULL);
        return OSH_FAILURE_STATUS;
    }
    fd_list_close(&given);
    init.built.type = OSH_INIT_BUILT;
    if (io_send(init.control, &init.built, sizeof(init.built), &init.built_fds) < 0 ||
        task == OSH_INIT_AMEND)
        return 0;

    /* The kernel compiles the filter while oshd compiles the policy. */
    r = confine_system_calls(&init.spec, &error);
    if (receive(&init, NULL) != OSH_INIT_ENFORCED)
        return OSH_FAILURE_STATUS;
    if (r < 0 || confine(&init.spec, ruleset, &error) < 0) {
        complain("%s: %s", init.spec.name, error.message);
        return OSH_FAILURE_STATUS;
    }
    close_fd(&ruleset);
    git_watch_start(&init.git, &init.spec);
    return supervise(&init);
}
