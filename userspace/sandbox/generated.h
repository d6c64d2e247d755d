/* The files and variables that osh supplies, so that names, users and certificates just work. */
#pragma once

#include "sandbox/spec.h"

/* Where the distributions keep their CA bundle. NULL-terminated. */
extern const char *const system_bundles[];

/* The authorities that the host trusts, opened before the view hides them. Either may be -1. */
struct host_trust {
    int bundle, java_entries;
};

struct host_trust host_trust_open(const struct sandbox_spec *spec);
void host_trust_close(struct host_trust *trust);

/* Writes the files to the private /run and lays them over the host's. */
int generated_files_install(const struct sandbox_spec *spec, const struct host_trust *trust,
                            struct error *error);

/* Puts back those that were dropped when the host replaced its own. */
int generated_files_lay_over(struct error *error);

/* Sets this process's environment to what every command starts from. */
void generated_environment_set(const struct sandbox_spec *spec);
