/* Temporary rules: osh.expires gives a rule's key the time at which it ends. */
#pragma once

#include "policy/policy.h"

#define TEMPORARY_RULES_MAX 64

/* Times are milliseconds since 1970, written 2027-01-31T08:00:00.000Z. The fraction is optional. */
bool expiry_parse(const char *text, int64_t *time);
char *expiry_format(int64_t time);

/* The map under osh.expires, or NULL. */
json_t *document_expiries(const json_t *document);

/* Together with its expiry, and with the sections that this leaves empty. */
void document_remove_rule(json_t *document, const char *key);
