/* One endpoint's preset and rules, held against an HTTP request. Private to policy/. */
#pragma once

#include "policy/network.h"

bool rest_allows(const struct endpoint *endpoint, const char *method,
                 const struct request_target *target);
bool rest_denies(const struct endpoint *endpoint, const char *method,
                 const struct request_target *target);
