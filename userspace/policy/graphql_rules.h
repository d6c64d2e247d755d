/* Presets, rules and registered queries, held against one GraphQL call. Private to policy/. */
#pragma once

#include "policy/graphql_call.h"

/* Whether the endpoint's rules are about operations, rather than methods and paths alone. */
bool endpoint_speaks_graphql(const struct endpoint *endpoint);

struct decision graphql_decide_call(const struct panel *panel, const struct graphql_call *call);
