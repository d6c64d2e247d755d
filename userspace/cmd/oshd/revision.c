#include "base/text.h"
#include "cmd/oshd/sandbox.h"
#include "kernel/generations.h"
#include "kernel/socket_destroy.h"
#include "sandbox/landlock.h"

#define HOW_TO_GET_LSM "add bpf to the lsm= boot parameter (osh doctor says more)"

int revision_parse(json_t *document, json_t *unbound, const char *origin, struct revision *revision,
                   struct error *error)
{
    CLEANUP(policy_free_pointer) struct policy *policy = NULL;

    if (!document)
        return error_set(error, EINVAL, "no policy was given");
    int r = policy_from_json(document, &policy, error) ?: policy_check_enforceable(policy, error);
    if (r == 0)
        *revision = (struct revision){.document = json_incref(document),
                                      .unbound = json_incref(unbound),
                                      .origin = text_printable(origin ?: "load"),
                                      .policy = TAKE(policy)};
    return r;
}

int revision_check_host(const struct daemon *daemon, const struct revision *revision,
                        struct error *error)
{
    const char *key = policy_needs_lsm_for(revision->policy);

    if (!key && revision->policy->osh.sockets.count > 0 &&
        landlock_abi() < LANDLOCK_ABI_UNIX_SOCKETS)
        key = "osh.sockets";
    if (key && daemon->backend != OSH_BACKEND_BPF_LSM)
        return error_set(error, ENOTSUP,
                         "%s needs BPF-LSM, and this host has Landlock; " HOW_TO_GET_LSM, key);
    return limits_check(daemon, revision->policy, error);
}

void revision_clear(struct revision *revision)
{
    json_decref(revision->document);
    json_decref(revision->unbound);
    free(revision->origin);
    policy_free_pointer(&revision->policy);
    *revision = (struct revision){0};
}

int revision_file_rules(const struct sandbox *sandbox, const struct revision *revision,
                        bool has_network, struct file_rules *rules, struct error *error)
{
    struct places places = definition_places(&sandbox->definition, has_network);
    return policy_file_rules(revision->policy, &places, rules, error);
}

int revision_enforce(struct sandbox *sandbox, const struct revision *revision, struct error *error)
{
    CLEANUP(compiled_clear) struct compiled compiled = {0};
    struct runtime *runtime = &sandbox->runtime;
    struct network_target target = {
        &sandbox->daemon->kernel,
        {revision->policy, &compiled, sandbox->daemon->settings.config.upstream_proxy},
        0};
    struct places places = definition_places(&sandbox->definition, runtime->has_network);
    uint64_t generation;

    int r = pinned_add(sandbox, revision->policy, error)
                ?: policy_compile(revision->policy, &places, &runtime->layout, &compiled, error);
    if (r)
        return r;
    expiry_set_deadlines(sandbox, (struct osh_generation *)compiled.block.bytes);
    r = generation_add(target.kernel, compiled.block.bytes, compiled.block.size, &generation,
                       error);
    if (r < 0)
        return r;
    daemon_retire_generation(sandbox->daemon);
    target.generation_id = OSH_GENERATION_ID(generation);
    r = names_write_all(&runtime->names, &target);
    if (r < 0)
        return error_system(error, r, "cannot put the network rules into the kernel");

    generation_publish(runtime->slot, generation);
    if (revision->policy->osh.expires.count > 0)
        expiry_watch(sandbox->daemon);
    compiled_clear(&runtime->compiled);
    runtime->compiled.group_of_rule = TAKE(compiled.group_of_rule);
    return 0;
}

#define SWAP(a, b)                \
    do {                          \
        __typeof__(a) kept = (a); \
        (a) = (b);                \
        (b) = kept;               \
    } while (0)

