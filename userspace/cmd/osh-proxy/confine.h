#pragma once

#include <sys/types.h>

#include "base/error.h"

/*
 * Takes from a root process all that a proxy does not need: the filesystem, its identity, its
 * capabilities and most system calls. After a failure the process must exit.
 */
int confine(uid_t identity, struct error *error);

/* The last of those steps. */
int confine_system_calls(struct error *error);
