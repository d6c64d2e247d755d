/* Allocations that are freed together, so that a half-built policy needs no unwinding. */
#pragma once

#include <stddef.h>

struct pool {
    void **blocks;
    size_t count;
};

/* Zeroed, as by calloc. */
void *pool_alloc(struct pool *pool, size_t count, size_t size) __attribute__((returns_nonnull));

/* Takes over a block from malloc, and returns it. */
void *pool_adopt(struct pool *pool, void *block) __attribute__((returns_nonnull));

void pool_clear(struct pool *pool);
