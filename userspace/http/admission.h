/* What a request goes through before a server may have it: the rules, then the middleware. */
#pragma once

#include "http/session.h"

enum admission {
    ADMISSION_GRANTED,
    ADMISSION_NEEDS_BODY,
    ADMISSION_REFUSED,
};

/* Makes REQUEST of HEAD, in canonical form, if it names the server that the session is with. */
bool admit_head(struct session *session, struct head *head, struct request *request,
                struct refusal *refusal);

/*
 * Logs what it grants. Where it needs the body, it raises BODY_WANTED: ask again once the body has
 * ended, or has grown past that.
 */
enum admission admit_request(struct session *session, struct request *request, size_t *body_wanted,
                             struct refusal *refusal);

/* Whether a request that was granted, and of which more IS_COMING or not, may go on. */
bool admit_again(struct session *session, const struct request *request, bool is_coming,
                 struct refusal *refusal);
