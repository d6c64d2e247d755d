#include "compile/block.h"

#include <string.h>

#include "base/memory.h"

uint32_t block_append(struct block *block, const void *data, size_t size)
{
    size_t offset = (block->size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);

    block->bytes = must(realloc(block->bytes, offset + size));
    memset(block->bytes + block->size, 0, offset - block->size);
    memcpy(block->bytes + offset, data, size);
    block->size = offset + size;
    return offset;
}
