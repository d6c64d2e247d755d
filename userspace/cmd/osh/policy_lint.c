#include <stdio.h>

#include "base/text.h"
#include "cmd/osh/policy_verbs.h"
#include "policy/automaton.h"

/* The one limit that validation leaves to the compiler. */
static int check_automaton_fits(const struct policy *policy, struct error *error)
{
    CLEANUP(automaton_clear) struct automaton automaton = {0};
    json_auto_t *seen = must(json_object());
    AUTO_FREE const char **patterns = NULL;
    size_t count = 0;

    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct strings *binaries = &policy->rules[i].binaries;
        for (size_t j = 0; j < binaries->count; j++) {
            if (!json_object_get(seen, binaries->items[j]))
                *APPEND(patterns, count) = binaries->items[j];
            json_object_set_new(seen, binaries->items[j], json_null());
        }
    }
    return automaton_build(patterns, NULL, count, &automaton, error);
}

int policy_lint(int argc, char **argv)
{
    CLEANUP(policy_file_clear) struct policy_file file = {0};
    struct error error;

    if (argc == 2 && (streq(argv[1], "--help") || streq(argv[1], "-h")))
        return policy_help(argv[0]);
    if (argc != 2 || argv[1][0] == '-')
        return policy_misused(argv[0]);
    if (!policy_read_aloud(argv[1], &file))
        return POLICY_EXIT_ERROR;
    if (check_automaton_fits(file.policy, &error) < 0) {
        complain("%s: %s", argv[1], error.message);
        return POLICY_EXIT_ERROR;
    }
    AUTO_FREE char *name = text_printable(argv[1]);
    printf("%s: valid\n", name);
    return POLICY_EXIT_OK;
}
