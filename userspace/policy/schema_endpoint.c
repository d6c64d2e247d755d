/* The fields of an endpoint and of its allow and deny rules. */
#include <strings.h>

#include "base/text.h"
#include "policy/schema.h"

static const char *const protocols[] = {
    [PROTOCOL_TCP] = "tcp",
    [PROTOCOL_REST] = "rest",
    [PROTOCOL_WEBSOCKET] = "websocket",
    [PROTOCOL_GRAPHQL] = "graphql",
    [PROTOCOL_JSON_RPC] = "json-rpc",
    [PROTOCOL_MCP] = "mcp",
};
static const char *const tls_modes[] = {[TLS_MODE_SKIP] = "skip"};
static const char *const enforcements[] = {
    [ENFORCEMENT_ENFORCE] = "enforce",
    [ENFORCEMENT_AUDIT] = "audit",
};
static const char *const presets[] = {
    [PRESET_READ_ONLY] = "read-only",
    [PRESET_READ_WRITE] = "read-write",
    [PRESET_FULL] = "full",
};
static const char *const signings[] = {
    [SIGNING_SIGV4] = "sigv4",
    [SIGNING_SIGV4_BODY] = "sigv4:body",
    [SIGNING_SIGV4_NO_BODY] = "sigv4:no_body",
};
static const char *const operations[] = {
    [OPERATION_QUERY] = "query",
    [OPERATION_MUTATION] = "mutation",
    [OPERATION_SUBSCRIPTION] = "subscription",
};
static const char *const mcp_versions[] = {
    [MCP_2025_03_26] = "2025-03-26",
    [MCP_2025_06_18] = "2025-06-18",
    [MCP_2025_11_25] = "2025-11-25",
};
static const char *const persisted_modes[] = {[false] = "deny", [true] = "allow_registered"};

const char *protocol_name(enum protocol protocol)
{
    return protocols[protocol];
}

const char *mcp_version_name(enum mcp_version version)
{
    return version < ARRAY_SIZE(mcp_versions) ? mcp_versions[version] : NULL;
}

static bool says(const struct node *node, const char *word)
{
    return json_is_string(node->value) && strcasecmp(json_string_value(node->value), word) == 0;
}

static int read_protocol(const struct reader *reader, const struct node *node,
                         const struct type *type, void *out)
{
    if (says(node, "sql"))
        return node_refuse(reader, node, NULL,
                           "the rules of \"protocol: sql\" never run, because no SQL is examined; "
                           "use \"protocol: tcp\" and the database's own grants");
    return read_word(reader, node, type, out);
}

static int read_tls(const struct reader *reader, const struct node *node, const struct type *type,
                    void *out)
{
    if (!says(node, "terminate") && !says(node, "passthrough"))
        return read_word(reader, node, type, out);
    node_warn(reader, node, NULL, "\"tls: %s\" is obsolete and has no effect",
              json_string_value(node->value));
    return 0;
}

static int read_glob(const struct reader *reader, const struct node *node,
                     enum glob_dialect dialect, struct glob *glob)
{
    const char *text = node_text(reader, node);

    return text ? node_compile_glob(reader, node, text, dialect, glob) : -EINVAL;
}

static int read_selector(const struct reader *reader, const struct node *node,
                         const struct type *type, void *out)
{
    struct glob *selector = out;

    (void)type;
    TRY(read_glob(reader, node, GLOB_SELECTOR, selector));
    if (selector->text[0] != '/' && !streq(selector->text, "**"))
        return node_refuse(reader, node, NULL, "an endpoint's path starts with \"/\" or is \"**\"");
    return 0;
}

static int read_rule_path(const struct reader *reader, const struct node *node,
                          const struct type *type, void *out)
{
    (void)type;
    return read_glob(reader, node, node->denies ? GLOB_DENY_PATH : GLOB_PATH, out);
}

static int read_value_glob(const struct reader *reader, const struct node *node,
                           const struct type *type, void *out)
{
    (void)type;
    return read_glob(reader, node, node->denies ? GLOB_DENY_VALUE : GLOB_VALUE, out);
}

static const struct type value_glob_type = {.read = read_value_glob, .size = sizeof(struct glob)};
static const struct type value_globs_type = {LIST_OF(&value_glob_type)};
static const struct type operation_type = {WORDS(enum operation_type, operations),
                                           .ignores_case = true};

static const struct field any_fields[] = {
    {SECTION("any", &value_globs_type), .is_required = true},
};

/* One glob, or {any: [globs]}. */
static int read_value_matcher(const struct reader *reader, const struct node *node,
                              const struct type *type, void *out)
{
    struct globs *any = out;

    if (json_is_object(node->value))
        return read_record(reader, node, type, out);
    if (json_is_array(node->value))
        return node_refuse(reader, node, NULL, "several values are written {any: [a, b]}");
    *any = (struct globs){pool_alloc(reader->pool, 1, sizeof(struct glob)), 1};
    return read_value(reader, node, &value_glob_type, any->items);
}

static const struct type value_matcher_type = {
    .read = read_value_matcher,
    .fields = any_fields,
    .field_count = ARRAY_SIZE(any_fields),
};

static int read_query_matcher(const struct reader *reader, const struct node *node,
                              const struct type *type, void *out)
{
    return read_value(reader, node, type->item, &((struct query_matcher *)out)->any);
}

static const struct type query_matcher_type = {
    .read = read_query_matcher,
    .size = sizeof(struct query_matcher),
    .item = &value_matcher_type,
};

#define MATCHER(key, member, type) FIELD(key, struct matcher, member, type)

