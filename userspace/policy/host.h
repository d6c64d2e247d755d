/* Host names and wildcard hosts, as text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * The spelling that endpoints and connections use: lower case, without a trailing dot, and an
 * address (in brackets or not) as address_format writes it. Allocated.
 */
char *host_normalize(const char *host);

/* What keeps a normalized host from being an address or a name, or NULL. A '*' counts as a letter.
 */
const char *host_problem(const char *host);

/* What keeps a name with a '*' in it from being an endpoint's wildcard, or NULL. */
const char *host_wildcard_problem(const char *host);

/* Whether a wildcard spans domains with different owners, as "*.*.com" does. */
bool host_wildcard_spans_domains(const char *host);

/* Whether two patterns could match one name, where NULL matches all. It errs towards yes. */
bool host_patterns_may_meet(const char *a, const char *b);

/*
 * The same for two stretches of pattern, judged by what each spells out before its first wildcard
 * and after its last.
 */
bool pattern_ends_agree(const char *a, size_t a_length, const char *b, size_t b_length);
