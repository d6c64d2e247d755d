#include "policy/glob.h"

#include <limits.h>

#include "base/memory.h"
#include "base/text.h"

static const struct dialect {
    char separator;
    bool wildcards_cross; /* '*' and '?' match the separator */
    bool span_is_never_empty;
    bool span_takes_parent;
    bool is_plain; /* braces and backslashes stand for themselves */
} dialects[] = {
    [GLOB_PATH] = {.separator = '/'},
    [GLOB_DENY_PATH] = {.separator = '/', .span_takes_parent = true},
    [GLOB_BINARY] = {.separator = '/'},
    [GLOB_VALUE] = {.separator = '.'},
    [GLOB_DENY_VALUE] = {.separator = '.', .wildcards_cross = true},
    [GLOB_HOST] = {.separator = '.', .span_is_never_empty = true},
    [GLOB_SELECTOR] = {.separator = '/',
                       .wildcards_cross = true,
                       .span_takes_parent = true,
                       .is_plain = true},
};

/* A "span" is a "**" that is a whole segment, and so crosses separators. */
struct compiler {
    struct pool *pool;
    const struct dialect *dialect;
    struct glob *glob;
    const char *at;
    size_t class_count;
    unsigned depth;      /* of braces */
    bool ended_in_span;  /* an alternative did, so nothing may follow its braces */
    const char *problem; /* ends the compilation */
};

static const char span_beside_brace[] =
    "\"**\" is ambiguous beside a brace; write each alternative as a pattern of its own";

static size_t emit(struct compiler *c, enum glob_step_kind kind, int operand)
{
    c->glob->steps[c->glob->step_count] = (struct glob_step){kind, (int16_t)operand};
    return c->glob->step_count++;
}

static void point_here(struct compiler *c, size_t jump)
{
    c->glob->steps[jump].operand = (int16_t)c->glob->step_count;
}

static int barrier(const struct compiler *c)
{
    return c->dialect->wildcards_cross ? GLOB_NO_BYTE : c->dialect->separator;
}

static bool ends_alternative(const struct compiler *c, const char *at)
{
    return !*at || (c->depth > 0 && (*at == ',' || *at == '}'));
}

static bool is_span(const struct compiler *c, const char *at)
{
    return text_after(at, "**") && (at[2] == c->dialect->separator || ends_alternative(c, at + 2));
}

static uint8_t take_literal(struct compiler *c)
{
    if (*c->at == '\\' && !c->dialect->is_plain && !*++c->at) {
        c->problem = "it ends in a backslash";
        return 0;
    }
    return *c->at++;
}

/* A separator and the span after it. */
static void compile_span(struct compiler *c)
{
    c->at += strlen("/**");
    bool is_last = ends_alternative(c, c->at);
    bool is_optional = is_last ? c->dialect->span_takes_parent : !c->dialect->span_is_never_empty;
    size_t fork = is_optional ? emit(c, STEP_FORK, 0) : 0;

    emit(c, STEP_BYTE, c->dialect->separator);
    emit(c, STEP_RUN, GLOB_NO_BYTE);
    if (is_optional)
        point_here(c, fork);
    c->ended_in_span |= is_last;
}

static void compile_stars(struct compiler *c, bool after_brace)
{
    size_t count = strspn(c->at, "*");
    bool before_brace = c->at[count] == '{' && !c->dialect->is_plain;
    bool leads = c->at == c->glob->text && is_span(c, c->at);

    if (count > 1 && (after_brace || before_brace))
        c->problem = span_beside_brace;
    emit(c, STEP_RUN, leads ? GLOB_NO_BYTE : barrier(c));
    c->at += count;
}

static void compile_class(struct compiler *c)
{
    bool members[256] = {0};
    bool is_negated = *++c->at == '!';

    if (*c->at == '^')
        c->problem = "a class is negated by \"[!\", not \"[^\"";
    c->at += is_negated;
    if (*c->at == ']')
        c->problem = "it has an empty class";
    while (!c->problem && *c->at && *c->at != ']') {
        unsigned first = take_literal(c), last = first;
        if (c->at[0] == '-' && c->at[1] && c->at[1] != ']') {
            c->at++;
            last = take_literal(c);
        }
        if (!c->problem && (first > last || last > 0x7f))
            c->problem = "a class takes ASCII characters and ascending ranges only";
        while (first <= last)
            members[first++] = true;
    }
    if (!c->problem && *c->at != ']')
        c->problem = "a \"[\" is never closed";
    if (c->problem)
        return;
    c->at++;

    if (!c->glob->classes)
        c->glob->classes =
            pool_alloc(c->pool, strlen(c->glob->text) / strlen("[a]"), sizeof(struct glob_class));
    struct glob_class *class = &c->glob->classes[c->class_count];
    for (int byte = 0; byte < 256; byte++) {
        bool is_other = !members[byte] && byte != barrier(c) && !glob_byte_continues(byte);
        if (is_negated ? is_other : members[byte])
            class->bits[byte / 8] |= 1U << (byte % 8);
    }
    emit(c, STEP_CLASS, (int)c->class_count++);
    if (is_negated)
        emit(c, STEP_TAIL, 0);
}

