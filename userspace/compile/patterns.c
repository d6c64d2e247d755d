#include "compile/patterns.h"

#include "compile/compile.h"
#include "policy/automaton.h"

_Static_assert(AUTOMATON_DEAD == OSH_STATE_DEAD && AUTOMATON_START == OSH_STATE_START,
               "the kernel starts and stops where the automaton does");

void patterns_add(struct patterns *patterns, const char *text, enum glob_dialect dialect,
                  size_t group)
{
    size_t texts = patterns->count, dialects = patterns->count;

    *APPEND(patterns->texts, texts) = xstrdup(text);
    *APPEND(patterns->dialects, dialects) = dialect;
    *APPEND(patterns->groups, patterns->count) = group;
}

void patterns_add_binaries(struct patterns *patterns, const struct strings *binaries, size_t group)
{
    for (size_t i = 0; i < binaries->count; i++)
        patterns_add(patterns, binaries->items[i], GLOB_BINARY, group);
}

void patterns_clear(struct patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        free(patterns->texts[i]);
    free(patterns->texts);
    free(patterns->dialects);
    free(patterns->groups);
}

int patterns_compile(const struct patterns *patterns, struct block *block,
                     struct osh_automaton *out, struct error *error)
{
    CLEANUP(automaton_clear) struct automaton automaton = {0};

    int r = automaton_build((const char *const *)patterns->texts, patterns->dialects,
                            patterns->count, &automaton, error);
    if (r < 0)
        return r;

    AUTO_FREE uint32_t *accepts = xcalloc(automaton.state_count, sizeof(*accepts));
    for (size_t state = 0; state < automaton.state_count; state++) {
        uint32_t first = automaton.first_accepted[state], end = automaton.first_accepted[state + 1];
        struct osh_groups groups = {0};
        for (uint32_t i = first; i < end; i++)
            groups_add(&groups, patterns->groups[automaton.accepted[i]]);
        if (first < end)
            accepts[state] = block_append(block, &groups, sizeof(groups));
    }
    out->class_count = automaton.class_count;
    out->class_of = block_append(block, automaton.class_of, sizeof(automaton.class_of));
    out->accepts = block_append(block, accepts, automaton.state_count * sizeof(*accepts));
    out->next = block_append(block, automaton.next,
                             automaton.state_count * automaton.class_count * sizeof(uint16_t));
    return 0;
}
