/* One endpoint's preset and rules, held against an HTTP request. Private to policy/. */
#pragma once

#include "policy/network.h"

/* So that a request costs the same however many rules are for other paths. */
void rest_index(struct pool *pool, struct matchers *matchers);

bool rest_allows(const struct endpoint *endpoint, const char *method,
                 const struct request_target *target);
bool rest_denies(const struct endpoint *endpoint, const char *method,
                 const struct request_target *target);