static const struct field params_fields[] = {
    {MATCHER("name", tool, &value_matcher_type), .is_required = true},
};

static const struct field matcher_fields[] = {
    {MATCHER("method", method, &text_type)},
    {MATCHER("path", path, TYPE(.read = read_rule_path))},
    {MATCHER("query", query, TYPE(MAP_OF(&query_matcher_type)))},
    {MATCHER("command", command, &text_type)},
    {MATCHER("operation_type", operation_type, &operation_type)},
    {MATCHER("operation_name", operation_name, &value_glob_type)},
    {MATCHER("fields", fields, &value_globs_type)},
    {MATCHER("tool", tool, &value_matcher_type)},
    {SECTION("params", TYPE(RECORD(struct matcher, params_fields)))},
};
static const struct type matcher_type = {RECORD(struct matcher, matcher_fields)};

static const struct field allow_fields[] = {{SECTION("allow", &matcher_type)}};

/* It may be blank, but it must be there. */
static int check_allow_key(const struct reader *reader, const struct node *node, void *value)
{
    (void)value;
    if (!json_object_get(node->value, "allow"))
        return node_refuse(reader, node, NULL, "each item of \"rules\" needs the key \"allow\"");
    return 0;
}

static const struct type allow_type = {RECORD(struct matcher, allow_fields),
                                       .check = check_allow_key};

static const struct field persisted_fields[] = {
    {FIELD("operation_type", struct persisted_query, operation_type, &operation_type),
     .is_required = true},
    {FIELD("operation_name", struct persisted_query, operation_name, &text_type)},
    {FIELD("fields", struct persisted_query, fields, &texts_type)},
};
static const struct type persisted_type = {RECORD(struct persisted_query, persisted_fields)};

#define ENDPOINT(key, member, type) FIELD(key, struct endpoint, member, type)

static const struct field binding_fields[] = {
    {ENDPOINT("provider", credentials.provider, &text_type), .is_required = true},
};

static const struct field json_rpc_fields[] = {
    {ENDPOINT("max_body_bytes", json_rpc_max_body_bytes, &u32_type)},
};

static const struct type mcp_version_type = {WORDS(enum mcp_version, mcp_versions)};

static const struct field mcp_fields[] = {
    {ENDPOINT("max_body_bytes", mcp.max_body_bytes, &u32_type)},
    {ENDPOINT("strict_tool_names", mcp.strict_tool_names, &boolean_type)},
    {ENDPOINT("allow_all_known_mcp_methods", mcp.allow_all_methods, &boolean_type)},
    {ENDPOINT("versions", mcp.versions, TYPE(LIST_OF(&mcp_version_type)))},
};

static const struct type protocol_type = {
    .read = read_protocol,
    .size = sizeof(enum protocol),
    .words = protocols,
    .word_count = ARRAY_SIZE(protocols),
    .ignores_case = true,
};

static const struct type tls_type = {
    .read = read_tls,
    .size = sizeof(enum tls_mode),
    .words = tls_modes,
    .word_count = ARRAY_SIZE(tls_modes),
};

ASSERT_LIST(struct endpoint, ports, port_count);
ASSERT_LIST(struct endpoint, allowed_ips, allowed_ip_count);

static const struct field endpoint_fields[] = {
    {ENDPOINT("host", host, &host_type)},
    {ENDPOINT("port", ports, &single_port_type)},
    {ENDPOINT("ports", ports, &ports_type)},
    {ENDPOINT("path", path, TYPE(.read = read_selector))},
    {ENDPOINT("protocol", protocol, &protocol_type)},
    {ENDPOINT("tls", tls, &tls_type)},
    {ENDPOINT("enforcement", enforcement, TYPE(WORDS(enum enforcement, enforcements)))},
    {ENDPOINT("access", access, TYPE(WORDS(enum preset, presets)))},
    {ENDPOINT("rules", allow, TYPE(LIST_OF(&allow_type)))},
    {ENDPOINT("deny_rules", deny, TYPE(LIST_OF(&matcher_type))), .denies = true},
    {ENDPOINT("allowed_ips", allowed_ips, &allowed_ips_type)},
    {ENDPOINT("allow_encoded_slash", allow_encoded_slash, &boolean_type)},
    {ENDPOINT("request_body_credential_rewrite", credentials.rewrite_request_body, &boolean_type)},
    {ENDPOINT("websocket_credential_rewrite", credentials.rewrite_websocket, &boolean_type)},
    {ENDPOINT("allow_uninspected_credentials", credentials.allow_uninspected, &boolean_type)},
    {SECTION("credential_binding", TYPE(RECORD(struct endpoint, binding_fields)))},
    {ENDPOINT("credential_signing", credentials.signing, TYPE(WORDS(enum signing, signings)))},
    {ENDPOINT("signing_service", credentials.signing_service, &text_type)},
    {ENDPOINT("signing_region", credentials.signing_region, &text_type)},
    {ENDPOINT("persisted_queries", graphql.allow_registered, TYPE(WORDS(bool, persisted_modes)))},
    {ENDPOINT("graphql_persisted_queries", graphql.registry, TYPE(MAP_OF(&persisted_type)))},
    {ENDPOINT("graphql_max_body_bytes", graphql.max_body_bytes, &u32_type)},
    {SECTION("json_rpc", TYPE(RECORD(struct endpoint, json_rpc_fields)))},
    {SECTION("mcp", TYPE(RECORD(struct endpoint, mcp_fields)))},
};

const struct type endpoint_type = {RECORD(struct endpoint, endpoint_fields),
                                   .check = check_endpoint};
