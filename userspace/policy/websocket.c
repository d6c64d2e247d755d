#include "policy/websocket.h"

struct decision websocket_decide(const struct panel *panel, const struct request_target *target,
                                 bool is_text, struct bytes message)
{
    (void)target, (void)is_text, (void)message;
    return decision_deny(panel->handler, POLICY_DENIED, "this protocol cannot be inspected");
}
