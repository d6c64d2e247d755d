/*
 * Every question that a session puts to the policy. A decision to deny comes with its refusal.
 * Nothing here depends on the version of HTTP.
 */
#pragma once

#include "http/session.h"

/* May this caller reach the session's host, at the address and port that it dialled? */
struct decision judge_connection(struct session *session, struct refusal *refusal);

/*
 * May traffic that names no host pass unread? Only if some name of the address is allowed and none
 * is inspected, since it could be meant for any of them. Never VERDICT_INSPECT.
 */
struct decision judge_opaque(struct session *session, struct refusal *refusal);

/*
 * The name that stands for such traffic: the allowed one that was asked for last, or else the
 * address. Returns how many names are allowed.
 */
size_t judge_likeliest_host(const struct session *session, struct name *host);

/* May a relay that began with no name go on, now that its TLS hello asks for NAME? */
bool judge_late_name(struct session *session, const struct name *name, struct refusal *refusal);

/* What the upstream proxy is asked for: the host, unless it is allowed only for its address. */
struct name judge_tunnel_target(const struct session *session);

/* A denial may be only for want of the body. */
struct decision judge_request(struct session *session, const struct request *request,
                              struct refusal *refusal);

/* Judges the request that upgraded the session again, as a struct phase's review. */
bool judge_request_again(struct session *session, struct refusal *refusal);
