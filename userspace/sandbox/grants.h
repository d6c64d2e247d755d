/* Resolves a policy's paths on the host, into the places that make up a sandbox's view. */
#pragma once

#include <sys/stat.h>

#include "sandbox/spec.h"

#define GENERATED_DIRECTORY "/run/osh"

enum place_kind {
    PLACE_HOST,    /* one of the host's files or directories */
    PLACE_INSIDE,  /* lies in something that osh makes, so it exists only once the view does */
    PLACE_ABSENT,  /* a name that may not be made, which only BPF-LSM can see to */
    PLACE_SCRATCH, /* an empty, private, writable directory */
    PLACE_RUN,     /* /run: the host's is full of sockets, so this one holds only generated files */
    PLACE_PROC,
    PLACE_PTS,
    PLACE_CGROUP,
    PLACE_HIDDEN,
};

struct place {
    char *path;        /* with no symlink in it */
    const char *alias; /* the path as listed, where that differs */
    enum place_kind kind;
    enum file_access access;
    bool has_rule;
    bool is_socket;
    const char *kept_name; /* of a scratch directory, under the kept one; "" for the home */
    int fd;                /* O_PATH, or -1 */
    mode_t type;
    int mount; /* a detached mount to put here, or -1 */
};

struct view {
    struct place *places; /* sorted, so that a directory comes before what is in it */
    size_t count;
};

int grants_resolve(const struct sandbox_spec *spec, struct view *view, struct error *error);

/* The nearest place that holds PATH, or NULL. With STRICTLY, not one at PATH itself. */
struct place *view_enclosing(const struct view *view, const char *path, bool strictly);

/* O_PATH, and no symlink is followed. Returns a descriptor or a negative errno. */
int open_exactly(const char *path);

bool is_mount_root(int fd);

/* Makes file access count as the sandbox's identity, or with NULL as root's again. */
void act_as(const struct identity *identity);
