#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline bool streq(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* What follows PREFIX in TEXT, or NULL if TEXT does not start with it. */
static inline const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/*
 * A copy that is valid UTF-8 and inert on a terminal: control characters, direction overrides and
 * stray bytes become \xNN. Applying it twice changes nothing more.
 */
char *text_printable(const char *text);

/* Parses decimal digits and nothing else. */
bool text_to_number(const char *text, uint64_t maximum, uint64_t *number);
