/* What a policy's paths lead to on this host. */
#pragma once

#include "policy/files.h"

/*
 * An absolute PATH with its symlinks followed, as far as it exists. Allocated. NULL for a loop and,
 * where RULES is given, for a link that they let the sandbox replace.
 */
char *path_follow_links(const char *path, const struct file_rules *rules);
