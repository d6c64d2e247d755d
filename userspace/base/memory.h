/* Ownership tied to scope, and allocation that cannot fail. */
#pragma once

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_pointer)
#define AUTO_CLOSE CLEANUP(close_fd)

/* Defines FUNCTION_pointer, for use as CLEANUP(FUNCTION_pointer). */
#define DEFINE_CLEANUP(type, function)                   \
    static inline void function##_pointer(type *pointer) \
    {                                                    \
        if (*pointer)                                    \
            function(*pointer);                          \
    }

/* Move ownership out of a variable that has a cleanup. */
#define TAKE(pointer)                          \
    ({                                         \
        __typeof__(pointer) taken = (pointer); \
        (pointer) = NULL;                      \
        taken;                                 \
    })
#define TAKE_FD(fd)       \
    ({                    \
        int taken = (fd); \
        (fd) = -1;        \
        taken;            \
    })

static inline void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

static inline void close_fd(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

/*
 * These end the process when memory runs out. The kernel keeps enforcing without us, so dying
 * fails closed, and every input is bounded before it is allocated for.
 */
void *must(void *allocation) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xformat(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Makes room for one more zeroed item in an array that only this function has sized. */
void *array_grow(void *items, size_t count, size_t size) __attribute__((returns_nonnull));

/* Appends a zeroed item and returns its address. */
#define APPEND(items, count) \
    ((items) = array_grow((items), (count), sizeof(*(items))), &(items)[(count)++])
