#include "policy/graphql.h"

struct decision graphql_decide(const struct panel *panel, const struct http_request *request)
{
    (void)request;
    return decision_deny(panel->handler, POLICY_DENIED, "this protocol cannot be inspected");
}

struct decision graphql_decide_message(const struct panel *panel, struct bytes message)
{
    (void)message;
    return decision_deny(panel->handler, POLICY_DENIED, "this protocol cannot be inspected");
}
