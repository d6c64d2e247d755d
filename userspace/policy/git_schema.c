/* osh.git: how it is written, and the endpoints that would leave it unenforced. */
#include "base/text.h"
#include "policy/endpoint.h"
#include "policy/git.h"
#include "policy/schema.h"

#define GIT_RULES_MAX 256

static int read_ref(const struct reader *reader, const struct node *node, const struct type *type,
                    void *out)
{
    const char *text = node_text(reader, node);

    (void)type;
    if (!text)
        return -EINVAL;
    if (!text_after(text, "refs/"))
        text = pool_adopt(reader->pool, xformat("refs/heads/%s", text));
    return node_compile_glob(reader, node, text, node->denies ? GLOB_DENY_VALUE : GLOB_PATH, out);
}

static int read_repository(const struct reader *reader, const struct node *node,
                           const struct type *type, void *out)
{
    const char *text = node_text(reader, node);

    (void)type;
    if (!text)
        return -EINVAL;
    if (strstr(text, "://") || strchr(text, ' '))
        return node_refuse(reader, node, NULL,
                           "a repository is the path of its URL, such as \"acme/app\", with %%20 "
                           "for a space");
    return node_compile_glob(
        reader, node, pool_adopt(reader->pool, git_repository_key(bytes_of(text))), GLOB_PATH, out);
}

static int read_option(const struct reader *reader, const struct node *node,
                       const struct type *type, void *out)
{
    const char *text = node_text(reader, node);

    (void)type;
    /* An option is free text, so its wildcards cross everything. */
    return text ? node_compile_glob(reader, node, text, GLOB_DENY_VALUE, out) : -EINVAL;
}

#define GLOBS_OF(function) TYPE(LIST_OF(TYPE(.read = (function), .size = sizeof(struct glob))))
#define GIT_RULE(key, member, type) FIELD(key, struct git_rule, member, type)

static const struct field git_rule_fields[] = {
    {GIT_RULE("host", host, &host_type), .is_required = true},
    {GIT_RULE("repositories", repositories, GLOBS_OF(read_repository))},
    {GIT_RULE("push", push, GLOBS_OF(read_ref))},
    {GIT_RULE("delete", delete, GLOBS_OF(read_ref))},
    {GIT_RULE("deny", deny, GLOBS_OF(read_ref)), .denies = true},
    {GIT_RULE("options", options, GLOBS_OF(read_option))},
};

static int check_git_rule(const struct reader *reader, const struct node *node, void *value)
{
    struct git_rule *rule = value;
    struct node deny = node_member(node, "deny");
    struct globs *lower = &rule->deny_in_lower_case;

    /* Elsewhere an empty list counts as left out, which here would mean every repository. */
    if (json_object_get(node->value, "repositories") && rule->repositories.count == 0)
        return node_refuse(reader, node, "repositories",
                           "\"repositories\" is empty; leave it out to cover all");
    lower->count = rule->deny.count;
    lower->items = pool_alloc(reader->pool, lower->count, sizeof(struct glob));
    for (size_t i = 0; i < lower->count; i++) {
        char *text = pool_adopt(reader->pool, git_lower_case(bytes_of(rule->deny.items[i].text)));
        TRY(node_compile_glob(reader, &deny, text, GLOB_DENY_VALUE, &lower->items[i]));
    }
    return node_compile_glob(reader, node, rule->host, GLOB_HOST, &rule->host_glob);
}

const struct type git_rules_type = {
    LIST_OF(TYPE(RECORD(struct git_rule, git_rule_fields), .check = check_git_rule))};

static int check_can_inspect(const struct reader *reader, const struct node *node,
                             const struct policy *policy, const struct git_rule *rule)
{
    bool is_reached = false;

    for (size_t i = 0; i < policy->index.count; i++) {
        const struct endpoint *endpoint = policy->index.items[i];
        if (endpoint_is_exact(endpoint) ? !glob_matches(&rule->host_glob, endpoint->host)
                                        : !endpoint_may_meet(endpoint, rule->host))
            continue;
        is_reached = true;
        if (endpoint->tls == TLS_MODE_SKIP || endpoint->protocol == PROTOCOL_TCP)
            return node_refuse(reader, node, "host",
                               "rule \"%s\" reaches this host with \"%s\", where osh cannot see a "
                               "push; remove that, and push over HTTPS",
                               endpoint->rule->key,
                               endpoint->tls == TLS_MODE_SKIP ? "tls: skip" : "protocol: tcp");
    }
    if (!is_reached)
        node_warn(reader, node, "host", "no endpoint has this host, so this limits nothing");
    return 0;
}

int check_git_rules(const struct reader *reader, const struct node *document,
                    const struct policy *policy)
{
    struct node osh = node_member(document, "osh"), list = node_member(&osh, "git");

    if (policy->osh.git.count > GIT_RULES_MAX)
        return node_refuse(reader, &list, NULL, "there are more than %d items", GIT_RULES_MAX);
    for (size_t i = 0; i < policy->osh.git.count; i++) {
        struct node item = node_item(&list, i);
        TRY(check_can_inspect(reader, &item, policy, &policy->osh.git.items[i]));
    }
    return 0;
}
