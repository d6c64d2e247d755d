/* Starts processes straight into a cgroup and new namespaces. Each call gives a pid and a pidfd. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Like fork, but into CGROUP, unless that is -1, and with more clone FLAGS. */
pid_t process_fork(int cgroup, uint64_t flags, int *pidfd);

#define SPAWN_CHANNEL_FD 3

/* The program gets a session of its own, no variables, and of our descriptors only 0 to 2. */
struct spawn {
    const char *program;
    const char *argument; /* may be NULL */
    int channel;          /* becomes SPAWN_CHANNEL_FD */
    int cgroup;
    uint64_t flags;
    const char *directory; /* to start in, or NULL for ours */
};

pid_t process_spawn(const struct spawn *spawn, int *pidfd);
