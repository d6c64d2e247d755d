/* JSON from a client, read so that no server can take it for something else. Private to policy/. */
#pragma once

#include "policy/decision.h"

/*
 * Any JSON value but one with a repeated key; the caller owns *OUT. Every number becomes a real,
 * so that none is too long, and a string may hold a NUL: see json_text. On failure, *REFUSAL
 * names the cause and has ERROR_WORD as its error.
 */
bool json_text_read(const struct endpoint *handler, struct bytes text, const char *error_word,
                    json_t **out, struct decision *refusal);

/*
 * The same for a request's body, which must be plain UTF-8 within the handler's limit. While the
 * body is unread, *REFUSAL asks for it.
 */
bool json_body_read(const struct panel *panel, const struct http_request *request,
                    const char *error_word, json_t **out, struct decision *refusal);

/*
 * Sets *VALUE to the member with this ASCII name, or to NULL if there is none or OBJECT is no
 * object. Fails if another key differs from NAME by case alone, since some servers would read it.
 */
bool json_member(const json_t *object, const char *name, const json_t **value);

/* For when json_member fails. */
struct decision json_refuse_lookalike(const struct endpoint *handler, const char *error_word,
                                      const char *name);

/* NULL unless VALUE is a string without a NUL. */
const char *json_text(const json_t *value);
