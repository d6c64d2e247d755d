#include "policy/pool.h"

#include "base/memory.h"

void *pool_alloc(struct pool *pool, size_t count, size_t size)
{
    return pool_adopt(pool, xcalloc(count, size));
}

void *pool_adopt(struct pool *pool, void *block)
{
    *APPEND(pool->blocks, pool->count) = block;
    return must(block);
}

void pool_clear(struct pool *pool)
{
    for (size_t i = 0; i < pool->count; i++)
        free(pool->blocks[i]);
    free(pool->blocks);
    *pool = (struct pool){0};
}
