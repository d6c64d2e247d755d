#include "policy/rest.h"

#include <strings.h>

#include "base/text.h"

static bool method_matches(const char *wanted, const char *method)
{
    return streq(wanted, "*") || strcasecmp(wanted, method) == 0 ||
           (strcasecmp(wanted, "GET") == 0 && strcasecmp(method, "HEAD") == 0);
}

static bool preset_allows(enum preset preset, const char *method)
{
    static const struct {
        const char *method;
        enum preset from;
    } methods[] = {
        {"GET", PRESET_READ_ONLY},  {"OPTIONS", PRESET_READ_ONLY}, {"POST", PRESET_READ_WRITE},
        {"PUT", PRESET_READ_WRITE}, {"PATCH", PRESET_READ_WRITE},  {"*", PRESET_FULL},
    };

    for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
        if (preset >= methods[i].from && method_matches(methods[i].method, method))
            return true;
    }
    return false;
}

/* Servers differ on which of a repeated key's values counts, so the worst one does. */
static bool query_matches(const struct query_matcher *matcher, const struct request_target *target,
                          bool denies)
{
    size_t name_length = strlen(matcher->name);
    size_t present = 0, matching = 0;

    for (size_t i = 0; i < target->parameter_count; i++) {
        const struct query_parameter *parameter = &target->parameters[i];
        if (parameter->name_length != name_length ||
            memcmp(parameter->name, matcher->name, name_length) != 0)
            continue;
        present++;
        if (globs_find(&matcher->any, parameter->value, parameter->value_length))
            matching++;
    }
    return matching > 0 && (denies || matching == present);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(((const struct path_prefix *)a)->text, ((const struct path_prefix *)b)->text);
}

void rest_index(struct pool *pool, struct matchers *matchers)
{
    if (matchers->count == 0)
        return;

    struct path_prefix *prefixes = pool_alloc(pool, matchers->count, sizeof(*prefixes));
    size_t count = 0;
    for (const struct matcher *it = matchers->items; it < matchers->items + matchers->count; it++)
        if (it->method && it->path.text)
            prefixes[count++] = (struct path_prefix){glob_prefix(pool, &it->path), it, NULL};
    qsort(prefixes, count, sizeof(*prefixes), by_text);
    for (size_t i = 1; i < count; i++) {
        const struct path_prefix *shorter = &prefixes[i - 1];
        while (shorter && !text_after(prefixes[i].text, shorter->text))
            shorter = shorter->shorter;
        prefixes[i].shorter = shorter;
    }
    matchers->prefixes.items = prefixes;
    matchers->prefixes.count = count;
}

/* The last that does not sort after PATH. It starts with every prefix that PATH starts with. */
static const struct path_prefix *nearest_prefix(const struct matchers *matchers, const char *path)
{
    size_t low = 0, high = matchers->prefixes.count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(matchers->prefixes.items[middle].text, path) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? &matchers->prefixes.items[low - 1] : NULL;
}

static bool any_matches(const struct matchers *matchers, const char *method,
                        const struct request_target *target, bool denies)
{
    for (const struct path_prefix *it = nearest_prefix(matchers, target->path); it;
         it = it->shorter) {
        const struct matcher *matcher = it->matcher;
        bool matches =
            method_matches(matcher->method, method) && glob_matches(&matcher->path, target->path);
        for (size_t j = 0; matches && j < matcher->query.count; j++)
            matches = query_matches(&matcher->query.items[j], target, denies);
        if (matches)
            return true;
    }
    return false;
}

bool rest_allows(const struct endpoint *endpoint, const char *method,
                 const struct request_target *target)
{
    return preset_allows(endpoint->access, method) ||
           any_matches(&endpoint->allow, method, target, false);
}

bool rest_denies(const struct endpoint *endpoint, const char *method,
                 const struct request_target *target)
{
    return any_matches(&endpoint->deny, method, target, true);
}
