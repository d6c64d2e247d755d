/* What is fixed about a sandbox when it is made. Clients send it, and oshd stores it. */
#pragma once

#include <jansson.h>

#include "policy/files.h"
#include "sandbox/identity.h"

#define SANDBOX_NAME_MAX 63

struct definition {
    char *workdir;
    struct identity identity;
    char *home_name; /* of a home that is kept between runs; this and the rest may be empty */
    struct strings tools;
    char *git_worktree;
    char *git_user;
};

/* NULL if a path is not UTF-8. */
json_t *definition_to_json(const struct definition *definition);
int definition_from_json(json_t *json, struct definition *definition, struct error *error);
void definition_clear(struct definition *definition);

/* It points into the definition. */
struct places definition_places(const struct definition *definition, bool has_network);

int sandbox_name_check(const char *name, struct error *error);
