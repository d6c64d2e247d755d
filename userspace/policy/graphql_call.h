/* What one GraphQL request asks for, read from JSON or from a URL. Private to policy/. */
#pragma once

#include "policy/decision.h"

#define INVALID_GRAPHQL "invalid_graphql_request"

/* These point into what was read. Either the document or the id is there, or both are. */
struct graphql_call {
    const char *document;
    const char *id; /* of a persisted query */
    struct bytes operation_name;
};

/* Each returns what is wrong, or NULL. */
const char *graphql_call_read(const json_t *object, struct graphql_call *call);

/* Adds the URL's GraphQL parameters to OBJECT, as a POST would have them. */
const char *graphql_url_read(const struct endpoint *handler, const struct request_target *target,
                             json_t *object);
