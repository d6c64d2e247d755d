#include "compile/path_patterns.h"

#include "base/path.h"
#include "base/text.h"
#include "compile/patterns.h"

#define GROUP(word, bit) ((size_t)(word) * 64 + (bit))

struct builder {
    struct patterns patterns;
    const struct places *places;
    const struct file_layout *layout;
    uint32_t kinds;
};

static void add_globs(struct builder *builder, const struct globs *globs, uint32_t kind)
{
    for (size_t i = 0; i < globs->count; i++) {
        AUTO_FREE char *text = places_expand_pattern(builder->places, globs->items[i].text);
        size_t length = strlen(text);

        /*
         * What matches a directory covers all in it, so a final "**" adds nothing. Left in, each
         * one would double the number of states.
         */
        while (length > strlen("/**") && streq(text + length - strlen("/**"), "/**"))
            text[length -= strlen("/**")] = '\0';
        patterns_add(&builder->patterns, text, GLOB_PATH,
                     GROUP(OSH_WORD_KINDS, __builtin_ctz(kind)));
        builder->kinds |= kind;
    }
}

static void add_literal(struct builder *builder, const char *path, size_t group)
{
    AUTO_FREE char *escaped = glob_escape(path);
    patterns_add(&builder->patterns, escaped, GLOB_PATH, group);
}

static void add_granted_paths(struct builder *builder, const struct strings *paths, bool writable,
                              size_t grant)
{
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_FREE char *path = places_expand(builder->places, paths->items[i]);

        add_literal(builder, path, GROUP(OSH_WORD_OVERRULED, grant));
        add_literal(builder, path, GROUP(OSH_WORD_READ, grant));
        if (writable)
            add_literal(builder, path, GROUP(OSH_WORD_WRITE, grant));
        /* The most specific path wins here too. */
        for (size_t j = 0; j < builder->layout->grant_count; j++) {
            const struct grant *general = &builder->layout->grants[j];
            if (path_below(general->path, path))
                add_literal(builder, general->path, GROUP(OSH_WORD_OVERRULED, grant));
        }
    }
}

int path_patterns_compile(const struct policy *policy, const struct places *places,
                          const struct file_layout *layout, struct block *block,
                          struct osh_generation *header, struct error *error)
{
    const struct extensions *osh = &policy->osh;
    struct builder builder = {.places = places, .layout = layout};

    if (osh->by_binary.count > OSH_BINARY_GRANTS_MAX)
        return error_set(error, E2BIG, "osh.files.by_binary has more than %d entries",
                         OSH_BINARY_GRANTS_MAX);
    add_globs(&builder, &osh->denied_files, OSH_PATH_DENIED);
    add_globs(&builder, &osh->quarantine.paths, OSH_PATH_QUARANTINED);
    add_globs(&builder, &osh->exec.allow, OSH_PATH_EXEC_ALLOWED);
    add_globs(&builder, &osh->exec.deny, OSH_PATH_EXEC_DENIED);
    for (size_t i = 0; i < osh->by_binary.count; i++) {
        const struct binary_grant *grant = &osh->by_binary.items[i];
        patterns_add_binaries(&builder.patterns, &grant->binaries, GROUP(OSH_WORD_BINARY, i));
        add_granted_paths(&builder, &grant->paths.read_only, false, i);
        add_granted_paths(&builder, &grant->paths.read_write, true, i);
        builder.kinds |= OSH_PATH_GRANTED;
    }
    header->has_patterns = builder.kinds;
    int r = builder.kinds ? patterns_compile(&builder.patterns, block, &header->paths, error) : 0;
    patterns_clear(&builder.patterns);
    return r;
}
