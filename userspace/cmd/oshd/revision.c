#include "base/text.h"
#include "cmd/oshd/sandbox.h"
#include "kernel/generations.h"

int revision_parse(json_t *document, struct revision *revision, struct error *error)
{
    CLEANUP(policy_free_pointer) struct policy *policy = NULL;

    if (!document)
        return error_set(error, EINVAL, "no policy was given");
    int r = policy_from_json(document, &policy, error) ?: policy_check_enforceable(policy, error);
    if (r == 0)
        *revision = (struct revision){.document = json_incref(document), .policy = TAKE(policy)};
    return r;
}

void revision_clear(struct revision *revision)
{
    json_decref(revision->document);
    policy_free_pointer(&revision->policy);
    *revision = (struct revision){0};
}

int revision_file_rules(const struct sandbox *sandbox, const struct revision *revision,
                        bool has_network, struct file_rules *rules, struct error *error)
{
    struct places places = {sandbox->definition.workdir, sandbox->definition.identity.home,
                            has_network};
    return policy_file_rules(revision->policy, &places, rules, error);
}

int revision_enforce(struct sandbox *sandbox, const struct revision *revision, struct error *error)
{
    CLEANUP(compiled_clear) struct compiled compiled = {0};
    struct runtime *runtime = &sandbox->runtime;
    struct network_target target = {&sandbox->daemon->kernel, {revision->policy, &compiled}, 0};
    uint64_t generation;

    int r = policy_compile(revision->policy, &runtime->layout, &compiled, error)
                ?: generation_add(target.kernel, compiled.block.bytes, compiled.block.size,
                                  &generation, error);
    if (r < 0)
        return r;
    daemon_retire_generation(sandbox->daemon);
    target.generation_id = OSH_GENERATION_ID(generation);
    r = names_write_all(&runtime->names, &target);
    if (r < 0)
        return error_system(error, r, "cannot put the network rules into the kernel");

    generation_publish(runtime->slot, generation);
    compiled_clear(&runtime->compiled);
    runtime->compiled.group_of_rule = TAKE(compiled.group_of_rule);
    return 0;
}

static int store_revision(struct sandbox *sandbox, struct revision *revision, uint32_t previous,
                          struct error *error)
{
    struct store *store = sandbox->daemon->store;
    AUTO_FREE char *target = xformat("generation %u", previous + 1);

    int r = store_add_policy(store, sandbox->id, previous + 1, revision->document, error);
    if (r == 0 && sandbox->lasting)
        r = store_commit(store, true, error);
    if (r < 0)
        return r;
    revision->number = previous + 1;
    audit_record(sandbox,
                 &(struct audit_event){
                     .kind = "config", .action = "allow", .operation = "load", .target = target});
    return 0;
}

int revision_record(struct sandbox *sandbox, uint32_t previous, struct error *error)
{
    return store_revision(sandbox, &sandbox->revision, previous, error);
}

/* 1 if NEXT would give the file rules that the sandbox was built with, else 0. */
static int keeps_file_rules(const struct sandbox *sandbox, const struct revision *next,
                            bool has_network, struct error *error)
{
    CLEANUP(file_rules_clear) struct file_rules rules = {0};
    const struct file_rules *current = &sandbox->runtime.rules;

    int r = revision_file_rules(sandbox, next, has_network, &rules, error);
    if (r < 0)
        return r;
    bool same =
        rules.count == current->count &&
        next->policy->missing_path_is_fatal == sandbox->revision.policy->missing_path_is_fatal;
    for (size_t i = 0; same && i < rules.count; i++)
        same = streq(rules.items[i].path, current->items[i].path) &&
               rules.items[i].access == current->items[i].access &&
               rules.items[i].is_private == current->items[i].is_private;
    return same;
}

static int replace_live(struct sandbox *sandbox, struct revision *next, struct call *call,
                        struct error *error)
{
    int r = revision_enforce(sandbox, next, error);
    if (r < 0)
        return r;
    r = store_revision(sandbox, next, sandbox->revision.number, error);
    if (r < 0) {
        /* A restart would bring back the stored policy, so that one has to stay in force. */
        struct error second;
        if (revision_enforce(sandbox, &sandbox->revision, &second) < 0)
            sandbox_stop(sandbox, &second);
        return r;
    }
    revision_clear(&sandbox->revision);
    sandbox->revision = *next;
    *next = (struct revision){0};
    proxy_send_policy(sandbox, call);
    return 0;
}

static int replace_by_rebuilding(struct sandbox *sandbox, struct revision *next, struct call *call,
                                 struct error *error)
{
    int r = sandbox_stop(sandbox, error);
    if (r < 0)
        return r;
    sandbox->fallback = sandbox->revision;
    sandbox->revision = *next;
    *next = (struct revision){0};
    sandbox_serve(sandbox, call);
    return 0;
}

int revision_replace(struct sandbox *sandbox, struct revision *next, struct call *call,
                     struct error *error)
{
    const struct policy *old = sandbox->revision.policy;

    if (old && (next->policy->run_as_user != old->run_as_user ||
                next->policy->run_as_group != old->run_as_group))
        return error_set(error, EPERM,
                         "process: the identity of sandbox %s cannot change; remove it first",
                         sandbox->name);
    if (sandbox->state == SANDBOX_BUILDING)
        return error_set(error, EBUSY, "sandbox %s is still starting; try again", sandbox->name);
    if (sandbox->state == SANDBOX_STOPPED)
        return replace_by_rebuilding(sandbox, next, call, error);

    int kept = keeps_file_rules(sandbox, next, next->policy->rule_count > 0, error);
    if (kept == 0 && sandbox->lasting && sandbox_process_count(sandbox) == 0)
        return replace_by_rebuilding(sandbox, next, call, error);
    if (kept == 0)
        kept = keeps_file_rules(sandbox, next, sandbox->runtime.has_network, error);
    if (kept == 0)
        return error_set(error, EBUSY,
                         "filesystem_policy: file rules cannot change while commands run in "
                         "sandbox %s; its policy stays as it was",
                         sandbox->name);
    return kept < 0 ? kept : replace_live(sandbox, next, call, error);
}
