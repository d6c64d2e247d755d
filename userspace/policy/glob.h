/*
 * Globs, compiled to a list of steps in which every jump leads forward. Matching follows all paths
 * at once, so it takes at most (text length x pattern length) and allocates nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "policy/pool.h"

#define GLOB_LENGTH_MAX 1024

enum glob_dialect {
    GLOB_PATH,       /* segments end at '/' */
    GLOB_DENY_PATH,  /* a final "**" segment also matches the directory above it */
    GLOB_BINARY,     /* a path, and literal unless it holds a '*' */
    GLOB_VALUE,      /* segments end at '.' */
    GLOB_DENY_VALUE, /* every wildcard crosses dots */
    GLOB_HOST,       /* "**" stands for at least one label */
    GLOB_SELECTOR,   /* an endpoint's path: wildcards cross '/', and there are no braces */
};

enum glob_step_kind {
    STEP_BYTE,      /* the operand */
    STEP_CHARACTER, /* the first byte of any character but the operand */
    STEP_CLASS,     /* a byte in the class that the operand numbers */
    STEP_TAIL,      /* any number of UTF-8 continuation bytes */
    STEP_RUN,       /* any number of bytes other than the operand */
    STEP_FORK,      /* go on, and also go to the operand */
    STEP_JUMP,      /* go to the operand */
    STEP_ACCEPT,
};

#define GLOB_NO_BYTE (-1)

struct glob_step {
    uint8_t kind;
    int16_t operand;
};

struct glob_class {
    uint8_t bits[256 / 8];
};

struct glob {
    const char *text;        /* NULL where an optional glob was not given */
    struct glob_step *steps; /* the last one, and no other, is STEP_ACCEPT */
    size_t step_count;
    struct glob_class *classes;
};

struct globs {
    struct glob *items;
    size_t count;
};

/* Returns what is wrong with TEXT, or NULL. TEXT and POOL must outlive the glob. */
const char *glob_compile(struct pool *pool, const char *text, enum glob_dialect dialect,
                         struct glob *glob);

/* A glob that matches TEXT and nothing else, in any dialect that has escapes. */
char *glob_escape(const char *text);

/* Whether the glob matches one text only. */
bool glob_is_literal(const struct glob *glob);

/* What every text that the glob matches starts with. */
char *glob_prefix(struct pool *pool, const struct glob *glob);

bool glob_matches(const struct glob *glob, const char *text);
bool glob_matches_bytes(const struct glob *glob, const char *text, size_t length);

/* The first of the globs that matches, or NULL. */
const struct glob *globs_find(const struct globs *globs, const char *text, size_t length);

/* What a step means, for the matcher and the automaton alike. */

static inline bool glob_byte_continues(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

static inline bool glob_step_takes(const struct glob *glob, struct glob_step step, uint8_t byte)
{
    switch (step.kind) {
    case STEP_BYTE:
        return byte == step.operand;
    case STEP_CHARACTER:
        return byte != step.operand && !glob_byte_continues(byte);
    case STEP_CLASS:
        return glob->classes[step.operand].bits[byte / 8] >> (byte % 8) & 1;
    case STEP_TAIL:
        return glob_byte_continues(byte);
    case STEP_RUN:
        return byte != step.operand;
    default:
        return false;
    }
}

/* After taking a byte, the match stays at this step. */
static inline bool glob_step_repeats(struct glob_step step)
{
    return step.kind == STEP_TAIL || step.kind == STEP_RUN;
}

/* The next step is reached without taking a byte. */
static inline bool glob_step_falls_through(struct glob_step step)
{
    return glob_step_repeats(step) || step.kind == STEP_FORK;
}

/* The step that the operand numbers is reached without taking a byte. */
static inline bool glob_step_jumps(struct glob_step step)
{
    return step.kind == STEP_FORK || step.kind == STEP_JUMP;
}
