#include "kernel/generations.h"

#include <bpf/bpf.h>
#include <string.h>

#include "base/memory.h"

#define BLOCK_ALIGNMENT 64

static uint32_t block_offset(const struct generation_block *block)
{
    return OSH_GENERATION_OFFSET(block->generation);
}

static int by_offset(const void *a, const void *b)
{
    return (block_offset(a) > block_offset(b)) - (block_offset(a) < block_offset(b));
}

static int by_id(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

void generations_adopt(struct kernel *kernel)
{
    free(TAKE(kernel->blocks));
    kernel->block_count = 0;
    for (size_t i = 0; i < OSH_SLOTS; i++) {
        uint64_t generation = kernel->slots[i].generation;
        if (OSH_GENERATION_ID(generation) > kernel->last_generation_id)
            kernel->last_generation_id = OSH_GENERATION_ID(generation);
        if (!kernel->slots[i].cgroup_id || !generation)
            continue;

        const struct osh_generation *header =
            (const void *)&kernel->arena->bytes[OSH_GENERATION_OFFSET(generation)];
        *APPEND(kernel->blocks, kernel->block_count) =
            (struct generation_block){generation, header->size};
    }
    if (kernel->blocks)
        qsort(kernel->blocks, kernel->block_count, sizeof(*kernel->blocks), by_offset);
}

/* An update of a map of maps returns only when every program that was running has finished. */
static int wait_for_programs(void)
{
    AUTO_CLOSE int inner = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, 4, 4, 1, NULL);
    LIBBPF_OPTS(bpf_map_create_opts, options, .inner_map_fd = inner);
    AUTO_CLOSE int outer = bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, NULL, 4, 4, 1, &options);
    uint32_t only = 0;

    return bpf_map_update_elem(outer, &only, &inner, BPF_ANY);
}

static void sweep(int map, size_t key_size, size_t id_offset, const uint32_t *live, size_t count)
{
    AUTO_FREE char *stale = NULL;
    AUTO_FREE char *key = xcalloc(1, key_size);
    size_t stale_count = 0;

    /* Deleting on the way would send the iteration back to its start. */
    for (void *previous = NULL; bpf_map_get_next_key(map, previous, key) == 0; previous = key) {
        if (bsearch(key + id_offset, live, count, sizeof(*live), by_id))
            continue;
        stale = array_grow(stale, stale_count, key_size);
        memcpy(stale + stale_count++ * key_size, key, key_size);
    }
    for (size_t i = 0; i < stale_count; i++)
        bpf_map_delete_elem(map, stale + i * key_size);
}

void generations_collect(struct kernel *kernel)
{
    if (wait_for_programs() < 0)
        return;
    generations_adopt(kernel);

    size_t count = kernel->block_count;
    AUTO_FREE uint32_t *live = xcalloc(count, sizeof(*live));
    for (size_t i = 0; i < count; i++)
        live[i] = OSH_GENERATION_ID(kernel->blocks[i].generation);
    qsort(live, count, sizeof(*live), by_id);
    sweep(kernel->destinations, sizeof(struct osh_destination_key),
          offsetof(struct osh_destination_key, generation), live, count);
    sweep(kernel->server_names, sizeof(struct osh_server_name_key),
          offsetof(struct osh_server_name_key, generation), live, count);
}

static bool find_gap(const struct kernel *kernel, uint32_t size, size_t *index, uint32_t *offset)
{
    *offset = 0;
    for (*index = 0; *index < kernel->block_count; ++*index) {
        const struct generation_block *block = &kernel->blocks[*index];
        if (block_offset(block) - *offset >= size)
            return true;
        *offset = (block_offset(block) + block->size + BLOCK_ALIGNMENT - 1) & -BLOCK_ALIGNMENT;
    }
    return OSH_ARENA_BYTES - *offset >= size;
}

int generation_add(struct kernel *kernel, const void *block, uint32_t size, uint64_t *generation,
                   struct error *error)
{
    size_t index;
    uint32_t offset;

    if (!find_gap(kernel, size, &index, &offset)) {
        generations_collect(kernel);
        if (!find_gap(kernel, size, &index, &offset))
            return error_set(error, ENOSPC,
                             "the running sandboxes' compiled policies fill all %u MiB",
                             OSH_ARENA_BYTES >> 20);
    }
    memcpy(&kernel->arena->bytes[offset], block, size);
    *generation = OSH_GENERATION(++kernel->last_generation_id, offset);

    (void)APPEND(kernel->blocks, kernel->block_count);
    struct generation_block *at = &kernel->blocks[index];
    memmove(at + 1, at, (kernel->block_count - 1 - index) * sizeof(*at));
    *at = (struct generation_block){*generation, size};
    return 0;
}

void generation_publish(struct osh_sandbox *slot, uint64_t generation)
{
    __atomic_store_n(&slot->generation, generation, __ATOMIC_SEQ_CST);
}

static int set_entry(int map, const void *key, const void *value)
{
    int r = value ? bpf_map_update_elem(map, key, value, BPF_ANY) : bpf_map_delete_elem(map, key);
    return r == -ENOENT ? 0 : r;
}

int generation_set_destination(struct kernel *kernel, const struct osh_destination_key *key,
                               const struct osh_destination *value)
{
    return set_entry(kernel->destinations, key, value);
}

int generation_set_server_name(struct kernel *kernel, const struct osh_server_name_key *key,
                               const struct osh_destination *value)
{
    return set_entry(kernel->server_names, key, value);
}
