/* The values of `osh policy update`'s flags. Private to policy/. */
#pragma once

#include "policy/policy.h"

/* The "host:port" that each of them starts with. An IPv6 address is written in brackets. */
struct place {
    char *host; /* normalized */
    uint16_t port;
    const char *rest; /* after the next colon, or NULL */
};

int place_parse(const char *text, struct place *place, struct error *error);
void place_clear(struct place *place);

/* As a document has them. The words in them are left for validation to judge. */
int place_to_endpoint(const struct place *place, json_t **endpoint, struct error *error);
int place_to_matcher(const struct place *place, json_t **matcher, struct error *error);

/* "allow_example_org_443", allocated. */
char *place_rule_name(const struct place *place);
