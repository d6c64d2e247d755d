/* What the verbs that read or change a sandbox's policy share. */
#pragma once

#include "client/options.h"
#include "client/request.h"
#include "cmd/osh/policy_verbs.h"

/* Every change returns only once it is enforced, so OpenShell's flags for that change nothing. */
#define OPTION_IGNORED 'i'
#define WAIT_OPTIONS                                       \
    {"wait", no_argument, NULL, OPTION_IGNORED},           \
    {                                                      \
        "timeout", required_argument, NULL, OPTION_IGNORED \
    }

/* An option's value, from 1 up. It exits on any other. */
uint32_t live_number(const struct option_set *set, const char *text);

struct stored_policy {
    int64_t sandbox_id;
    uint32_t revision;
    struct policy_file file; /* its document alone, as it was written */
};

void stored_policy_clear(struct stored_policy *stored);

/* Revision 0 means the newest. */
int live_fetch(const char *name, uint32_t revision, struct stored_policy *stored,
               struct error *error);

struct live_change {
    const char *name;
    bool is_dry_run;
    /* Edits the policy in force. It is called again whenever another change came first. */
    int (*edit)(void *context, const struct load *load, json_t *document, char **origin,
                struct error *error);
    void *context;
};

/* Returns the exit status. */
int live_apply(const struct live_change *change);
