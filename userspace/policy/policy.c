/* The top of the format, and the life of a policy. */
#include "policy/policy.h"

#include "base/text.h"
#include "policy/endpoint.h"
#include "policy/schema.h"

#define RULE_KEY_LENGTH_MAX 255

/* A guess, for a warning only. */
static bool serves_git(const struct rule *rule, const char *host)
{
    static const char *const forges[] = {"github.com", "gitlab.com", "bitbucket.org",
                                         "codeberg.org"};

    for (size_t i = 0; i < ARRAY_SIZE(forges); i++) {
        if (streq(host, forges[i]))
            return true;
    }
    for (size_t i = 0; i < rule->binaries.count && !text_after(host, "api."); i++) {
        if (streq(basename(rule->binaries.items[i]), "git"))
            return true;
    }
    return text_after(host, "git.");
}

static void warn_of_rule(const struct reader *reader, const struct node *node,
                         const struct rule *rule)
{
    struct node endpoints = node_member(node, "endpoints");

    if (rule->binaries.count == 0)
        node_warn(reader, node, NULL,
                  "rule \"%s\" lists no binaries, so it allows nothing; \"/**\" means any",
                  rule->key);
    if (rule->endpoint_count == 0)
        node_warn(reader, node, NULL, "rule \"%s\" lists no endpoints", rule->key);
    for (size_t i = 0; i < rule->endpoint_count; i++) {
        const struct endpoint *endpoint = &rule->endpoints[i];
        struct node item = node_item(&endpoints, i);
        if (endpoint->protocol == PROTOCOL_REST && endpoint->access == PRESET_READ_ONLY &&
            endpoint->host && serves_git(rule, endpoint->host))
            node_warn(reader, &item, "access",
                      "git cannot clone or fetch under read-only, because a fetch is a POST; "
                      "write rules that allow GET /** and POST /**/git-upload-pack");
    }
}

static int check_rule(const struct reader *reader, const struct node *node, void *value)
{
    struct rule *rule = value;

    if (strlen(rule->key) > RULE_KEY_LENGTH_MAX)
        return node_refuse_key(reader, node, "a rule's key is longer than %d bytes",
                               RULE_KEY_LENGTH_MAX);
    if (text_after(rule->key, "_provider_"))
        return node_refuse_key(reader, node, "keys that start with \"_provider_\" are reserved");
    if (!rule->name)
        rule->name = rule->key;
    if (reader->source)
        warn_of_rule(reader, node, rule);
    return compile_binaries(reader, node, &rule->binaries, &rule->binary_globs);
}

static int check_filesystem(const struct reader *reader, const struct node *node, void *value)
{
    struct policy *policy = value;

    policy->has_filesystem_policy = true;
    return check_path_lists(reader, node, &policy->paths);
}

static int check_version(const struct reader *reader, const struct node *node, void *value)
{
    return *(uint32_t *)value == 1 ? 0 : node_refuse(reader, node, NULL, "the version must be 1");
}

static int read_identity(const struct reader *reader, const struct node *node,
                         const struct type *type, void *out)
{
    const char *text = node_text(reader, node);
    uint64_t id = 0;

    (void)type;
    if (!text)
        return -EINVAL;
    if (!streq(text, "sandbox") && (text[0] == '0' || !text_to_number(text, UINT32_MAX - 1, &id)))
        return node_refuse(reader, node, NULL,
                           "\"%s\" is \"sandbox\" or an id from 1 to %u, not \"%.100s\"", node->key,
                           UINT32_MAX - 1, text);
    *(uint32_t *)out = id;
    return 0;
}

ASSERT_LIST(struct rule, endpoints, endpoint_count);
ASSERT_LIST(struct policy, rules, rule_count);

static const struct field rule_fields[] = {
    {FIELD("name", struct rule, name, &text_type)},
    {FIELD("endpoints", struct rule, endpoints, TYPE(LIST_OF(&endpoint_type)))},
    {FIELD("binaries", struct rule, binaries, &binaries_type)},
};
static const struct type rule_type = {RECORD(struct rule, rule_fields), .check = check_rule};

