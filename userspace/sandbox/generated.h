/* The files and variables that osh supplies, so that names, users and certificates just work. */
#pragma once

#include "sandbox/spec.h"

/* Where the distributions keep their CA bundle. NULL-terminated. */
extern const char *const system_bundles[];

/* Writes them to the private /run and lays them over the host's. TRUST may be -1. */
int generated_files_install(const struct sandbox_spec *spec, int trust, struct error *error);

/* Puts back those that were dropped when the host replaced its own. */
int generated_files_lay_over(struct error *error);

/* Sets this process's environment to what every command starts from. */
void generated_environment_set(const struct sandbox_spec *spec);