static void compile_sequence(struct compiler *c);

/* From the "{" or "," before an alternative up to the closing brace. */
static void compile_alternatives(struct compiler *c)
{
    size_t fork = emit(c, STEP_FORK, 0);

    c->at++;
    compile_sequence(c);
    if (c->problem || *c->at != ',') {
        c->glob->steps[fork].operand = (int16_t)(fork + 1);
        return;
    }
    size_t jump = emit(c, STEP_JUMP, 0);
    point_here(c, fork);
    compile_alternatives(c);
    point_here(c, jump);
}

static void compile_braces(struct compiler *c)
{
    bool sibling_ended_in_span = c->ended_in_span;

    c->ended_in_span = false;
    c->depth++;
    compile_alternatives(c);
    c->depth--;
    if (c->problem)
        return;
    if (*c->at != '}')
        c->problem = "a \"{\" is never closed";
    else if (!ends_alternative(c, ++c->at) && c->ended_in_span)
        c->problem = span_beside_brace;
    c->ended_in_span |= sibling_ended_in_span;
}

static void compile_sequence(struct compiler *c)
{
    bool has_braces = !c->dialect->is_plain;
    bool after_brace = c->depth > 0;

    while (!c->problem && !ends_alternative(c, c->at)) {
        char next = *c->at;
        if (next == c->dialect->separator && is_span(c, c->at + 1)) {
            compile_span(c);
        } else if (next == '*') {
            compile_stars(c, after_brace);
        } else if (next == '?') {
            emit(c, STEP_CHARACTER, barrier(c));
            emit(c, STEP_TAIL, 0);
            c->at++;
        } else if (next == '[') {
            compile_class(c);
        } else if (next == '{' && has_braces) {
            compile_braces(c);
        } else if (next == ']' || (next == '}' && has_braces)) {
            c->problem = "it closes a bracket that it never opened";
        } else {
            emit(c, STEP_BYTE, take_literal(c));
        }
        after_brace = next == '{' && has_braces;
    }
}

/* How many leading bytes stand for themselves, whatever they are. */
static size_t literal_length(const char *text, size_t length, enum glob_dialect dialect)
{
    size_t span = strlen("/**");

    if (dialect == GLOB_BINARY && !strchr(text, '*'))
        return length;
    if (dialect == GLOB_SELECTOR && length >= span && streq(text + length - span, "/**"))
        return length - span;
    return 0;
}

const char *glob_compile(struct pool *pool, const char *text, enum glob_dialect dialect,
                         struct glob *glob)
{
    struct compiler c = {.pool = pool, .dialect = &dialects[dialect], .glob = glob, .at = text};
    size_t length = strlen(text);
    size_t literal = literal_length(text, length, dialect);

    _Static_assert(GLOB_LENGTH_MAX == 1024 && PATH_MAX == 4096, "the messages name the limits");
    if (literal < length && length > GLOB_LENGTH_MAX)
        return "it is longer than 1024 bytes";
    if (length > PATH_MAX)
        return "it is longer than 4096 bytes";

    /* No byte of a pattern makes more than two steps. */
    *glob = (struct glob){.text = text};
    glob->steps = pool_alloc(pool, 2 * length + 1, sizeof(*glob->steps));
    while (c.at < text + literal)
        emit(&c, STEP_BYTE, (uint8_t)*c.at++);
    compile_sequence(&c);
    emit(&c, STEP_ACCEPT, 0);
    return c.problem;
}

char *glob_escape(const char *text)
{
    char *escaped = xcalloc(2 * strlen(text) + 1, 1);

    for (char *out = escaped; *text; text++) {
        if (strchr("*?[]{}\\", *text))
            *out++ = '\\';
        *out++ = *text;
    }
    return escaped;
}
