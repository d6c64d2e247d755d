/* The steps that leave osh-init, and all that it starts, with the sandbox's rights alone. */
#pragma once

#include "sandbox/spec.h"

/* Needs root's rights, so it comes first. */
int confine_groups(const struct identity *identity, struct error *error);

/* Takes the identity, drops every capability, and applies RULESET (or -1) and seccomp. */
int confine(const struct sandbox_spec *spec, int ruleset, struct error *error);
