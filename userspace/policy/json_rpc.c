#include "policy/json_rpc.h"

struct decision json_rpc_decide(const struct panel *panel, const struct http_request *request)
{
    (void)request;
    return decision_deny(panel->handler, POLICY_DENIED, "this protocol cannot be inspected");
}
