#include "base/clock.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define DIGITS_MAX 6

int64_t clock_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t duration_parse(const char *text)
{
    static const char units[] = "smhd";
    static const int64_t seconds_in[] = {1, 60, 3600, 86400};
    size_t digits = strspn(text, "0123456789");
    const char *unit = strlen(text) == digits + 1 ? strchr(units, text[digits]) : NULL;

    if (!unit || digits == 0 || digits > DIGITS_MAX)
        return -1;
    return strtol(text, NULL, 10) * seconds_in[unit - units] * 1000;
}
