/* The SQLite database: sandboxes, their policies, and the audit trail. docs/audit.md has its
 * schema. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct store;

int store_open(const char *path, struct store **store, struct error *error);
void store_close(struct store *store);

/* Writes gather in one transaction until this. Only with DURABLY do they survive a power cut. */
int store_commit(struct store *store, bool durably, struct error *error);

struct sandbox_record {
    int64_t id;
    const char *name;
    bool lasting;
    int64_t created;
    json_t *definition;
    json_t *runtime; /* what a later oshd needs to adopt it; NULL unless it runs */
    json_t *policy, *unbound;
    uint32_t revision;
};

/* A NULL name becomes "run-ID". */
int store_add_sandbox(struct store *store, const char *name, bool lasting, const json_t *definition,
                      int64_t *id, struct error *error);
int store_set_runtime(struct store *store, int64_t sandbox, const json_t *runtime,
                      struct error *error);
int store_set_removed(struct store *store, int64_t sandbox, struct error *error);

/* Visits each sandbox that has not been removed, with its newest policy. */
int store_each_sandbox(struct store *store, void (*visit)(void *, const struct sandbox_record *),
                       void *context, struct error *error);

struct policy_record {
    uint32_t revision;
    const char *origin;
    const json_t *document;
    const json_t *unbound; /* what policy_document_bind replaced in it; may be NULL */
};

int store_add_policy(struct store *store, int64_t sandbox, const struct policy_record *record,
                     struct error *error);

/* As {id, revision, policy, unbound}, of a removed sandbox too. Revision 0 means the newest. */
int store_find_policy(struct store *store, const char *name, int64_t revision, json_t **found,
                      struct error *error);

/* Newest first, each as {revision, time, origin, rules, expires}. */
int store_list_policies(struct store *store, const char *name, int64_t limit, json_t **list,
                        struct error *error);

/* Text may hold any bytes, and may be NULL. */
struct audit_event {
    int64_t time;
    int64_t sandbox;
    const char *kind, *action, *operation;
    const char *binary;
    uint32_t pid;
    const char *target, *rule, *reason;
    uint64_t count;
};

/* Events that differ only in time become one row with their total count, until the next commit. */
void store_add_event(struct store *store, const struct audit_event *event);

struct event_filter {
    const char *sandbox; /* NULL for all */
    bool denied_only;
    int64_t since;
    int64_t after_id;
};

#define STORE_PAGE_EVENTS 1000

/*
 * One page, oldest first, as an array of objects, and the id of the newest event of all.
 * -ENOENT if no sandbox ever had that name.
 */
int store_find_events(struct store *store, const struct event_filter *filter, json_t **events,
                      int64_t *newest, struct error *error);
