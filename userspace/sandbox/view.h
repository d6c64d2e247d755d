/* Builds the sandbox's mounts, in the mount namespace that osh-init was started in. */
#pragma once

#include "sandbox/grants.h"

/* ID_MAP is a user namespace that shows root's files in the work directory as ours, or -1. */
int view_build(const struct sandbox_spec *spec, struct view *view, int id_map, struct error *error);
