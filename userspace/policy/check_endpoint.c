/* Which of an endpoint's fields go together, and the defaults that depend on others. */
#include "base/text.h"
#include "policy/network.h"
#include "policy/rest.h"
#include "policy/schema.h"

#define BODY_BYTES_DEFAULT 65536

#define ON(protocol) (1U << PROTOCOL_##protocol)
#define ON_REQUESTS (ON(REST) | ON(WEBSOCKET) | ON(GRAPHQL) | ON(JSON_RPC) | ON(MCP))

/* Beside another protocol, such a key is an error on tcp and a warning elsewhere. */
static const struct {
    const char *key;
    unsigned protocols;
} protocol_keys[] = {
    {"path", ON_REQUESTS},
    {"enforcement", ON_REQUESTS | ON(NONE)},
    {"access", ON_REQUESTS | ON(NONE)},
    {"rules", ON_REQUESTS},
    {"deny_rules", ON_REQUESTS},
    {"allow_encoded_slash", ON_REQUESTS},
    {"request_body_credential_rewrite", ON(REST)},
    {"websocket_credential_rewrite", ON(REST) | ON(WEBSOCKET)},
    {"credential_binding", ON_REQUESTS | ON(NONE)},
    {"credential_signing", ON_REQUESTS | ON(NONE)},
    {"signing_service", ON_REQUESTS | ON(NONE)},
    {"signing_region", ON_REQUESTS | ON(NONE)},
    {"persisted_queries", ON(GRAPHQL) | ON(WEBSOCKET)},
    {"graphql_persisted_queries", ON(GRAPHQL) | ON(WEBSOCKET)},
    {"graphql_max_body_bytes", ON(GRAPHQL) | ON(WEBSOCKET)},
    {"json_rpc", ON(JSON_RPC) | ON(MCP)},
    {"mcp", ON(MCP)},
};

static bool is_switched_on(const struct node *node, const char *key)
{
    struct node member = node_member(node, key);

    return node_is_given(&member) && !json_is_false(member.value) &&
           !(json_is_integer(member.value) && json_integer_value(member.value) == 0);
}

static int check_destination(const struct reader *reader, const struct node *node,
                             struct endpoint *endpoint)
{
    struct osh_address address;
    bool is_address = endpoint->host && address_parse(endpoint->host, &address);

    if (endpoint->port_count == 0)
        return node_refuse(reader, node, "port", "an endpoint needs a port from 1 to 65535");
    if (!endpoint->host && endpoint->allowed_ip_count == 0)
        return node_refuse(reader, node, "host", "an endpoint needs a host, or allowed_ips");
    if (endpoint->protocol == PROTOCOL_TCP && (!endpoint->host || is_address))
        return node_refuse(reader, node, "host",
                           "\"protocol: tcp\" needs a host name; for addresses, leave it out");
    if (endpoint->protocol == PROTOCOL_MCP && !endpoint->host)
        return node_refuse(reader, node, "host", "\"protocol: mcp\" needs a host");
    if (endpoint->host && strchr(endpoint->host, '*'))
        return node_compile_glob(reader, node, endpoint->host, GLOB_HOST, &endpoint->host_glob);
    return 0;
}

static void warn_if_unreachable(const struct reader *reader, const struct node *node,
                                const struct endpoint *endpoint)
{
    const char *host = endpoint->host ?: "";

    if (!endpoint->host)
        node_warn(reader, node, NULL,
                  "with no host, any name may be looked up, and names can carry data out");
    if (streq(host, "localhost"))
        node_warn(reader, node, "host",
                  "localhost is the sandbox's own; the host's is host.openshell.internal");
    for (size_t i = 0; i < endpoint->port_count; i++) {
        const char *refusal = endpoint_refuses_address(endpoint, host, NULL, endpoint->ports[i]);
        if (refusal)
            node_warn(reader, node, NULL, "port %u of this endpoint can never be reached: %s",
                      endpoint->ports[i], refusal);
    }
}

/* Whoever limits requests wants them inspected, whether or not they name a protocol. */
static bool implies_rest(const struct endpoint *endpoint)
{
    if (endpoint->access == PRESET_FULL)
        return endpoint->deny.count > 0 || endpoint->allow.count > 0 || endpoint->path.text;
    return endpoint->access != PRESET_NONE || endpoint->allow.count > 0;
}

static int check_keys_fit_protocol(const struct reader *reader, const struct node *node,
                                   const struct endpoint *endpoint)
{
    static const char *const mcp_only[] = {"strict_tool_names", "allow_all_known_mcp_methods"};
    struct node mcp = node_member(node, "mcp");

    for (size_t i = 0; endpoint->protocol != PROTOCOL_MCP && i < ARRAY_SIZE(mcp_only); i++) {
        if (node_has(&mcp, mcp_only[i]))
            return node_refuse(reader, &mcp, mcp_only[i], "\"%s\" needs \"protocol: mcp\"",
                               mcp_only[i]);
    }
    for (size_t i = 0; i < ARRAY_SIZE(protocol_keys); i++) {
        const char *key = protocol_keys[i].key;
        if (protocol_keys[i].protocols & 1U << endpoint->protocol || !is_switched_on(node, key))
            continue;
        if (endpoint->protocol == PROTOCOL_TCP)
            return node_refuse(reader, node, key,
                               "\"%s\" cannot go with \"protocol: tcp\", which is never inspected",
                               key);
        node_warn(reader, node, key, "\"%s\" has no effect where the protocol is %s", key,
                  protocol_name(endpoint->protocol) ?: "not given");
    }
    return 0;
}

