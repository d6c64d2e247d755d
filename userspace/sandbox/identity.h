/* Who a sandbox runs as. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* From the range that systemd's and the distributions' allocators leave unused. */
#define IDENTITY_DEDICATED_ID 0x70530000U
#define IDENTITY_FIRST_PROXY_ID 0x70540000U

struct identity {
    uint32_t uid, gid;
    uint32_t *groups;
    size_t group_count;
    char *name;
    char *home; /* a real path; the sandbox gets a private one there */
};

struct identity_wishes {
    const char *user; /* --user NAME, UID or UID:GID; may be NULL */
    uint32_t run_as_user, run_as_group;
    const char *sudo_uid;
    const char *workdir;
};

/* Chooses for a caller who is root. The choice is never root. */
int identity_choose(const struct identity_wishes *wishes, struct identity *identity,
                    struct error *error);
void identity_clear(struct identity *identity);
