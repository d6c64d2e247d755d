#pragma once

#include <stddef.h>

/*
 * Help for a WORD that is none of CHOICES: 'did you mean "x"?' if one is near it, else a list of
 * them all. NULL choices are passed over. Allocated.
 */
char *suggest_word(const char *word, const char *const *choices, size_t count);
