/* The steps that leave osh-init, and all that it starts, with the sandbox's rights alone. */
#pragma once

#include "sandbox/spec.h"

/* Needs root's rights, so it comes first. */
int confine_groups(const struct identity *identity, struct error *error);

/* The filter leaves the calls that the next step makes. */
int confine_system_calls(const struct sandbox_spec *spec, struct error *error);

/* Takes the identity, drops every capability, and applies RULESET, if it is not -1. */
int confine(const struct sandbox_spec *spec, int ruleset, struct error *error);
