/* What `osh run` and `osh-load` both do before they call oshd. */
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
