#include "policy/glob.h"

#include <string.h>

#define STEP_WORDS_MAX (2 * GLOB_LENGTH_MAX / 64 + 1)

static void add_step(uint64_t *set, size_t step)
{
    set[step / 64] |= UINT64_C(1) << (step % 64);
}

static size_t count_leading_bytes(const struct glob *glob)
{
    size_t count = 0;

    while (glob->steps[count].kind == STEP_BYTE)
        count++;
    return count;
}

/* Runs the steps from FIRST on. Jumps lead forward, so one ascending pass a byte visits them all.
 */
static bool run_steps(const struct glob *glob, size_t first, const char *text, size_t length)
{
    uint64_t sets[2][STEP_WORDS_MAX];
    size_t words = (glob->step_count + 63) / 64;
    bool is_alive = true;

    memset(sets[0], 0, words * sizeof(uint64_t));
    memset(sets[1], 0, words * sizeof(uint64_t));
    add_step(sets[0], first);
    for (size_t at = 0; is_alive; at++) {
        uint64_t *now = sets[at % 2], *next = sets[(at + 1) % 2];
        is_alive = false;
        for (size_t word = 0; word < words; word++) {
            while (now[word]) {
                size_t index = word * 64 + __builtin_ctzll(now[word]);
                struct glob_step step = glob->steps[index];
                bool takes_the_rest = step.kind == STEP_RUN && step.operand == GLOB_NO_BYTE &&
                                      index + 2 == glob->step_count;

                now[word] &= now[word] - 1;
                if (takes_the_rest || (step.kind == STEP_ACCEPT && at == length))
                    return true;
                if (glob_step_falls_through(step))
                    add_step(now, index + 1);
                if (glob_step_jumps(step))
                    add_step(now, step.operand);
                if (at < length && glob_step_takes(glob, step, text[at])) {
                    add_step(next, index + !glob_step_repeats(step));
                    is_alive = true;
                }
            }
        }
    }
    return false;
}

bool glob_is_literal(const struct glob *glob)
{
    return count_leading_bytes(glob) + 1 == glob->step_count;
}

char *glob_prefix(struct pool *pool, const struct glob *glob)
{
    size_t length = count_leading_bytes(glob);
    char *prefix = pool_alloc(pool, length + 1, 1);

    for (size_t i = 0; i < length; i++)
        prefix[i] = (char)glob->steps[i].operand;
    return prefix;
}

bool glob_matches_bytes(const struct glob *glob, const char *text, size_t length)
{
    size_t at = 0;

    /* Most patterns are decided by their literal beginning. */
    for (; glob->steps[at].kind == STEP_BYTE; at++) {
        if (at == length || (uint8_t)text[at] != glob->steps[at].operand)
            return false;
    }
    if (glob->steps[at].kind == STEP_ACCEPT)
        return at == length;
    return run_steps(glob, at, text + at, length - at);
}

bool glob_matches(const struct glob *glob, const char *text)
{
    return glob_matches_bytes(glob, text, strlen(text));
}

const struct glob *globs_find(const struct globs *globs, const char *text, size_t length)
{
    for (size_t i = 0; i < globs->count; i++) {
        if (glob_matches_bytes(&globs->items[i], text, length))
            return &globs->items[i];
    }
    return NULL;
}
