/* The files of policies/, built into the program so that their names work from anywhere. */
#pragma once

#include <stddef.h>

struct shipped_policy {
    const char *name;
    const char *text;
};

extern const struct shipped_policy shipped_policies[];
extern const size_t shipped_policy_count;
