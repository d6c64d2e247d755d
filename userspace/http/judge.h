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

/* Makes HEAD the session's request, in canonical form, and judges it. */
struct decision judge_head(struct session *session, struct head *head, struct refusal *refusal);

/* Judges the session's request again, as a struct phase's review. */
bool judge_request_again(struct session *session, struct refusal *refusal);
