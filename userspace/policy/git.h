/* Pushes, by the refs that they change. Private to policy/. */
#pragma once

#include "policy/decision.h"

/* Whether osh.git has a say on this host, which must then be inspected. */
bool git_rules_cover(const struct policy *policy, const char *host);

/* Returns SO_FAR unless osh.git refuses the request, which it does in audit mode too. */
struct decision git_decide(const struct policy *policy, const struct connection *connection,
                           const struct http_request *request, struct decision so_far);

/* In lower case, without slashes at its ends or ".git": servers ignore all that. Allocated. */
char *git_repository_key(struct bytes path);

/* Allocated. It ends at the first NUL. */
char *git_lower_case(struct bytes text);
