/* Functions return 0 or a negative errno, and say what failed in a struct error. */
#pragma once

#include <errno.h>

struct error {
    char message[1024];
};

/* Sets the message and returns -code. */
#define error_set(...) error_negative(error_format(__VA_ARGS__))

/* The same, with ": " and the text of the code appended. The code may have either sign. */
#define error_system(...) error_negative(error_format_system(__VA_ARGS__))

int error_format(struct error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
int error_format_system(struct error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Inline, so that compilers and analyzers see that a failure is never 0. */
static inline int error_negative(int result)
{
    return result < 0 ? result : -EIO;
}

/* Writes "program: message" to stderr, with control characters escaped. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
