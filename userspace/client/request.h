/* How `osh run`, `osh-load` and `osh policy` bring a policy to oshd. */
#pragma once

#include "ipc/definition.h"
#include "yaml/policy_file.h"

/* Reads the policy (the default one for NULL) and prints its warnings. */
int request_read_policy(const char *name, struct policy_file *file, struct error *error);

/* What the command line says of a new sandbox. Each may be NULL. */
struct wishes {
    const char *workdir, *user, *home, *command;
};

int request_define(const struct wishes *wishes, const struct policy *policy,
                   struct definition *definition, struct error *error);

/* The parameters of a Run or Load call. NAME may be NULL. */
int request_parameters(const char *name, const struct definition *definition,
                       struct policy_file *file, json_t **parameters, struct error *error);

/* Takes out the temporary rules whose time has passed, and says so. */
int request_drop_expired(struct policy_file *file, struct error *error);

/* A policy on its way to a sandbox. */
struct load {
    const char *name;
    const char *origin; /* for the history; "load" by default */
    uint32_t replaces;  /* the revision that must still be in force, or 0 for any */
    /* From request_find. Where there is no such sandbox, the caller defines it. */
    int64_t id;
    uint32_t revision;
    struct definition definition;
};

void load_clear(struct load *load);
int request_find(struct load *load, bool must_exist, struct error *error);

/* Returns once FILE is enforced, and says so. -EAGAIN if another revision came first. */
int request_load(const struct load *load, struct policy_file *file, struct error *error);
