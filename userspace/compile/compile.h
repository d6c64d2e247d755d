/* From a policy to what the kernel programs read. Like policy/, this makes no system call. */
#pragma once

#include "compile/block.h"
#include "compile/layout.h"
#include "osh/maps.h"

struct compiled {
    struct block block;      /* starts with a struct osh_generation */
    uint16_t *group_of_rule; /* by the rule's index */
};

int policy_compile(const struct policy *policy, const struct places *places,
                   const struct file_layout *layout, struct compiled *compiled,
                   struct error *error);
void compiled_clear(struct compiled *compiled);

static inline void groups_add(struct osh_groups *groups, size_t group)
{
    groups->words[group / 64] |= 1ULL << (group % 64);
}
