/* Functions return 0 or a negative errno, and say what failed in a struct error. */
#pragma once

struct error {
    char message[1024];
};

/* Sets the message and returns -code. */
int error_set(struct error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same, with ": " and the text of the code appended. The code may have either sign. */
int error_system(struct error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Writes "program: message" to stderr, with control characters escaped. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
