#include "policy/git.h"

struct decision git_decide(const struct policy *policy, const struct connection *connection,
                           const struct http_request *request, struct decision so_far)
{
    (void)policy, (void)connection, (void)request;
    return so_far;
}
