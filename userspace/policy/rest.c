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

static bool any_matches(const struct matchers *matchers, const char *method,
                        const struct request_target *target, bool denies)
{
    for (size_t i = 0; i < matchers->count; i++) {
        const struct matcher *matcher = &matchers->items[i];
        bool matches = matcher->method && matcher->path.text &&
                       method_matches(matcher->method, method) &&
                       glob_matches(&matcher->path, target->path);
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
