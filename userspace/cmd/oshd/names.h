/* The names that a sandbox has resolved, and the kernel entries that follow from them. */
#pragma once

#include "compile/destinations.h"
#include "kernel/kernel.h"
#include "osh/proxy.h"

struct known_name {
    char *text;
    struct osh_address *addresses; /* oldest first */
    size_t count;
};

struct binding {
    struct osh_address address;
    const char *name;
};

/* A denied name, under the stand-in address that it was given. */
struct stand_in {
    char *name;
    bool resolved_out_of_bounds;
    struct osh_address real; /* if so, to this */
    bool is_rebound;         /* which is the host's own */
};

struct names {
    struct known_name *known; /* least recently asked for first */
    size_t known_count;
    struct binding *bindings; /* sorted by address */
    size_t binding_count;
    struct stand_in *stand_ins; /* a ring of OSH_NAMES_MAX */
    uint64_t stand_ins_given;
    uint32_t unresolved_given;
    bool has_unsaved_bindings;
};

struct network_target {
    struct kernel *kernel;
    struct destination_source source;
    uint32_t generation_id;
};

void names_clear(struct names *names);

/* Turns the proxy's untrusted record into the answer, once the kernel knows its addresses. */
void names_answer(struct names *names, const struct network_target *target,
                  struct osh_proxy_name *record);

/* Writes every entry of a new generation. */
int names_write_all(const struct names *names, const struct network_target *target);

/* A later oshd needs the bindings, or its first generation would cut open connections. */
json_t *names_to_json(const struct names *names);
void names_from_json(struct names *names, json_t *json);

/* The bindings of ADDRESS, which are adjacent. */
const struct binding *names_of_address(const struct names *names, const struct osh_address *address,
                                       size_t *count);
const struct stand_in *names_stand_in(const struct names *names, const struct osh_address *address);
