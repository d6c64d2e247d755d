/*
 * Which addresses the sandbox was given for which names. A name on a connection counts only if it
 * is bound to the address dialled. Bindings outlast any TTL, because clients do.
 */
#pragma once

#include <stdbool.h>

#include "osh/proxy.h"

/* No less than oshd keeps, so that the proxy is not the first to forget. The oldest go first. */
#define BINDINGS_NAMES_MAX (2 * OSH_NAMES_MAX)
#define BINDINGS_ADDRESSES_MAX OSH_NAME_BINDINGS_MAX
#define BINDINGS_TOTAL_MAX (2 * OSH_BINDINGS_MAX)

struct bindings;

struct bindings *bindings_new(void);
void bindings_free(struct bindings *bindings);

void bindings_add(struct bindings *bindings, const char *name, const struct osh_address *address);
bool bindings_hold(const struct bindings *bindings, const char *name,
                   const struct osh_address *address);
void bindings_visit_names(const struct bindings *bindings, const struct osh_address *address,
                          void (*visit)(void *context, const char *name), void *context);
