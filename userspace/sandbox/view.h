/* Builds the sandbox's mounts, in the mount namespace that osh-init was started in. */
#pragma once

#include "sandbox/grants.h"

/* ID_MAP is a user namespace that shows root's files in the work directory as ours, or -1. */
int view_build(const struct sandbox_spec *spec, struct view *view, int id_map, struct error *error);

/* Enters the namespace of the running INIT, a pidfd, and adds what is missing there.
 */
int view_amend(const struct sandbox_spec *spec, struct view *view, int id_map, int init,
               struct error *error);

/* Returns a memfd with the layout. PROC_SELF is this process's directory in any /proc. */
int view_describe(const struct sandbox_spec *spec, const struct view *view, int proc_self,
                  struct error *error);
