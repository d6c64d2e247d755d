/* osh.mcp: how it is written, and which endpoints it binds. */
#include "base/text.h"
#include "policy/endpoint.h"
#include "policy/host.h"
#include "policy/schema.h"

#define TOOL_RULES_MAX 256
#define COVERED_ENDPOINTS_MAX 64

static int add_glob(const struct reader *reader, const struct node *node, const char *text,
                    enum glob_dialect dialect, struct globs *globs)
{
    return node_compile_glob(reader, node, text, dialect, &globs->items[globs->count++]);
}

static int add_value(const struct reader *reader, const struct node *node,
                     struct argument_values *values)
{
    const char *text = node_text(reader, node);

    if (!text)
        return -EINVAL;
    if (json_is_integer(node->value)) {
        values->numbers.items[values->numbers.count++] = json_integer_value(node->value);
        return 0;
    }
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0) {
        values->booleans[strcasecmp(text, "true") == 0] = true;
        return 0;
    }
    if (!node->denies)
        return add_glob(reader, node, text, GLOB_PATH, &values->strings);
    /* It may be meant for text, where '*' crosses a '/', or for paths, where "**" may be empty. */
    TRY(add_glob(reader, node, text, GLOB_DENY_VALUE, &values->strings));
    return add_glob(reader, node, text, GLOB_DENY_PATH, &values->strings);
}

/* ASCII, because osh knows how servers fold the case of no other letters. */
static bool is_argument_name(const char *name)
{
    for (const char *at = name; *at; at++) {
        if ((unsigned char)*at >= 0x80 || *at == '*' || (*at == '.' && (!at[1] || at[1] == '.')))
            return false;
    }
    return *name != '.';
}

/* One value, or a list of them. */
static int read_values(const struct reader *reader, const struct node *node,
                       const struct type *type, void *out)
{
    struct argument_values *values = out;
    bool is_list = json_is_array(node->value);
    size_t count = is_list ? json_array_size(node->value) : 1;

    (void)type;
    if (!is_argument_name(values->name))
        return node_refuse_key(reader, node,
                               "an argument is named in ASCII and without wildcards, as \"path\" "
                               "or \"options.mode\"");
    if (count == 0)
        return node_refuse(reader, node, NULL, "\"%.100s\" lists no values", values->name);
    values->strings.items = pool_alloc(reader->pool, 2 * count, sizeof(struct glob));
    values->numbers.items = pool_alloc(reader->pool, count, sizeof(int64_t));
    for (size_t i = 0; i < count; i++) {
        struct node item = is_list ? node_item(node, i) : *node;
        TRY(add_value(reader, &item, values));
    }
    return 0;
}

static int read_tool(const struct reader *reader, const struct node *node, const struct type *type,
                     void *out)
{
    const char *text = node_text(reader, node);

    (void)type;
    return text ? node_compile_glob(reader, node, text, GLOB_DENY_VALUE, out) : -EINVAL;
}

static const struct type arguments_type = {
    MAP_OF(TYPE(.read = read_values, .size = sizeof(struct argument_values)))};
static const struct type tools_type = {
    LIST_OF(TYPE(.read = read_tool, .size = sizeof(struct glob)))};

#define TOOL_RULE(key, member, type) FIELD(key, struct tool_rule, member, type)

static const struct field tool_rule_fields[] = {
    {TOOL_RULE("host", host, &host_type), .is_required = true},
    {TOOL_RULE("port", port, TYPE(INTEGER(uint16_t, 1, UINT16_MAX)))},
    {TOOL_RULE("tools", tools, &tools_type), .is_required = true},
    {TOOL_RULE("allow", allow, &arguments_type)},
    {TOOL_RULE("deny", deny, &arguments_type), .denies = true},
    {TOOL_RULE("optional", optional, &texts_type)},
};

