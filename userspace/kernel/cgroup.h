/* The cgroup v2 directories that osh makes: one for the instance, and in it one a sandbox. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* Where the instance that keeps its state in STATE_DIRECTORY has its cgroup. */
int cgroup_instance_path(const char *state_directory, char **path, struct error *error);

/* Opens the directory NAME, making it if need be. */
int cgroup_open(int parent, const char *name, uint64_t *id);

int cgroup_write(int cgroup, const char *file, const char *value);

/* Kills what is in it and removes it. -EBUSY if something is still dying after WAIT_MS. */
int cgroup_remove(int parent, const char *name, int wait_ms);
