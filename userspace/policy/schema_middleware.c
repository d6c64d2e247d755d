/* network_middlewares. */
#include "base/text.h"
#include "policy/endpoint.h"
#include "policy/host.h"
#include "policy/middleware.h"
#include "policy/schema.h"

#define MIDDLEWARES_MAX 10
#define PATTERNS_MAX 32
#define CONFIG_BYTES_MAX 65536

static int read_config(const struct reader *reader, const struct node *node,
                       const struct type *type, void *out)
{
    (void)type;
    if (!json_is_object(node->value))
        return node_refuse(reader, node, NULL, "\"config\" must be a map");
    char *text = pool_adopt(reader->pool, json_dumps(node->value, JSON_COMPACT));
    if (strlen(text) > CONFIG_BYTES_MAX)
        return node_refuse(reader, node, NULL, "\"config\" is larger than 64 KiB");
    *(char **)out = text;
    return 0;
}

static const char *const error_modes[] = {[false] = "fail_closed", [true] = "fail_open"};
static const char *const regex_modes[] = {"redact"};

#define MIDDLEWARE(key, member, type) FIELD(key, struct middleware, member, type)

static const struct field selection_fields[] = {
    {MIDDLEWARE("include", include, &host_globs_type), .is_required = true},
    {MIDDLEWARE("exclude", exclude, &host_globs_type)},
};

static const struct field middleware_fields[] = {
    {MIDDLEWARE("name", name, &text_type)},
    {MIDDLEWARE("middleware", implementation, &text_type), .is_required = true},
    {MIDDLEWARE("order", order, TYPE(INTEGER(int32_t, INT32_MIN, INT32_MAX)))},
    {MIDDLEWARE("config", config, TYPE(.read = read_config))},
    {MIDDLEWARE("on_error", fails_open, TYPE(WORDS(bool, error_modes)))},
    {SECTION("endpoints", TYPE(RECORD(struct middleware, selection_fields))), .is_required = true},
};

static const struct field regex_fields[] = {{SECTION("mode", TYPE(WORDS(int, regex_modes)))}};

static int check_middleware(const struct reader *reader, const struct node *node, void *value)
{
    struct middleware *middleware = value;
    struct node config = node_member(node, "config");
    int mode;

    if (!middleware->name)
        middleware->name = middleware->key;
    if (middleware->include.count + middleware->exclude.count > PATTERNS_MAX)
        return node_refuse(reader, node, "endpoints",
                           "include and exclude hold more than %d patterns together", PATTERNS_MAX);
    if (streq(middleware->implementation, MIDDLEWARE_REDACTOR))
        return read_value(reader, &config, TYPE(RECORD(int, regex_fields)), &mode);
    if (text_after(middleware->implementation, "openshell/"))
        return node_refuse(reader, node, "middleware",
                           "unknown built-in middleware \"%.100s\"; did you mean "
                           "\"openshell/regex\"?",
                           middleware->implementation);
    return 0;
}

static int compare_order(const void *a, const void *b)
{
    int32_t first = ((const struct middleware *)a)->order;
    int32_t second = ((const struct middleware *)b)->order;

    return (first > second) - (first < second);
}

static int check_chain(const struct reader *reader, const struct node *node, void *value)
{
    struct list chain;

    memcpy(&chain, value, sizeof(chain));
    struct middleware *items = chain.items;
    if (chain.count > MIDDLEWARES_MAX)
        return node_refuse(reader, node, NULL, "there are more than %d middlewares",
                           MIDDLEWARES_MAX);
    qsort(items, chain.count, sizeof(*items), compare_order);
    for (size_t i = 1; i < chain.count; i++) {
        struct node entry = node_member(node, items[i].key);
        if (items[i].order == items[i - 1].order)
            return node_refuse(reader, &entry, "order",
                               "middleware \"%.100s\" has order %d too; give each its own",
                               items[i - 1].key, items[i].order);
    }
    return 0;
}

const struct type middlewares_type = {
    MAP_OF(TYPE(RECORD(struct middleware, middleware_fields), .check = check_middleware)),
    .check = check_chain,
};

static bool may_cover(const struct middleware *middleware, const struct endpoint *endpoint)
{
    if (endpoint_is_exact(endpoint))
        return middleware_covers(middleware, endpoint->host);
    for (size_t i = 0; endpoint->host && i < middleware->exclude.count; i++) {
        if (streq(middleware->exclude.items[i].text, endpoint->host))
            return false;
    }
    for (size_t i = 0; i < middleware->include.count; i++) {
        if (host_patterns_may_meet(middleware->include.items[i].text, endpoint->host))
            return true;
    }
    return false;
}

int check_middleware_can_read(const struct reader *reader, const struct node *document,
                              const struct policy *policy)
{
    struct node chain = node_member(document, "network_middlewares");

    for (size_t i = 0; i < policy->middlewares.count; i++) {
        const struct middleware *middleware = &policy->middlewares.items[i];
        for (size_t j = 0; !middleware->fails_open && j < policy->index.count; j++) {
            const struct endpoint *endpoint = policy->index.items[j];
            if (endpoint->tls == TLS_MODE_SKIP && may_cover(middleware, endpoint))
                return node_refuse(
                    reader, &chain, middleware->key,
                    "this middleware fails closed, and cannot read the \"tls: skip\" "
                    "endpoint of rule \"%s\"; exclude that host",
                    endpoint->rule->key);
        }
    }
    return 0;
}
