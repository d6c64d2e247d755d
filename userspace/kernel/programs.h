/* Loads the BPF programs and pins them, with their maps and links, so that they outlive oshd. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define PIN_FILE_HOOK "link_on_open"
#define PIN_LANDLOCK_REPORTER "on_call_end"

/* Attaches the network programs to CGROUP. PINS is an empty directory on a BPF filesystem. */
int programs_install(const char *pins, int cgroup, bool with_lsm, struct error *error);

/* Takes everything in PINS out of the kernel. */
void programs_remove(const char *pins);
