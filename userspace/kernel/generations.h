/* A generation is one compiled policy: a block of the arena, and map entries under its id. */
#pragma once

#include "kernel/kernel.h"

/* Copies the block into the arena. No program sees it until it is published. */
int generation_add(struct kernel *kernel, const void *block, uint32_t size, uint64_t *generation,
                   struct error *error);

void generation_publish(struct osh_sandbox *slot, uint64_t generation);

/* A NULL value deletes the entry. */
int generation_set_destination(struct kernel *kernel, const struct osh_destination_key *key,
                               const struct osh_destination *value);
int generation_set_server_name(struct kernel *kernel, const struct osh_server_name_key *key,
                               const struct osh_destination *value);

/* Frees every generation that no sandbox has published. It waits for programs still reading one. */
void generations_collect(struct kernel *kernel);

/* Takes over the generations that the slots name. */
void generations_adopt(struct kernel *kernel);
