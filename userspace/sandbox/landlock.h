/* The Landlock back end. */
#pragma once

#include "sandbox/grants.h"

/* From this version on, Landlock governs connections to Unix sockets by path. */
#define LANDLOCK_ABI_UNIX_SOCKETS 9

/* The kernel's Landlock version, or a negative errno. */
int landlock_abi(void);

/* Returns a ruleset that grants the view's places. Call it once they are mounted. */
int landlock_ruleset(const struct view *view, struct error *error);

/* The thread needs no_new_privs. */
int landlock_enforce(int ruleset);