int revision_enforce_with_files(struct sandbox *sandbox, const struct revision *revision,
                                bool has_network, struct error *error)
{
    CLEANUP(file_rules_clear) struct file_rules rules = {0};
    CLEANUP(file_layout_clear) struct file_layout layout = {0};
    struct runtime *runtime = &sandbox->runtime;

    int r = revision_file_rules(sandbox, revision, has_network, &rules, error)
                ?: launch_amendment(sandbox, revision->policy, &rules, &layout, error);
    if (r < 0)
        return r;
    SWAP(runtime->layout, layout);
    r = revision_enforce(sandbox, revision, error);
    if (r < 0) {
        SWAP(runtime->layout, layout);
        return r;
    }
    SWAP(runtime->rules, rules);
    runtime->files_fingerprint = refresh_fingerprint(&runtime->rules);
    runtime->has_network = has_network;
    return sandbox_record_runtime(sandbox, error);
}

static int store_revision(struct sandbox *sandbox, struct revision *revision, uint32_t previous,
                          struct error *error)
{
    struct store *store = sandbox->daemon->store;
    AUTO_FREE char *target = xformat("generation %u", previous + 1);
    struct policy_record record = {previous + 1, revision->origin, revision->document,
                                   revision->unbound};

    int r = store_add_policy(store, sandbox->id, &record, error)
                ?: store_commit(store, sandbox->lasting, error);
    if (r < 0)
        return r;
    revision->number = previous + 1;
    audit_record(sandbox, &(struct audit_event){
                              .kind = "config",
                              .action = "allow",
                              .operation = "load",
                              .target = target,
                              .reason = streq(revision->origin, "load") ? NULL : revision->origin});
    return 0;
}

int revision_record(struct sandbox *sandbox, uint32_t previous, struct error *error)
{
    return store_revision(sandbox, &sandbox->revision, previous, error);
}

enum change {
    CHANGE_NONE,
    CHANGE_OF_RULES,
    CHANGE_OF_PRIVACY, /* the real home for a private one, or back */
};

static bool has_private_home(const struct sandbox *sandbox, const struct file_rules *rules)
{
    const struct file_rule *rule = file_rules_find(rules, sandbox->definition.identity.home);
    return rule && rule->is_private;
}

/* How NEXT's file rules differ from those in force. */
static int file_change(const struct sandbox *sandbox, const struct revision *next, bool has_network,
                       struct error *error)
{
    CLEANUP(file_rules_clear) struct file_rules rules = {0};
    const struct file_rules *current = &sandbox->runtime.rules;

    int r = revision_file_rules(sandbox, next, has_network, &rules, error);
    if (r < 0)
        return r;
    if (has_private_home(sandbox, &rules) != has_private_home(sandbox, current))
        return CHANGE_OF_PRIVACY;
    bool same =
        rules.count == current->count &&
        next->policy->missing_path_is_fatal == sandbox->revision.policy->missing_path_is_fatal;
    for (size_t i = 0; same && i < rules.count; i++)
        same = streq(rules.items[i].path, current->items[i].path) &&
               rules.items[i].access == current->items[i].access &&
               rules.items[i].is_socket == current->items[i].is_socket;
    return same ? CHANGE_NONE : CHANGE_OF_RULES;
}

void revision_end_revoked(const struct sandbox *sandbox)
{
    int r = socket_destroy_revoked(sandbox->daemon->kernel.pins, sandbox->runtime.slot->cgroup_id);

    /* Their packets are dropped all the same. */
    if (r < 0)
        complain("cannot end the revoked connections of sandbox %s: %s", sandbox->name,
                 strerror(-r));
}

static int put_in_force(struct sandbox *sandbox, const struct revision *revision, bool with_files,
                        bool has_network, struct error *error)
{
    return limits_apply(sandbox, revision->policy, error)
               ?: with_files ? revision_enforce_with_files(sandbox, revision, has_network, error)
                             : revision_enforce(sandbox, revision, error);
}

static int replace_live(struct sandbox *sandbox, struct revision *next, bool with_files,
                        struct call *call, struct error *error)
{
    struct runtime *runtime = &sandbox->runtime;
    uint64_t generation = runtime->slot->generation;
    bool had_network = runtime->has_network;
    struct error second;

