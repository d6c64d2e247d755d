/* The policy model. This directory is pure: it reads no file and makes no system call. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/address.h"
#include "base/error.h"
#include "base/memory.h"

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

struct endpoint {
    char *host; /* lower case, no trailing dot; NULL matches any name */
    uint16_t *ports;
    size_t port_count;
    struct address_range *allowed_ips;
    size_t allowed_ip_count;
    enum protocol protocol;
    bool allow_encoded_slash;
};

struct rule {
    char *key;
    struct endpoint *endpoints;
    size_t endpoint_count;
    struct strings binaries; /* paths, or globs where they hold a '*' */
};

struct policy {
    struct rule *rules; /* sorted by key */
    size_t rule_count;
    bool missing_path_is_fatal; /* landlock.compatibility: hard_requirement */
    uint32_t run_as_user;       /* 0 unless the policy gives a number */
    uint32_t run_as_group;
};

/* Validates DOCUMENT. The policy does not depend on it afterwards. */
int policy_from_json(const json_t *document, struct policy **policy, struct error *error);
void policy_free(struct policy *policy);
DEFINE_CLEANUP(struct policy *, policy_free)

/* Fails, naming the rule, if the policy is valid but asks for what this build cannot enforce. */
int policy_check_enforceable(const struct policy *policy, struct error *error);
