/* Ending a sandbox's TCP connections from outside. The owner's next call fails with ECONNABORTED.
 */
#pragma once

#include <stdint.h>

#include "osh/event.h"

int socket_destroy(const struct osh_event *event);

/* Has the kernel judge each connection of the cgroup again, and ends those that it refuses. */
int socket_destroy_revoked(const char *pins, uint64_t cgroup_id);