    int r = put_in_force(sandbox, next, with_files, next->policy->rule_count > 0, error)
                ?: store_revision(sandbox, next, sandbox->revision.number, error);
    if (r < 0 && runtime->slot->generation == generation) {
        limits_apply(sandbox, sandbox->revision.policy, &second);
    } else if (r < 0) {
        /* A restart would bring back the stored policy, so that one has to be in force. */
        if (put_in_force(sandbox, &sandbox->revision, with_files, had_network, &second) < 0)
            sandbox_cgroup_write(sandbox, "cgroup.kill", "1");
    } else {
        SWAP(sandbox->revision, *next);
        revision_end_revoked(sandbox);
        pinned_prune(sandbox, sandbox->revision.policy);
        proxy_send_policy(sandbox, call);
    }
    return r;
}

/*
 * The proxy is told first, since the kernel holds its connections back only until the new
 * generation. Nothing needs undoing if storing fails: the stored revision has the same times.
 */
void revision_expire(struct sandbox *sandbox)
{
    CLEANUP(revision_clear) struct revision other = {0};
    uint32_t previous = sandbox->revision.number;
    struct error error;

    if (sandbox->state != SANDBOX_RUNNING || expiry_next_revision(sandbox, &other, &error) < 0)
        return;
    revision_end_revoked(sandbox);
    other.number = previous + 1;
    SWAP(sandbox->revision, other);
    proxy_send_policy(sandbox, NULL);
    int r = revision_enforce(sandbox, &sandbox->revision, &error);
    if (r < 0)
        SWAP(sandbox->revision, other);
    else
        pinned_prune(sandbox, sandbox->revision.policy);
    if (r < 0 || revision_record(sandbox, previous, &error) < 0)
        complain("sandbox %s: %s", sandbox->name, error.message);
}

static int replace_by_rebuilding(struct sandbox *sandbox, struct revision *next, struct call *call)
{
    sandbox->fallback = sandbox->revision;
    sandbox->revision = *next;
    *next = (struct revision){0};
    sandbox_serve(sandbox, call);
    return 0;
}

static int refuse_while_running(const struct sandbox *sandbox, const char *what, const char *why,
                                struct error *error)
{
    return error_set(error, EBUSY,
                     "%s cannot change while commands run in sandbox %s, so its policy stays; %s",
                     what, sandbox->name, why);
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
    int r = revision_check_host(sandbox->daemon, next, error);
    if (r < 0)
        return r;
    refresh_before_command(sandbox);
    if (sandbox->state == SANDBOX_STOPPED)
        return replace_by_rebuilding(sandbox, next, call);

    bool has_lsm = sandbox->daemon->backend == OSH_BACKEND_BPF_LSM;
    bool fixed_limit_changes =
        !sandbox->daemon->has_pids_controller &&
        limits_process_count(next->policy) != limits_process_count(sandbox->revision.policy);
    int change = file_change(sandbox, next, next->policy->rule_count > 0, error);
    if (change < 0)
        return change;
    if (!fixed_limit_changes && (change == CHANGE_NONE || (change == CHANGE_OF_RULES && has_lsm)))
        return replace_live(sandbox, next, change != CHANGE_NONE, call, error);
    if (sandbox_retire(sandbox))
        return replace_by_rebuilding(sandbox, next, call);

    if (fixed_limit_changes)
        return refuse_while_running(sandbox, "osh.limits.pids", "the host has no pids controller",
                                    error);
    if (change == CHANGE_OF_PRIVACY)
        return refuse_while_running(sandbox, "whether the home is private", "end them first",
                                    error);
    /* The system paths that a first or last network rule brings or takes stay as they were. */
    if (file_change(sandbox, next, sandbox->runtime.has_network, error) == CHANGE_NONE)
        return replace_live(sandbox, next, false, call, error);
    return refuse_while_running(sandbox, "filesystem_policy", "that needs BPF-LSM: " HOW_TO_GET_LSM,
                                error);
}
