/* The decision on what an inspected connection carries: HTTP requests and WebSocket messages. */
#pragma once

#include "base/bytes.h"
#include "policy/network.h"

struct http_field {
    struct bytes name, value;
};

struct http_request {
    const char *method;
    const struct request_target *target;
    const struct http_field *fields; /* those that the server gets, without Host and the framing */
    size_t field_count;
    bool asks_upgrade; /* to WebSocket */
    bool has_body;
    const struct bytes *body; /* NULL while unread, or if there is none */
    bool body_is_cut;         /* it is longer than was wanted, and BODY is its start */
};

/* How many fields have this name. VALUE, if given, is set to the last one's. */
size_t request_find_field(const struct http_request *request, const char *name,
                          struct bytes *value);

/* Whether the server would decode the body into other bytes than a rule sees. */
bool request_body_is_encoded(const struct http_request *request);

/* Includes the connection's decision, so that it is right after a reload too. */
struct decision policy_decide_request(const struct policy *policy,
                                      const struct connection *connection,
                                      const struct http_request *request);

/* Whether rules apply to what the client sends after this allowed UPGRADE. */
bool policy_reads_messages(const struct policy *policy, const struct connection *connection,
                           const struct http_request *upgrade);

struct decision policy_decide_message(const struct policy *policy,
                                      const struct connection *connection,
                                      const struct http_request *upgrade, bool is_text,
                                      struct bytes message);
