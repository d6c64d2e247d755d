/* A generation's block while it is being written. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define BLOCK_BYTES_MAX (4U << 20)

struct block {
    uint8_t *bytes;
    size_t size;
};

/* Appends DATA, aligned for any record, and returns its offset. */
uint32_t block_append(struct block *block, const void *data, size_t size);
