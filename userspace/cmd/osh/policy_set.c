/* `osh policy set` and `rollback`: a whole policy, from a file or from the history. */
#include "cmd/osh/commands.h"
#include "cmd/osh/policy_live.h"
#include "policy/expiry.h"

static const struct option_set set_options = {
    (const struct option[]){{"policy", required_argument, NULL, 'p'}, WAIT_OPTIONS, {0}},
    "usage: osh policy set NAME --policy POLICY\n"
    "Replaces a sandbox's policy with a file, or with a shipped policy by its name.\n"
    "It returns once the kernel enforces it. If it fails, the old policy stays.\n",
    EXIT_USAGE,
    false,
};

static const struct option_set rollback_options = {
    (const struct option[]){{"rev", required_argument, NULL, 'r'}, WAIT_OPTIONS, {0}},
    "usage: osh policy rollback NAME [--rev REVISION]\n"
    "Makes a new revision with the content of an earlier one, by default the one before the\n"
    "newest. A temporary rule that has ended or was removed does not come back.\n",
    EXIT_USAGE,
    false,
};

int policy_set(int argc, char **argv)
{
    CLEANUP(policy_file_clear) struct policy_file file = {0};
    CLEANUP(load_clear) struct load load = {.origin = "set"};
    const char *policy = NULL;
    struct error error;

    for (int option; (option = option_next(argc, argv, &set_options)) != -1;)
        policy = option == 'p' ? optarg : policy;
    load.name = option_only_name(argc, argv, &set_options);
    if (!policy)
        option_fail(&set_options, "name a policy with --policy", NULL);
    int r = request_read_policy(policy, &file, &error) ?: request_find(&load, true, &error)
                ?: request_load(&load, &file, &error);
    return r < 0 ? fail(&error, EXIT_FAILURE) : 0;
}

static int go_back(void *context, const struct load *load, json_t *document, char **origin,
                   struct error *error)
{
    CLEANUP(stored_policy_clear) struct stored_policy old = {0};
    uint32_t revision = *(const uint32_t *)context ?: load->replaces - 1;
    const char *key;
    json_t *time;

    if (revision == 0)
        return error_set(error, ENOENT, "sandbox %s has no earlier revision", load->name);
    int r = live_fetch(load->name, revision, &old, error);
    if (r < 0)
        return r;

    /* Judged by what is in force, since a clock can be set back. */
    json_auto_t *expiries = json_copy(document_expiries(old.file.document));
    json_object_foreach (expiries, key, time) {
        if (json_equal(time, json_object_get(document_expiries(document), key)))
            continue;
        complain("temporary rule \"%s\" of revision %u is over, and is left out", key, revision);
        document_remove_rule(old.file.document, key);
    }
    json_object_clear(document);
    json_object_update(document, old.file.document);
    *origin = xformat("rollback to %u", revision);
    return 0;
}

int policy_rollback(int argc, char **argv)
{
    uint32_t revision = 0;

    for (int option; (option = option_next(argc, argv, &rollback_options)) != -1;)
        revision = option == 'r' ? live_number(&rollback_options, optarg) : revision;
    const char *name = option_only_name(argc, argv, &rollback_options);
    return live_apply(&(struct live_change){name, false, go_back, &revision});
}
