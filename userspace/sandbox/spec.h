/* What oshd tells osh-init to build, and what osh-init reports that it built. */
#pragma once

#include "base/fields.h"
#include "compile/layout.h"
#include "osh/maps.h"
#include "sandbox/identity.h"

struct sandbox_spec {
    char *name;
    enum osh_backend backend;
    struct identity identity;
    char *workdir;
    char *state_directory; /* hidden whatever the rules say */
    char *kept_directory;  /* holds a lasting sandbox's /tmp; "" for one that has none */
    char *kept_home;       /* the same for the home */
    char *git_user;        /* lines for git's [user] section */
    char *trust_file;      /* the host's CA bundle */
    char *authority;       /* the sandbox's own CA certificate, as PEM */
    struct file_rules rules;
    bool missing_path_is_fatal;
    uint32_t process_limit; /* 0 where the cgroup enforces it */
};

/* Each writer returns a memfd or a negative errno. */
int spec_write(const struct sandbox_spec *spec);
int layout_write(const struct file_layout *layout);

/* The spec points into READER. */
int spec_read(struct field_reader *reader, struct sandbox_spec *spec);
int layout_read(int fd, struct file_layout *layout);
