/* The subset construction: a state is the set of glob steps that some path can have reached. */
#include "policy/automaton.h"

#include <string.h>

/* Few states can still be huge ones, so memory and time have bounds of their own. */
#define STEPS_MAX (1U << 20)
#define MEMBERS_MAX (4U << 20)
#define VISITS_MAX (32U << 20)

#define SLOT_COUNT (2 * AUTOMATON_STATES_MAX)
#define UNKNOWN (-1)

struct position {
    uint32_t pattern;
    uint32_t first; /* the position of this pattern's first step */
    uint32_t mark;  /* the builder's, while this belongs to the set being gathered */
    struct glob_step step;
};

struct state {
    uint32_t first, count; /* within the builder's members */
    uint32_t hash;         /* a sum, so that the members' order does not matter */
};

struct builder {
    struct pool pool;
    struct glob *globs;
    struct position *positions;
    size_t position_count;

    uint8_t kind_of[256]; /* bytes that no wildcard or class tells apart are of one kind */
    uint8_t sample[256];  /* a byte of each of the automaton's classes */

    struct state *states;
    uint16_t *slots; /* a hash table of states; AUTOMATON_DEAD marks a free slot */
    uint32_t *members;
    size_t member_count;

    uint32_t *gathered;
    struct state gathering;
    uint32_t mark;
    size_t visits;

    struct automaton automaton;
};

static void builder_clear(struct builder *b)
{
    pool_clear(&b->pool);
    free(b->members);
    automaton_clear(&b->automaton);
}

static int refuse_size(struct error *error)
{
    return error_set(error, E2BIG,
                     "the patterns are too many or too intricate to match in the kernel "
                     "(the limit is %d states); list fewer, or use fewer wildcards in each",
                     AUTOMATON_STATES_MAX);
}

static int compile_patterns(struct builder *b, const char *const *patterns,
                            const enum glob_dialect *dialects, size_t count, struct error *error)
{
    b->globs = pool_alloc(&b->pool, count, sizeof(*b->globs));
    for (size_t i = 0; i < count; i++) {
        const char *problem =
            glob_compile(&b->pool, patterns[i], dialects ? dialects[i] : GLOB_BINARY, &b->globs[i]);
        if (problem)
            return error_set(error, EINVAL, "bad pattern \"%.200s\": %s", patterns[i], problem);
        b->position_count += b->globs[i].step_count;
        if (b->position_count > STEPS_MAX)
            return refuse_size(error);
    }
    b->positions = pool_alloc(&b->pool, b->position_count, sizeof(*b->positions));
    for (size_t i = 0, first = 0; i < count; first += b->globs[i++].step_count) {
        for (size_t j = 0; j < b->globs[i].step_count; j++)
            b->positions[first + j] = (struct position){i, first, 0, b->globs[i].steps[j]};
    }
    return 0;
}

static bool takes(const struct builder *b, const struct position *position, uint8_t byte)
{
    return glob_step_takes(&b->globs[position->pattern], position->step, byte);
}

static bool is_wildcard(struct glob_step step)
{
    return step.kind != STEP_BYTE && step.kind != STEP_ACCEPT && !glob_step_jumps(step);
}

static void split_kinds(struct builder *b, const struct position *position)
{
    uint16_t renamed[256][2] = {0}; /* from 1, so that 0 is unused */
    uint16_t count = 0;

    for (int byte = 0; byte < 256; byte++) {
        uint16_t *kind = &renamed[b->kind_of[byte]][takes(b, position, byte)];
        if (!*kind)
            *kind = ++count;
        b->kind_of[byte] = *kind - 1;
    }
}

/* A byte that some pattern spells out is a class of its own; the rest go by their kind. */
static void find_classes(struct builder *b)
{
    bool is_spelled[256] = {0};
    int class_of_kind[256];

    for (size_t i = 0; i < b->position_count; i++) {
        if (b->positions[i].step.kind == STEP_BYTE)
            is_spelled[b->positions[i].step.operand] = true;
        else if (is_wildcard(b->positions[i].step))
            split_kinds(b, &b->positions[i]);
    }
    memset(class_of_kind, UNKNOWN, sizeof(class_of_kind));
    for (int byte = 0; byte < 256; byte++) {
        int own = UNKNOWN;
        int *class = is_spelled[byte] ? &own : &class_of_kind[b->kind_of[byte]];
        if (*class == UNKNOWN) {
            *class = (int)b->automaton.class_count++;
            b->sample[*class] = byte;
        }
        b->automaton.class_of[byte] = *class;
    }
}

static void start_gathering(struct builder *b)
{
    b->mark++;
    b->gathering = (struct state){.first = b->member_count};
}

