/* `osh run`'s --read, --write, --allow, --listen and --gpu, as additions to the policy's document.
 */
#pragma once

#include "yaml/policy_file.h"

enum one_off {
    ONE_OFF_READ = 256,
    ONE_OFF_WRITE,
    ONE_OFF_ALLOW,
    ONE_OFF_LISTEN,
    ONE_OFF_GPU, /* takes no value */
};

/* Validates the result, and updates the file's policy too. */
int one_off_add(struct policy_file *file, enum one_off kind, const char *value,
                struct error *error);
