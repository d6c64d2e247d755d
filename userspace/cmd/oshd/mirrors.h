/*
 * Copies of the host's files, kept current in the state directory. A proxy's root is empty, and a
 * file mounted into it would stay the old one once the host had replaced it by a rename.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/error.h"

struct mirror {
    const char *source;
    char *copy;
    const char *appendix;
    void (*convert)(struct buffer *copy, struct bytes source); /* or NULL */
    struct stat copied; /* the source as it then was; zeroes if it was absent */
    bool is_current;
};

struct mirrors {
    char *directory; /* a proxy's /etc */
    struct mirror files[4];
    size_t count;
    bool is_failing;
};

/* Starts with hosts and resolv.conf. */
void mirrors_init(struct mirrors *mirrors, const char *state_directory);

/* Returns the path of a copy of SOURCE that ends with APPENDIX. Both must outlast it. */
const char *mirrors_add(struct mirrors *mirrors, const char *source, const char *name,
                        const char *appendix);

/* Keeps what CONVERT makes of SOURCE at PATH, of which it takes ownership. */
void mirrors_add_converted(struct mirrors *mirrors, const char *source, char *path,
                           void (*convert)(struct buffer *copy, struct bytes source));

/* Costs a stat for each file, unless one has changed. */
int mirrors_refresh(struct mirrors *mirrors, struct error *error);

/* The same, for a daemon that must carry on with the old copies. It complains once. */
void mirrors_keep_up(struct mirrors *mirrors);