#define POLICY(key, member, type) FIELD(key, struct policy, member, type)

static const struct field filesystem_fields[] = {
    {POLICY("include_workdir", include_workdir, &boolean_type)},
    {POLICY("read_only", paths.read_only, &paths_type)},
    {POLICY("read_write", paths.read_write, &writable_paths_type)},
};
static const struct type filesystem_type = {RECORD(struct policy, filesystem_fields),
                                            .check = check_filesystem};

static const char *const compatibilities[] = {[false] = "best_effort", [true] = "hard_requirement"};

static const struct field landlock_fields[] = {
    {POLICY("compatibility", missing_path_is_fatal, TYPE(WORDS(bool, compatibilities)))},
};

static const struct field process_fields[] = {
    {POLICY("run_as_user", run_as_user, TYPE(.read = read_identity))},
    {POLICY("run_as_group", run_as_group, TYPE(.read = read_identity))},
};

static const struct type version_type = {INTEGER(uint32_t, 0, UINT32_MAX), .check = check_version};

static const struct field policy_fields[] = {
    {POLICY("version", version, &version_type), .is_required = true},
    {SECTION("filesystem_policy", &filesystem_type)},
    {SECTION("landlock", TYPE(RECORD(struct policy, landlock_fields)))},
    {SECTION("process", TYPE(RECORD(struct policy, process_fields)))},
    {POLICY("network_policies", rules, TYPE(MAP_OF(&rule_type)))},
    {POLICY("network_middlewares", middlewares, &middlewares_type)},
    {POLICY("osh", osh, &extensions_type)},
};

static int compare_for_index(const void *first, const void *second)
{
    const struct endpoint *a = *(const struct endpoint *const *)first;
    const struct endpoint *b = *(const struct endpoint *const *)second;

    if (endpoint_is_exact(a) && endpoint_is_exact(b))
        return strcmp(a->host, b->host);
    return endpoint_is_exact(a) - endpoint_is_exact(b);
}

static void index_endpoints(struct policy *policy)
{
    size_t count = 0;

    for (size_t i = 0; i < policy->rule_count; i++)
        count += policy->rules[i].endpoint_count;
    policy->index.items = pool_alloc(&policy->pool, count, sizeof(void *));
    for (size_t i = 0; i < policy->rule_count; i++) {
        for (size_t j = 0; j < policy->rules[i].endpoint_count; j++) {
            struct endpoint *endpoint = &policy->rules[i].endpoints[j];
            endpoint->rule = &policy->rules[i];
            policy->index.items[policy->index.count++] = endpoint;
            policy->index.first_exact += !endpoint_is_exact(endpoint);
        }
    }
    qsort(policy->index.items, count, sizeof(void *), compare_for_index);
}

static int check_policy(const struct reader *reader, const struct node *node, void *value)
{
    struct policy *policy = value;

    if (!policy->has_filesystem_policy)
        policy->include_workdir = true;
    index_endpoints(policy);
    TRY(check_middleware_can_read(reader, node, policy));
    TRY(check_overlaps(reader, node, policy));
    TRY(check_git_rules(reader, node, policy));
    TRY(attach_tool_rules(reader, node, policy));
    return check_expiries(reader, node, policy);
}

static const struct type policy_type = {RECORD(struct policy, policy_fields),
                                        .check = check_policy};

int policy_from_source(const json_t *document, const struct policy_source *source,
                       struct policy **policy, struct error *error)
{
    CLEANUP(policy_free_pointer) struct policy *built = xcalloc(1, sizeof(*built));
    struct reader reader = {&built->pool, source, error};

    TRY(read_value(&reader, &(struct node){.value = document}, &policy_type, built));
    *policy = TAKE(built);
    return 0;
}

int policy_from_json(const json_t *document, struct policy **policy, struct error *error)
{
    return policy_from_source(document, NULL, policy, error);
}

void policy_free(struct policy *policy)
{
    if (policy)
        pool_clear(&policy->pool);
    free(policy);
}
