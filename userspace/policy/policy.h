/* The policy model. This directory is pure: it reads no file and makes no system call. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/address.h"
#include "base/error.h"
#include "base/memory.h"
#include "policy/glob.h"

/* Whatever a policy leaves out is zero, NULL or empty here, unless a comment gives a default. */

struct strings {
    char **items;
    size_t count;
};

enum protocol {
    PROTOCOL_NONE,
    PROTOCOL_TCP,
    PROTOCOL_REST,
    PROTOCOL_WEBSOCKET,
    PROTOCOL_GRAPHQL,
    PROTOCOL_JSON_RPC,
    PROTOCOL_MCP,
};

enum tls_mode {
    TLS_MODE_AUTOMATIC,
    TLS_MODE_SKIP,
};

enum enforcement {
    ENFORCEMENT_ENFORCE,
    ENFORCEMENT_AUDIT,
};

enum preset {
    PRESET_NONE,
    PRESET_READ_ONLY,
    PRESET_READ_WRITE,
    PRESET_FULL,
};

enum signing {
    SIGNING_NONE,
    SIGNING_SIGV4,
    SIGNING_SIGV4_BODY,
    SIGNING_SIGV4_NO_BODY,
};

enum operation_type {
    OPERATION_NONE,
    OPERATION_QUERY,
    OPERATION_MUTATION,
    OPERATION_SUBSCRIPTION,
};

enum mcp_version {
    MCP_2025_03_26,
    MCP_2025_06_18,
    MCP_2025_11_25,
};

struct query_matcher {
    char *name;
    struct globs any;
};

/* One allow or deny rule of an endpoint. */
struct matcher {
    char *method;
    struct glob mcp_method; /* the method, on an mcp endpoint */
    struct glob path;
    struct {
        struct query_matcher *items;
        size_t count;
    } query;
    char *command;
    enum operation_type operation_type;
    struct glob operation_name;
    struct globs fields;
    struct globs tool; /* or params.name */
};

/* A rule with a path, under the text that every path it matches starts with. */
struct path_prefix {
    const char *text;
    const struct matcher *matcher;
    const struct path_prefix *shorter; /* the nearest earlier one that this one starts with */
};

struct matchers {
    struct matcher *items;
    size_t count;
    struct {
        struct path_prefix *items; /* sorted */
        size_t count;
    } prefixes;
};

struct persisted_query {
    char *id;
    enum operation_type operation_type;
    char *operation_name;
    struct strings fields;
};

struct graphql_options {
    bool has_rules; /* some allow or deny rule names an operation */
    bool allow_registered;
    struct {
        struct persisted_query *items; /* sorted by id */
        size_t count;
    } registry;
    uint32_t max_body_bytes;
};

/* What an item of osh.mcp lists for one argument. A value is compared with those of its type. */
struct argument_values {
    char *name; /* a dotted path */
    struct globs strings;
    struct {
        int64_t *items;
        size_t count;
    } numbers;
    bool booleans[2]; /* whether false and true are listed */
};

struct argument_list {
    struct argument_values *items;
    size_t count;
};

/* An item of osh.mcp. */
struct tool_rule {
    char *host;
    uint16_t port; /* 0 for all */
    struct globs tools;
    struct argument_list allow;
    struct argument_list deny;
    struct strings optional;
};

struct mcp_options {
    uint32_t max_body_bytes;
    bool strict_tool_names; /* true by default */
    bool allow_all_methods;
    struct {
        enum mcp_version *items; /* the newest by default */
        size_t count;
    } versions;
    struct {
        const struct tool_rule **items; /* those of osh.mcp that cover this endpoint */
        size_t count;
    } tool_rules;
};

struct credential_options {
    char *provider; /* credential_binding */
    enum signing signing;
    char *signing_service;
    char *signing_region;
    bool rewrite_request_body;
    bool rewrite_websocket;
    bool allow_uninspected;
};

struct endpoint {
    const struct rule *rule;
    char *host;            /* lower case, no trailing dot; NULL matches any name */
    struct glob host_glob; /* where the host holds a '*' */
    uint16_t *ports;       /* ascending, each once */
    size_t port_count;
    struct address_range *allowed_ips; /* sorted, each once */
    size_t allowed_ip_count;
    /*
     * NULL, or one flag a port: on it this endpoint is not inspected, but overlaps one that is and
     * that admits other addresses. It then admits only those that both do.
     */
    bool *shares_bounds;

    enum protocol protocol; /* PROTOCOL_REST also where `access` or `rules` implies it */
    enum tls_mode tls;
    enum enforcement enforcement;
    struct glob path; /* picks among the endpoints of one host and port */
    bool allow_encoded_slash;
    enum preset access;
    struct matchers allow;
    struct matchers deny;

