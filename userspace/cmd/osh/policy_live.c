#include "cmd/osh/policy_live.h"

#include "base/text.h"
#include "client/connect.h"
#include "cmd/osh/commands.h"

#define ATTEMPTS_MAX 1000
#define PAUSE_MICROSECONDS 10000

uint32_t live_number(const struct option_set *set, const char *text)
{
    uint64_t number;

    if (!text_to_number(text, UINT32_MAX, &number) || number == 0)
        option_fail(set, "expected a number from 1 up, not", text);
    return number;
}

void stored_policy_clear(struct stored_policy *stored)
{
    policy_file_clear(&stored->file);
}

int live_fetch(const char *name, uint32_t revision, struct stored_policy *stored,
               struct error *error)
{
    AUTO_JSON json_t *reply = NULL;

    int r = daemon_call("GetPolicy",
                        json_pack("{s:s, s:I}", "name", name, "revision", (json_int_t)revision), -1,
                        &reply, error);
    if (r < 0)
        return r;
    *stored = (struct stored_policy){json_number(reply, "id"),
                                     json_number(reply, "revision"),
                                     {.document = json_incref(json_object_get(reply, "policy"))}};
    policy_document_unbind(stored->file.document, json_object_get(reply, "unbound"));
    return 0;
}

/* -EAGAIN if another change came first. */
static int attempt(const struct live_change *change, struct error *error)
{
    CLEANUP(stored_policy_clear) struct stored_policy stored = {0};
    CLEANUP(load_clear) struct load load = {.name = change->name};
    struct policy_file *file = &stored.file;
    AUTO_FREE char *origin = NULL;

    /* In this order, so that a change between the two makes the load fail and not the edit. */
    int r = request_find(&load, true, error) ?: live_fetch(change->name, 0, &stored, error);
    if (r < 0)
        return r;
    load.replaces = load.revision ?: stored.revision;
    r = policy_file_refresh(file, error) ?: request_drop_expired(file, error)
            ?: change->edit(change->context, &load, file->document, &origin, error)
            ?: policy_file_refresh(file, error) ?: policy_check_enforceable(file->policy, error);
    if (r < 0)
        return r;
    load.origin = origin;
    return change->is_dry_run ? policy_document_print(file->document, stdout, error)
                              : request_load(&load, file, error);
}

int live_apply(const struct live_change *change)
{
    struct error error;
    int r = attempt(change, &error);

    for (int i = 1; r == -EAGAIN && i < ATTEMPTS_MAX; i++) {
        usleep(PAUSE_MICROSECONDS);
        r = attempt(change, &error);
    }
    return r < 0 ? fail(&error, EXIT_FAILURE) : 0;
}
