/* A sandbox's own certificate authority. Only its proxy gets the key. */
#pragma once

#include "base/error.h"

struct authority {
    char *key, *certificate; /* PEM */
};

int authority_make(struct authority *authority, struct error *error);
void authority_clear(struct authority *authority);
