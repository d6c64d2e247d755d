#include "kernel/programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <dirent.h>
#include <poll.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"
#include "programs.skel.h"

#define REMOVAL_WAIT_MS 5000

DEFINE_CLEANUP(struct programs *, programs__destroy)
DEFINE_CLEANUP(struct btf *, btf__free)
DEFINE_CLEANUP(struct bpf_link *, bpf_link__destroy)
DEFINE_CLEANUP(DIR *, closedir)

/* How many arguments this kernel's version of the hook takes, or 0 if it has none. */
static int hook_arguments(const struct btf *btf, const char *hook)
{
    AUTO_FREE char *name = xformat("bpf_lsm_%s", hook);
    int id = btf__find_by_name_kind(btf, name, BTF_KIND_FUNC);

    return id < 0 ? 0 : btf_vlen(btf__type_by_id(btf, btf__type_by_id(btf, id)->type));
}

static int choose_hooks(struct programs *programs, bool with_lsm, struct error *error)
{
    struct bpf_program *program;

    bpf_object__for_each_program (program, programs->obj) {
        if (bpf_program__type(program) == BPF_PROG_TYPE_LSM)
            bpf_program__set_autoload(program, with_lsm);
    }
    bpf_program__set_autoload(programs->progs.on_call_end, !with_lsm);
    if (!with_lsm)
        return 0;

    CLEANUP(btf__free_pointer) struct btf *btf = btf__load_vmlinux_btf();
    if (!btf)
        return error_system(error, errno, "cannot read the kernel's BTF");
    if (!hook_arguments(btf, "file_open"))
        return error_set(error, EOPNOTSUPP, "the kernel was built without CONFIG_BPF_LSM");
    programs->rodata->setattr_takes_id_map = hook_arguments(btf, "inode_setattr") == 3;
    bpf_program__set_autoload(programs->progs.on_set_acl, hook_arguments(btf, "inode_set_acl"));
    bpf_program__set_autoload(programs->progs.on_remove_acl,
                              hook_arguments(btf, "inode_remove_acl"));
    return 0;
}

static int pin(const char *pins, const char *prefix, const char *name, int fd, struct error *error)
{
    AUTO_FREE char *path = xformat("%s/%s%s", pins, prefix, name);
    return bpf_obj_pin(fd, path) < 0 ? error_system(error, errno, "cannot pin %s", path) : 0;
}

static int attach(const char *pins, int cgroup, struct bpf_program *program, struct error *error)
{
    const char *name = bpf_program__name(program);

    /* The reporter costs every system call on the host a little; both are attached when needed. */
    if (streq(name, PIN_LANDLOCK_REPORTER) || streq(name, "review_socket"))
        return pin(pins, "", name, bpf_program__fd(program), error);

    CLEANUP(bpf_link__destroy_pointer)
    struct bpf_link *link = text_after(bpf_program__section_name(program), "cgroup")
                                ? bpf_program__attach_cgroup(program, cgroup)
                                : bpf_program__attach(program);
    if (!link)
        return error_system(error, errno, "cannot attach the BPF program %s", name);
    return pin(pins, "link_", name, bpf_link__fd(link), error);
}

static int install(const char *pins, int cgroup, bool with_lsm, struct error *error)
{
    CLEANUP(programs__destroy_pointer) struct programs *programs = programs__open();
    struct bpf_program *program;
    struct bpf_map *map;

    if (!programs)
        return error_system(error, errno, "cannot open the BPF programs");
    int r = choose_hooks(programs, with_lsm, error);
    if (r < 0)
        return r;
    r = programs__load(programs);
    if (r < 0)
        return error_system(error, r, "the kernel did not load the BPF%s programs",
                            with_lsm ? "-LSM" : "");

    bpf_object__for_each_map (map, programs->obj) {
        if (!bpf_map__is_internal(map) &&
            (r = pin(pins, "", bpf_map__name(map), bpf_map__fd(map), error)) < 0)
            return r;
    }
    bpf_object__for_each_program (program, programs->obj) {
        if (bpf_program__autoload(program) && (r = attach(pins, cgroup, program, error)) < 0)
            return r;
    }
    return 0;
}

int programs_install(const char *pins, int cgroup, bool with_lsm, struct error *error)
{
    int r = install(pins, cgroup, with_lsm, error);

    if (r < 0)
        programs_remove(pins);
    return r;
}

static bool link_exists(uint32_t id)
{
    uint32_t next = 0;
    return bpf_link_get_next_id(id - 1, &next) == 0 && next == id;
}

void programs_remove(const char *pins)
{
    CLEANUP(closedir_pointer) DIR *directory = opendir(pins);
    AUTO_FREE uint32_t *links = NULL;
    size_t count = 0;

    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        AUTO_FREE char *path = xformat("%s/%s", pins, entry->d_name);
        AUTO_CLOSE int link = text_after(entry->d_name, "link_") ? bpf_obj_get(path) : -1;
        struct bpf_link_info info = {0};

        if (link >= 0 && bpf_obj_get_info_by_fd(link, &info, &(uint32_t){sizeof(info)}) == 0)
            *APPEND(links, count) = info.id;
        /* Left on the cgroup a moment longer, it would judge the next sandbox by maps that lack it.
         */
        bpf_link_detach(link);
        unlinkat(dirfd(directory), entry->d_name, 0);
    }
    /* The kernel lets go of a pin only after a grace period. */
    for (int waited = 0; count > 0 && waited < REMOVAL_WAIT_MS; waited++) {
        while (count > 0 && !link_exists(links[count - 1]))
            count--;
        poll(NULL, 0, count > 0);
    }
}
