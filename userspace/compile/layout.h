/* A policy's file rules as they landed in one sandbox: symlinks resolved, and mounts known. */
#pragma once

#include "policy/files.h"

struct grant {
    char *path;
    enum file_access access;
    bool is_socket;
};

struct view_mount {
    uint32_t id;
    uint32_t device; /* as the kernel encodes it */
    char *root;      /* what is mounted, as a path in its filesystem */
    char *point;
};

struct file_layout {
    struct grant *grants;
    size_t grant_count;
    struct view_mount *mounts; /* those whose files show; only BPF-LSM needs them */
    size_t mount_count;
};

void file_layout_clear(struct file_layout *layout);

/* What the most specific grant gives PATH. */
enum file_access file_layout_access(const struct file_layout *layout, const char *path);

/* The mount that PATH lies in, or NULL. */
const struct view_mount *file_layout_mount(const struct file_layout *layout, const char *path);
