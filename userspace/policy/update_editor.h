/* An update under way. Private to policy/. */
#pragma once

#include "policy/update.h"
#include "policy/update_words.h"

struct editor {
    json_t *document, *rules;
    const struct update *update;
    json_t *binaries;      /* of the update, as a rule has them */
    json_t *expiry;        /* NULL unless the update is temporary */
    json_t *earlier_rules; /* those that were temporary before it, by key */
    const struct policy *result;
    struct error *error;
};

/* update.c */
const char *document_word(const json_t *object, const char *key);
void document_append_once(json_t *list, json_t *item);
bool editor_means(const struct editor *editor, const char *key, const json_t *rule);
/* The ports that an endpoint has besides the place's, or NULL if it does not list the place. */
json_t *endpoint_other_ports(const json_t *endpoint, const struct place *place);
bool editor_is_temporary(const struct editor *editor, const char *key);
/* Under KEY if the user chose that, or else under the first name like it that will do. */
int editor_grant(struct editor *editor, const char *key, bool is_chosen, const struct place *place,
                 json_t *endpoint, json_t *binaries);

/* update_requests.c */
bool endpoint_takes_request_rules(const json_t *endpoint);
int editor_add_allow(struct editor *editor, const struct place *place);
int editor_add_deny(struct editor *editor, const struct place *place);
