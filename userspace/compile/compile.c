#include "compile/compile.h"

#include "base/text.h"
#include "compile/file_trie.h"
#include "compile/path_patterns.h"
#include "compile/patterns.h"
#include "policy/expiry.h"

_Static_assert(TEMPORARY_RULES_MAX <= OSH_EXPIRIES_MAX, "each needs a deadline");

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Temporary rules come first, in the order they end. Rules that compare equal share a group. */
static int by_group(const void *a, const void *b)
{
    const struct rule *first = *(const struct rule *const *)a,
                      *second = *(const struct rule *const *)b;
    const struct strings *left = &first->binaries, *right = &second->binaries;
    int order = COMPARE(first->expires ?: INT64_MAX, second->expires ?: INT64_MAX)
                    ?: COMPARE(left->count, right->count);

    for (size_t i = 0; order == 0 && i < left->count; i++)
        order = strcmp(left->items[i], right->items[i]);
    return order;
}

static int compile_binaries(const struct policy *policy, struct compiled *compiled,
                            struct osh_generation *header, struct error *error)
{
    AUTO_FREE const struct rule **rules = xcalloc(policy->rule_count, sizeof(void *));
    CLEANUP(patterns_clear) struct patterns patterns = {0};
    size_t groups = 0;

    for (size_t i = 0; i < policy->rule_count; i++)
        rules[i] = &policy->rules[i];
    qsort(rules, policy->rule_count, sizeof(void *), by_group);
    for (size_t i = 0; i < policy->rule_count; i++) {
        if (i == 0 || by_group(&rules[i - 1], &rules[i]) != 0) {
            if (groups == OSH_GROUPS_MAX)
                return error_set(error, E2BIG,
                                 "the rules have more than %d different lists of binaries",
                                 OSH_GROUPS_MAX);
            if (rules[i]->expires)
                header->expiries[header->expiry_count++].time = rules[i]->expires;
            patterns_add_binaries(&patterns, &rules[i]->binaries, groups++);
        }
        compiled->group_of_rule[rules[i] - policy->rules] = groups - 1;
    }
    return patterns_compile(&patterns, &compiled->block, &header->binaries, error);
}

int policy_compile(const struct policy *policy, const struct places *places,
                   const struct file_layout *layout, struct compiled *compiled, struct error *error)
{
    CLEANUP(compiled_clear)
    struct compiled result = {.group_of_rule = xcalloc(policy->rule_count, sizeof(uint16_t))};
    struct osh_generation header = {0};

    if (policy->osh.listen.count > OSH_LISTEN_MAX)
        return error_set(error, E2BIG, "osh.listen has more than %d ports", OSH_LISTEN_MAX);
    for (size_t i = 0; i < policy->osh.listen.count; i++)
        header.listen[i] = policy->osh.listen.items[i];
    block_append(&result.block, &header, sizeof(header));
    int r = file_trie_compile(layout, &result.block, &header, error);
    r = r ?: compile_binaries(policy, &result, &header, error);
    r = r ?: path_patterns_compile(policy, places, layout, &result.block, &header, error);
    if (r < 0)
        return r;
    if (result.block.size > BLOCK_BYTES_MAX)
        return error_set(error, E2BIG,
                         "the policy compiles to more than %u MiB; simplify its globs",
                         BLOCK_BYTES_MAX >> 20);
    header.size = result.block.size;
    memcpy(result.block.bytes, &header, sizeof(header));
    *compiled = result;
    result = (struct compiled){0};
    return 0;
}

void compiled_clear(struct compiled *compiled)
{
    free(compiled->block.bytes);
    free(compiled->group_of_rule);
    *compiled = (struct compiled){0};
}
