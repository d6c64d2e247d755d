#include <fcntl.h>
#include <sched.h>
#include <string.h>

#include "cmd/osh-init/init.h"
#include "sandbox/confine.h"
#include "sandbox/generated.h"
#include "sandbox/landlock.h"
#include "sandbox/mount_table.h"
#include "sandbox/view.h"

static int expect(const struct init *init, enum osh_init_type type, struct fd_list *fds)
{
    struct osh_init_message message;
    ssize_t size = io_receive(init->control, &message, sizeof(message), fds);

    return size == sizeof(message) && message.type == type ? 0 : -EPROTO;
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

static int describe(struct init *init, const struct view *view, struct error *error)
{
    static struct file_layout layout;

    for (size_t i = 0; i < view->count; i++)
        *APPEND(layout.grants, layout.grant_count) =
            (struct grant){view->places[i].path, view->places[i].access};
    if (init->spec.backend == OSH_BACKEND_BPF_LSM) {
        int r = mount_table_read(&layout, error);
        if (r < 0)
            return r;
    }
    int fd = layout_write(&layout);
    if (fd < 0)
        return error_system(error, fd, "cannot describe the sandbox's view");
    init->built_fds.fds[init->built_fds.count++] = fd;
    return 0;
}

static int build(struct init *init, int id_map, int *ruleset, struct error *error)
{
    const struct sandbox_spec *spec = &init->spec;
    static struct view view;

    generated_environment_set(spec);
    int r = confine_groups(&spec->identity, error) ?: grants_resolve(spec, &view, error)
                ?: view_build(spec, &view, id_map, error) ?: enter_workdir(spec, &view, error)
                ?: describe(init, &view, error) ?: services_bind(init, error);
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

    if (getpid() != 1 || expect(&init, OSH_INIT_BUILD, &given) < 0 || given.count <= DOORBELL ||
        fields_open(&fields, given.fds[SPEC]) < 0 || spec_read(&fields, &init.spec) < 0) {
        complain("this program is started by oshd");
        return OSH_FAILURE_STATUS;
    }
    fcntl(init.control, F_SETFD, FD_CLOEXEC);
    init.doorbell = TAKE_FD(given.fds[DOORBELL]);
    umask(022);

    if (build(&init, given.count > ID_MAP ? given.fds[ID_MAP] : -1, &ruleset, &error) < 0) {
        struct osh_init_message failure = {.type = OSH_INIT_FAILED};
        snprintf(failure.error, sizeof(failure.error), "%s", error.message);
        io_send(init.control, &failure, sizeof(failure), NULL);
        return OSH_FAILURE_STATUS;
    }
    fd_list_close(&given);
    init.built.type = OSH_INIT_BUILT;
    if (io_send(init.control, &init.built, sizeof(init.built), &init.built_fds) < 0 ||
        expect(&init, OSH_INIT_ENFORCED, NULL) < 0)
        return OSH_FAILURE_STATUS;
    if (confine(&init.spec, ruleset, &error) < 0) {
        complain("%s: %s", init.spec.name, error.message);
        return OSH_FAILURE_STATUS;
    }
    close_fd(&ruleset);
    return supervise(&init);
}