static int check_tool_rule(const struct reader *reader, const struct node *node, void *value)
{
    const struct tool_rule *rule = value;
    struct node allow = node_member(node, "allow"), deny = node_member(node, "deny");

    if (rule->allow.count + rule->deny.count == 0)
        return node_refuse(reader, node, NULL, "this item needs \"allow\" or \"deny\"");
    for (size_t i = 0; i < rule->optional.count; i++) {
        const char *name = rule->optional.items[i];
        if (!json_object_get(allow.value, name) && !json_object_get(deny.value, name))
            return node_refuse(reader, node, "optional",
                               "\"%.100s\" is in neither \"allow\" nor \"deny\"", name);
    }
    return 0;
}

const struct type tool_rules_type = {
    LIST_OF(TYPE(RECORD(struct tool_rule, tool_rule_fields), .check = check_tool_rule))};

struct covered {
    struct endpoint *items[COVERED_ENDPOINTS_MAX];
    size_t count;
};

static bool find_covered(struct policy *policy, const struct tool_rule *rule,
                         struct covered *covered)
{
    for (size_t i = 0; i < policy->rule_count; i++) {
        for (size_t j = 0; j < policy->rules[i].endpoint_count; j++) {
            struct endpoint *endpoint = &policy->rules[i].endpoints[j];
            if ((rule->port && !endpoint_has_port(endpoint, rule->port)) ||
                !endpoint_may_meet(endpoint, rule->host))
                continue;
            if (covered->count == ARRAY_SIZE(covered->items))
                return false;
            covered->items[covered->count++] = endpoint;
        }
    }
    return true;
}

static bool paths_are_apart(const struct glob *a, const struct glob *b)
{
    return a->text && b->text && !glob_matches(a, b->text) && !glob_matches(b, a->text) &&
           !pattern_ends_agree(a->text, strlen(a->text), b->text, strlen(b->text));
}

/* Whether an endpoint of another protocol could carry a call to the MCP server. */
static bool leads_around(const struct endpoint *other, const struct covered *covered)
{
    if (!protocol_has_requests(other->protocol) || !other->path.text)
        return true;
    for (size_t i = 0; i < covered->count; i++) {
        if (covered->items[i]->protocol == PROTOCOL_MCP &&
            !paths_are_apart(&covered->items[i]->path, &other->path))
            return true;
    }
    return false;
}

static int attach(const struct reader *reader, const struct node *node, struct policy *policy,
                  const struct tool_rule *rule)
{
    struct covered covered = {0};
    bool is_attached = false;

    if (!find_covered(policy, rule, &covered))
        return node_refuse(reader, node, "host", "more than %d endpoints have this host",
                           COVERED_ENDPOINTS_MAX);
    for (size_t i = 0; i < covered.count; i++) {
        struct endpoint *endpoint = covered.items[i];
        struct mcp_options *options = &endpoint->mcp;
        if (endpoint->protocol != PROTOCOL_MCP && leads_around(endpoint, &covered))
            return node_refuse(reader, node, "host",
                               "rule \"%s\" reaches this host without \"protocol: mcp\", where no "
                               "argument is checked; give this item a port, or inspect both "
                               "endpoints under separate paths",
                               endpoint->rule->key);
        if (endpoint->protocol != PROTOCOL_MCP)
            continue;
        if (!options->tool_rules.items)
            options->tool_rules.items =
                pool_alloc(reader->pool, policy->osh.mcp.count, sizeof(void *));
        options->tool_rules.items[options->tool_rules.count++] = rule;
        is_attached = true;
    }
    if (!is_attached)
        node_warn(reader, node, "host", "no mcp endpoint has this host, so this limits nothing");
    return 0;
}

int attach_tool_rules(const struct reader *reader, const struct node *document,
                      struct policy *policy)
{
    struct node osh = node_member(document, "osh"), list = node_member(&osh, "mcp");

    if (policy->osh.mcp.count > TOOL_RULES_MAX)
        return node_refuse(reader, &list, NULL, "there are more than %d items", TOOL_RULES_MAX);
    for (size_t i = 0; i < policy->osh.mcp.count; i++) {
        struct node item = node_item(&list, i);
        TRY(attach(reader, &item, policy, &policy->osh.mcp.items[i]));
    }
    return 0;
}