static int check_grant(const struct reader *reader, const struct node *node,
                       const struct endpoint *endpoint)
{
    const char *protocol = protocol_name(endpoint->protocol);
    bool is_rpc = endpoint->protocol == PROTOCOL_JSON_RPC || endpoint->protocol == PROTOCOL_MCP;

    if (endpoint->access && endpoint->allow.count > 0)
        return node_refuse(reader, node, "rules", "\"access\" and \"rules\" exclude each other");
    if (endpoint->protocol == PROTOCOL_NONE && endpoint->deny.count > 0)
        return node_refuse(reader, node, "deny_rules",
                           "\"deny_rules\" needs \"access\" or \"rules\" to take away from");
    if (!protocol_has_requests(endpoint->protocol))
        return 0;
    if (endpoint->tls == TLS_MODE_SKIP)
        return node_refuse(reader, node, "tls",
                           "beside \"tls: skip\" no request is seen, so the %s rules would never "
                           "run; remove one or the other",
                           protocol);
    if (is_rpc && endpoint->access)
        return node_refuse(reader, node, "access",
                           "\"protocol: %s\" takes \"rules\", not \"access\"", protocol);
    if (!endpoint->access && endpoint->allow.count == 0 && !endpoint->mcp.allow_all_methods)
        return node_refuse(reader, node, "protocol", "\"protocol: %s\" needs %s\"rules\"", protocol,
                           is_rpc ? "" : "\"access\" or ");
    return 0;
}

static int check_credentials(const struct reader *reader, const struct node *node,
                             const struct endpoint *endpoint)
{
    const struct credential_options *credentials = &endpoint->credentials;

    if (credentials->signing && !credentials->signing_service)
        return node_refuse(reader, node, "credential_signing",
                           "\"credential_signing\" needs \"signing_service\"");
    if (credentials->signing && credentials->rewrite_request_body)
        return node_refuse(reader, node, "credential_signing",
                           "\"credential_signing\" and \"request_body_credential_rewrite\" exclude "
                           "each other");
    if (credentials->provider && !protocol_has_requests(endpoint->protocol) &&
        !credentials->allow_uninspected)
        return node_refuse(reader, node, "credential_binding",
                           "a credential needs an inspected protocol such as rest, or "
                           "\"allow_uninspected_credentials: true\"");
    return 0;
}

static uint32_t written_body_limit(const struct node *node, const struct endpoint *endpoint)
{
    if (endpoint->protocol != PROTOCOL_JSON_RPC && endpoint->protocol != PROTOCOL_MCP)
        return endpoint->graphql.max_body_bytes;
    if (endpoint->protocol == PROTOCOL_MCP && node_has(node, "mcp"))
        return endpoint->mcp.max_body_bytes;
    return endpoint->json_rpc_max_body_bytes;
}

static void fill_defaults(const struct reader *reader, const struct node *node,
                          struct endpoint *endpoint)
{
    struct node mcp = node_member(node, "mcp");

    if (endpoint->protocol == PROTOCOL_NONE && implies_rest(endpoint))
        endpoint->protocol = PROTOCOL_REST;
    endpoint->max_body_bytes = written_body_limit(node, endpoint) ?: BODY_BYTES_DEFAULT;
    if (!node_has(&mcp, "strict_tool_names"))
        endpoint->mcp.strict_tool_names = true;
    if (endpoint->protocol == PROTOCOL_MCP && endpoint->mcp.versions.count == 0) {
        endpoint->mcp.versions.items = pool_alloc(reader->pool, 1, sizeof(enum mcp_version));
        endpoint->mcp.versions.items[endpoint->mcp.versions.count++] = MCP_2025_11_25;
    }
}

int check_endpoint(const struct reader *reader, const struct node *node, void *value)
{
    struct endpoint *endpoint = value;

    fill_defaults(reader, node, endpoint);
    TRY(check_destination(reader, node, endpoint));
    TRY(check_keys_fit_protocol(reader, node, endpoint));
    TRY(check_grant(reader, node, endpoint));
    TRY(check_credentials(reader, node, endpoint));
    TRY(check_matchers(reader, node, endpoint));
    rest_index(reader->pool, &endpoint->allow);
    rest_index(reader->pool, &endpoint->deny);
    if (reader->source)
        warn_if_unreachable(reader, node, endpoint);
    return 0;
}
