#include "kernel/kernel.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/memory.h"
#include "base/text.h"
#include "kernel/cgroup.h"
#include "kernel/generations.h"
#include "kernel/programs.h"

#define SLOTS_BYTES (OSH_SLOTS * sizeof(struct osh_sandbox))
#define SLOT_ATTEMPTS 64

int kernel_prepare(struct kernel *kernel, const char *state_directory, struct error *error)
{
    AUTO_FREE char *mount_point = xformat("%s/pins", state_directory);
    struct statfs filesystem;
    uint64_t id;

    *kernel = (struct kernel){
        .cgroup = -1, .events = -1, .destinations = -1, .server_names = -1, .pinned_binaries = -1};
    int r = cgroup_instance_path(state_directory, &kernel->cgroup_path, error);
    if (r < 0)
        return r;
    kernel->cgroup = cgroup_open(AT_FDCWD, kernel->cgroup_path, &id);
    if (kernel->cgroup < 0)
        return error_system(error, kernel->cgroup, "cannot make %s", kernel->cgroup_path);

    kernel->pins = xformat("%s/layout-%d", mount_point, OSH_LAYOUT_VERSION);
    if ((mkdir(mount_point, 0700) < 0 && errno != EEXIST) || statfs(mount_point, &filesystem) < 0 ||
        (filesystem.f_type != BPF_FS_MAGIC &&
         mount("osh", mount_point, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=700") < 0) ||
        (mkdir(kernel->pins, 0700) < 0 && errno != EEXIST))
        return error_system(error, errno, "cannot mount a BPF filesystem on %s", mount_point);
    return 0;
}

static int open_pin(const struct kernel *kernel, const char *name)
{
    AUTO_FREE char *path = xformat("%s/%s", kernel->pins, name);
    return bpf_obj_get(path);
}

static void *map_shared(const struct kernel *kernel, const char *name, size_t size)
{
    AUTO_CLOSE int fd = open_pin(kernel, name);
    void *memory =
        fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (memory == MAP_FAILED)
        return NULL;
    /* Copying these page tables would slow the start of every sandbox. */
    madvise(memory, size, MADV_DONTFORK);
    return memory;
}

static void close_maps(struct kernel *kernel)
{
    if (kernel->slots)
        munmap(TAKE(kernel->slots), SLOTS_BYTES);
    if (kernel->arena)
        munmap(TAKE(kernel->arena), sizeof(*kernel->arena));
    close_fd(&kernel->events);
    close_fd(&kernel->destinations);
    close_fd(&kernel->server_names);
    close_fd(&kernel->pinned_binaries);
    free(TAKE(kernel->blocks));
    kernel->block_count = 0;
}

int kernel_adopt(struct kernel *kernel, struct error *error)
{
    AUTO_CLOSE int file_hook = open_pin(kernel, PIN_FILE_HOOK);

    close_maps(kernel);
    kernel->has_lsm = file_hook >= 0;
    if (!(kernel->slots = map_shared(kernel, "sandboxes", SLOTS_BYTES)) ||
        !(kernel->arena = map_shared(kernel, "arena", sizeof(*kernel->arena))) ||
        (kernel->events = open_pin(kernel, "events")) < 0 ||
        (kernel->destinations = open_pin(kernel, "destinations")) < 0 ||
        (kernel->pinned_binaries = open_pin(kernel, "pinned_binaries")) < 0 ||
        (kernel->server_names = open_pin(kernel, "server_names")) < 0) {
        int r = error_system(error, errno, "cannot open the maps in %s", kernel->pins);
        close_maps(kernel);
        return r;
    }
    generations_adopt(kernel);
    return 0;
}

int kernel_install(struct kernel *kernel, bool with_lsm, struct error *error)
{
    close_maps(kernel);
    programs_remove(kernel->pins);
    int r = programs_install(kernel->pins, kernel->cgroup, with_lsm, error);
    return r < 0 ? r : kernel_adopt(kernel, error);
}

void kernel_remove(struct kernel *kernel)
{
    close_maps(kernel);
    close_fd(&kernel->cgroup);
    if (kernel->pins) {
        programs_remove(kernel->pins);
        rmdir(kernel->pins);
        *strrchr(kernel->pins, '/') = '\0';
        umount2(kernel->pins, MNT_DETACH);
        rmdir(kernel->pins);
    }
    if (kernel->cgroup_path)
        rmdir(kernel->cgroup_path);
    free(TAKE(kernel->pins));
    free(TAKE(kernel->cgroup_path));
}

int kernel_add_sandbox(struct kernel *kernel, const char *name, struct osh_sandbox **slot,
                       struct error *error)
{
    for (int attempt = 0; attempt < SLOT_ATTEMPTS; attempt++) {
        uint64_t id;
        AUTO_CLOSE int cgroup = cgroup_open(kernel->cgroup, name, &id);
        if (cgroup < 0)
            return error_system(error, cgroup, "cannot make %s/%s", kernel->cgroup_path, name);

        struct osh_sandbox *candidate = &kernel->slots[osh_slot_of(id)];
        if (!candidate->cgroup_id) {
            *candidate = (struct osh_sandbox){0};
            __atomic_store_n(&candidate->cgroup_id, id, __ATOMIC_RELEASE);
            *slot = candidate;
            return TAKE_FD(cgroup);
        }
        unlinkat(kernel->cgroup, name, AT_REMOVEDIR);
    }
    return error_set(error, ENOSPC, "too many sandboxes are running");
}

void kernel_clear_slot(struct osh_sandbox *slot)
{
    __atomic_store_n(&slot->cgroup_id, 0, __ATOMIC_RELEASE);
}

int kernel_report_landlock_denials(struct kernel *kernel, bool on)
{
    AUTO_FREE char *path = xformat("%s/link_" PIN_LANDLOCK_REPORTER, kernel->pins);

    if ((access(path, F_OK) == 0) == on)
        return 0;
    if (!on)
        return unlink(path) < 0 ? -errno : 0;
    AUTO_CLOSE int program = open_pin(kernel, PIN_LANDLOCK_REPORTER);
    AUTO_CLOSE int link = program < 0 ? program : bpf_raw_tracepoint_open("sys_exit", program);
    return link < 0 ? link : bpf_obj_pin(link, path);
}