/* Adds a position, and all that it reaches without taking a byte. */
static void gather(struct builder *b, uint32_t index)
{
    struct position *position = &b->positions[index];

    b->visits++;
    if (position->mark == b->mark)
        return;
    position->mark = b->mark;
    if (glob_step_jumps(position->step)) {
        gather(b, position->first + position->step.operand);
    } else {
        uint64_t mixed = (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
        b->gathering.hash += ((mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93)) >> 32;
        b->gathered[b->gathering.count++] = index;
    }
    if (glob_step_falls_through(position->step))
        gather(b, index + 1);
}

static bool is_gathered(const struct builder *b, const struct state *state)
{
    if (state->hash != b->gathering.hash || state->count != b->gathering.count)
        return false;
    for (size_t i = 0; i < state->count; i++) {
        if (b->positions[b->members[state->first + i]].mark != b->mark)
            return false;
    }
    return true;
}

/* The state for the gathered set, which is made if it is new. Negative past a limit. */
static int intern_gathered(struct builder *b)
{
    size_t slot = b->gathering.hash % SLOT_COUNT;

    for (; b->slots[slot] != AUTOMATON_DEAD; slot = (slot + 1) % SLOT_COUNT) {
        if (is_gathered(b, &b->states[b->slots[slot]]))
            return b->slots[slot];
    }
    if (b->automaton.state_count == AUTOMATON_STATES_MAX || b->member_count > MEMBERS_MAX)
        return -E2BIG;
    for (size_t i = 0; i < b->gathering.count; i++)
        *APPEND(b->members, b->member_count) = b->gathered[i];
    b->slots[slot] = b->automaton.state_count++;
    b->states[b->slots[slot]] = b->gathering;
    return b->slots[slot];
}

static int follow(struct builder *b, const struct state *state, uint8_t byte)
{
    start_gathering(b);
    for (size_t i = 0; i < state->count; i++) {
        uint32_t index = b->members[state->first + i];
        if (takes(b, &b->positions[index], byte))
            gather(b, index + !glob_step_repeats(b->positions[index].step));
    }
    b->visits += state->count;
    if (b->visits > VISITS_MAX)
        return -E2BIG;
    return b->gathering.count ? intern_gathered(b) : AUTOMATON_DEAD;
}

static int fill_row(struct builder *b, const struct state *state, uint16_t *row)
{
    size_t class_count = b->automaton.class_count;
    bool has_wildcard = false;
    int next_of_kind[256];

    for (size_t i = 0; i < state->count; i++) {
        struct glob_step step = b->positions[b->members[state->first + i]].step;
        has_wildcard |= is_wildcard(step);
        if (step.kind != STEP_BYTE || row[b->automaton.class_of[step.operand]] != AUTOMATON_DEAD)
            continue;
        int next = follow(b, state, step.operand);
        if (next < 0)
            return next;
        row[b->automaton.class_of[step.operand]] = next;
    }
    if (!has_wildcard)
        return 0;

    /* Only wildcards take the other bytes, so one of each kind answers for all. */
    memset(next_of_kind, UNKNOWN, class_count * sizeof(int));
    for (size_t class = 0; class < class_count; class ++) {
        int *next = &next_of_kind[b->kind_of[b->sample[class]]];
        if (row[class] != AUTOMATON_DEAD)
            continue;
        if (*next == UNKNOWN)
            *next = follow(b, state, b->sample[class]);
        if (*next < 0)
            return *next;
        row[class] = *next;
    }
    return 0;
}

static void list_accepted(struct builder *b)
{
    struct automaton *automaton = &b->automaton;
    size_t count = 0;

    automaton->first_accepted = xcalloc(automaton->state_count + 1, sizeof(uint32_t));
    automaton->accepted = xcalloc(1, sizeof(uint32_t));
    for (size_t s = 0; s < automaton->state_count; s++) {
        for (size_t i = 0; i < b->states[s].count; i++) {
            const struct position *position = &b->positions[b->members[b->states[s].first + i]];
            if (position->step.kind == STEP_ACCEPT)
                *APPEND(automaton->accepted, count) = position->pattern;
        }
        automaton->first_accepted[s + 1] = count;
    }
}

int automaton_build(const char *const *patterns, const enum glob_dialect *dialects, size_t count,
                    struct automaton *automaton, struct error *error)
{
    CLEANUP(builder_clear) struct builder b = {.automaton.state_count = AUTOMATON_START};
    int result = compile_patterns(&b, patterns, dialects, count, error);

    if (result < 0)
        return result;
    find_classes(&b);
    b.gathered = pool_alloc(&b.pool, b.position_count, sizeof(*b.gathered));
    b.slots = pool_alloc(&b.pool, SLOT_COUNT, sizeof(*b.slots));
    b.states = pool_alloc(&b.pool, AUTOMATON_STATES_MAX, sizeof(*b.states));

    start_gathering(&b);
    for (size_t i = 0, first = 0; i < count; first += b.globs[i++].step_count)
        gather(&b, first);
    intern_gathered(&b);

    size_t width = b.automaton.class_count;
    for (size_t s = 0; s < b.automaton.state_count; s++) {
        b.automaton.next = array_grow(b.automaton.next, s, width * sizeof(uint16_t));
        if (fill_row(&b, &b.states[s], b.automaton.next + s * width) < 0)
            return refuse_size(error);
    }
    list_accepted(&b);
    *automaton = b.automaton;
    b.automaton = (struct automaton){0};
    return 0;
}

void automaton_clear(struct automaton *automaton)
{
    free(automaton->next);
    free(automaton->first_accepted);
    free(automaton->accepted);
    *automaton = (struct automaton){0};
}
