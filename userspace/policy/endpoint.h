/* What validation and the decisions both ask about endpoints. Private to policy/. */
#pragma once

#include "policy/network.h"

/* Whether the host is written out, rather than a wildcard or absent. */
bool endpoint_is_exact(const struct endpoint *endpoint);

/* Whether some host could match both the endpoint and PATTERN. It errs towards yes. */
bool endpoint_may_meet(const struct endpoint *endpoint, const char *pattern);

/* Whether the endpoint's own settings send it through the proxy, whatever middleware there is. */
bool endpoint_asks_for_inspection(const struct endpoint *endpoint);

/* Of the endpoints whose paths match a request, the one with the highest says how it is handled. */
size_t endpoint_specificity(const struct endpoint *endpoint);

/* Whether the rule lists the caller, one of its scripts or one of its ancestors. */
bool endpoint_serves_caller(const struct endpoint *endpoint, const struct connection *connection);

/* Whether the range holds a loopback, link-local or unspecified address. */
bool range_meets_blocked(const struct address_range *range);
