/* The parts of the format that its tables share. Private to policy/. */
#pragma once

#include "policy/type.h"

/* schema_paths.c */
extern const struct type paths_type, writable_paths_type, path_globs_type, binaries_type;
int check_path_lists(const struct reader *reader, const struct node *node,
                     const struct path_lists *lists);
/* Compiles the "binaries" of NODE. */
int compile_binaries(const struct reader *reader, const struct node *node,
                     const struct strings *binaries, struct globs *globs);

/* schema_hosts.c */
extern const struct type host_type, host_globs_type, ports_type, single_port_type, allowed_ips_type;

/* schema_endpoint.c, schema_middleware.c, schema_extensions.c */
extern const struct type endpoint_type, middlewares_type, extensions_type;

/* What no single field can tell: check_endpoint.c, check_matchers.c, overlap.c */
check_function check_endpoint;
int check_matchers(const struct reader *reader, const struct node *node, struct endpoint *endpoint);
int check_middleware_can_read(const struct reader *reader, const struct node *document,
                              const struct policy *policy);
int check_overlaps(const struct reader *reader, const struct node *document, struct policy *policy);

/* git_schema.c, mcp_schema.c */
extern const struct type git_rules_type, tool_rules_type;
int check_git_rules(const struct reader *reader, const struct node *document,
                    const struct policy *policy);
int attach_tool_rules(const struct reader *reader, const struct node *document,
                      struct policy *policy);

/* expiry.c */
extern const struct type expiries_type;
int check_expiries(const struct reader *reader, const struct node *document, struct policy *policy);
