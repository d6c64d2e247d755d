/* oshd's handle on the pinned programs and their maps. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "osh/maps.h"

struct generation_block {
    uint64_t generation;
    uint32_t size;
};

struct kernel {
    char *pins;
    char *cgroup_path;
    int cgroup;
    bool has_lsm;
    struct osh_sandbox *slots; /* both shared with the programs */
    struct osh_arena *arena;
    int events, destinations, server_names, pinned_binaries;

    struct generation_block *blocks; /* sorted by offset */
    size_t block_count;
    uint32_t last_generation_id;
};

/* Makes the instance's cgroup and BPF filesystem. */
int kernel_prepare(struct kernel *kernel, const char *state_directory, struct error *error);

/* Opens what an earlier oshd pinned. -ENOENT if there is nothing. */
int kernel_adopt(struct kernel *kernel, struct error *error);

/* Loads the programs, in place of any that are there. No sandbox may be running. */
int kernel_install(struct kernel *kernel, bool with_lsm, struct error *error);

/* Undoes all of the above. */
void kernel_remove(struct kernel *kernel);

/* Makes the cgroup NAME and gives it a slot, which starts with no policy. Returns its descriptor.
 */
int kernel_add_sandbox(struct kernel *kernel, const char *name, struct osh_sandbox **slot,
                       struct error *error);

/* For a sandbox with no process left. */
void kernel_clear_slot(struct osh_sandbox *slot);

int kernel_report_landlock_denials(struct kernel *kernel, bool on);
