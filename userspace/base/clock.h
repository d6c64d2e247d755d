#pragma once

#include <stdint.h>

/* Milliseconds since 1970. */
int64_t clock_now(void);

/* The milliseconds in a text such as 30s, 10m, 2h or 7d; or -1. */
int64_t duration_parse(const char *text);
