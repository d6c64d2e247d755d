/* What the measuring programs share. */
#pragma once

#include <stddef.h>

double nanoseconds(void);

/* Sorts the samples. */
double median(double *samples, size_t count);

/* Returns a system call's result, or exits if it failed: a refused call would time as a fast one.
 */
long require(long result, const char *what);