    struct credential_options credentials;
    struct graphql_options graphql;
    struct mcp_options mcp;
    uint32_t json_rpc_max_body_bytes;
    uint32_t max_body_bytes; /* whichever of the three limits applies, or its default */
};

struct rule {
    char *key;
    char *name; /* the key by default */
    struct endpoint *endpoints;
    size_t endpoint_count;
    struct strings binaries;   /* paths, or globs where they hold a '*' */
    struct globs binary_globs; /* the same, compiled */
    int64_t expires;           /* from osh.expires */
};

struct middleware {
    char *key;
    char *name; /* the key by default */
    char *implementation;
    int32_t order;
    char *config; /* JSON text */
    bool fails_open;
    struct globs include;
    struct globs exclude;
};

/* Normalized, and each absolute or starting with "~"; see places_expand. */
struct path_lists {
    struct strings read_only;
    struct strings read_write;
};

struct binary_grant {
    struct strings binaries;
    struct globs binary_globs;
    struct path_lists paths;
};

enum quarantine_action {
    QUARANTINE_FREEZE,
    QUARANTINE_KILL,
};

struct expiry {
    char *key;    /* of a rule */
    int64_t time; /* milliseconds since 1970 */
};

/* An item of osh.git. */
struct git_rule {
    char *host;
    struct glob host_glob;
    struct globs repositories; /* spelled as by git_repository_key; empty covers all */
    struct globs push;
    struct globs delete;
    struct globs deny;
    struct globs deny_in_lower_case;
    struct globs options;
};

/* What is under the `osh` key. Paths and path globs may start with "~" or "/sandbox". */
struct extensions {
    struct globs denied_files;
    struct {
        struct binary_grant *items;
        size_t count;
    } by_binary;
    struct {
        struct globs allow; /* empty allows all */
        struct globs deny;
    } exec;
    struct strings sockets;
    struct {
        uint16_t *items; /* ascending, each once */
        size_t count;
    } listen;
    struct {
        uint32_t pids;
        uint32_t cpu_thousandths;
        uint64_t memory_bytes;
    } limits;
    struct globs quiet_hosts;
    struct {
        struct globs paths;
        struct globs hosts;
        enum quarantine_action action;
    } quarantine;
    struct {
        struct expiry *items;
        size_t count;
    } expires;
    struct {
        struct tool_rule *items;
        size_t count;
    } mcp;
    struct {
        struct git_rule *items;
        size_t count;
    } git;
};

struct policy {
    uint32_t version;
    bool has_filesystem_policy;
    bool include_workdir; /* true by default where there is no filesystem_policy */
    struct path_lists paths;
    bool missing_path_is_fatal; /* landlock.compatibility: hard_requirement */
    uint32_t run_as_user;       /* 0 unless the policy gives a number */
    uint32_t run_as_group;

    struct rule *rules; /* sorted by key */
    size_t rule_count;
    struct {
        struct middleware *items; /* in the order they run */
        size_t count;
    } middlewares;
    struct extensions osh;

    /* Every endpoint: first those with a wildcard or no host, then the rest sorted by host. */
    struct {
        const struct endpoint **items;
        size_t count;
        size_t first_exact;
    } index;
    struct pool pool; /* owns everything above */
};

/* Validates DOCUMENT. The policy does not depend on it afterwards. */
int policy_from_json(const json_t *document, struct policy **policy, struct error *error);
void policy_free(struct policy *policy);
DEFINE_CLEANUP(struct policy *, policy_free)

/* A member of an object or, where KEY is NULL, of an array. With no container, the document. */
struct document_spot {
    const json_t *container;
    const char *key;
    size_t index;
    bool means_key; /* rather than the value */
};

/* For a document that was made from a file. */
struct policy_source {
    /* Returns "file:line:column", allocated. */
    char *(*locate)(const void *context, const struct document_spot *spot);
    const void *context;
    struct strings *warnings; /* appended to; the caller frees them */
};

/* As policy_from_json, with messages that point into the file, and with warnings. */
int policy_from_source(const json_t *document, const struct policy_source *source,
                       struct policy **policy, struct error *error);

/* Fails, naming the rule, if the policy is valid but asks for what this build cannot enforce. */
int policy_check_enforceable(const struct policy *policy, struct error *error);

/* The first key in use that only the BPF-LSM back end can enforce, or NULL. */
const char *policy_needs_lsm_for(const struct policy *policy);

/* As a policy spells it; NULL for PROTOCOL_NONE. */
const char *protocol_name(enum protocol protocol);

/* As a policy and the MCP-Protocol-Version header spell it; NULL past the last one. */
const char *mcp_version_name(enum mcp_version version);

static inline bool protocol_has_requests(enum protocol protocol)
{
    return protocol != PROTOCOL_NONE && protocol != PROTOCOL_TCP;
}
