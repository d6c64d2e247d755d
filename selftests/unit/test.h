/* A cmocka program whose tests list themselves: include this once, and write TEST(behaviour). */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/memory.h"
#include "base/text.h"

static struct CMUnitTest *tests;
static size_t test_count;

#define TEST(name)                                                              \
    static void name(void **state);                                             \
    __attribute__((constructor)) static void add_##name(void)                   \
    {                                                                           \
        *APPEND(tests, test_count) = (struct CMUnitTest)cmocka_unit_test(name); \
    }                                                                           \
    static void name(void **state __attribute__((unused)))

int main(void)
{
    return _cmocka_run_group_tests(program_invocation_short_name, tests, test_count, NULL, NULL) !=
           0;
}

/* cmocka's own failures are not declared noreturn, which misleads the static analyzer. */
#define require(condition, ...)    \
    do {                           \
        if (!(condition)) {        \
            fail_msg(__VA_ARGS__); \
            abort();               \
        }                          \
    } while (0)

#define assert_contains(text, part) \
    require(strstr((text), (part)), "\"%s\" lacks \"%s\"", (text), (part))

/* Compares an allocated string, and frees it. */
static inline void assert_made(char *made, const char *expected)
{
    AUTO_FREE char *text = made;

    assert_string_equal(text ?: "(null)", expected ?: "(null)");
}

/* The same sequence on every machine, so that a failure can be repeated. */
static inline size_t random_below(size_t bound)
{
    static uint64_t state = 1;

    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (state >> 33) % bound;
}

#define PICK(array) ((array)[random_below(ARRAY_SIZE(array))])

/* PREFIX followed by up to MOST random pieces. Allocated. */
static inline char *random_text(const char *prefix, const char *const *pieces, size_t piece_count,
                                size_t most)
{
    char *text = xstrdup(prefix);

    for (size_t count = random_below(most + 1); count > 0; count--) {
        AUTO_FREE char *before = text;
        text = xformat("%s%s", before, pieces[random_below(piece_count)]);
    }
    return text;
}

/* PREFIX, then COUNT times PIECE with each '#' in it replaced by its number, then SUFFIX. */
static inline char *repeat(const char *prefix, const char *piece, size_t count, const char *suffix)
{
    char *text = NULL;
    size_t size;
    FILE *stream = must(open_memstream(&text, &size));

    fputs(prefix, stream);
    for (size_t i = 0; i < count; i++) {
        for (const char *at = piece; *at; at++)
            *at == '#' ? fprintf(stream, "%zu", i) : fputc(*at, stream);
    }
    fputs(suffix, stream);
    fclose(stream);
    return text;
}
