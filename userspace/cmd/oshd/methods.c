#include <sys/utsname.h>

#include "base/text.h"
#include "cmd/oshd/sandbox.h"
#include "sandbox/landlock.h"

static int named_sandbox(const struct call *call, struct sandbox **sandbox, struct error *error)
{
    const char *name = json_text(call->parameters, "name") ?: "";

    *sandbox = sandbox_find(call->daemon, name);
    return *sandbox ? 0 : error_set(error, ENOENT, "there is no sandbox \"%s\"; see osh ls", name);
}

static int given_revision(const struct call *call, struct revision *revision, struct error *error)
{
    return revision_parse(json_object_get(call->parameters, "policy"),
                          json_object_get(call->parameters, "unbound"),
                          json_text(call->parameters, "origin"), revision, error);
}

static int create(struct call *call, const char *name, bool lasting, struct error *error)
{
    CLEANUP(revision_clear) struct revision revision = {0};
    CLEANUP(definition_clear) struct definition definition = {0};
    json_t *given = json_object_get(call->parameters, "definition");
    int64_t id = 0;

    int r = name ? sandbox_name_check(name, error) : 0;
    r = r ?: definition_from_json(given, &definition, error);
    r = r ?: given_revision(call, &revision, error);
    r = r ?: revision_check_host(call->daemon, &revision, error);
    r = r ?: store_add_sandbox(call->daemon->store, name, lasting, given, &id, error);
    if (r < 0)
        return r;

    struct sandbox *sandbox = sandbox_new(call->daemon, id, name, lasting);
    sandbox->traces_opens = json_is_true(json_object_get(call->parameters, "trace"));
    sandbox->is_detachable = json_is_true(json_object_get(call->parameters, "detach"));
    sandbox->definition = definition;
    sandbox->revision = revision;
    definition = (struct definition){0};
    revision = (struct revision){0};
    sandbox_serve(sandbox, call);
    return 0;
}

static int run(struct call *call, struct error *error)
{
    const char *name = json_text(call->parameters, "name");

    if (name && sandbox_find(call->daemon, name))
        return error_set(error, EEXIST, "sandbox %s exists already; use osh exec %s", name, name);
    return create(call, name, false, error);
}

/* "id" names the sandbox that the caller means, and "replaces" the revision that it edited. */
static int load(struct call *call, struct error *error)
{
    CLEANUP(revision_clear) struct revision next = {0};
    struct sandbox *sandbox;

    int64_t id = json_number(call->parameters, "id");
    int64_t replaces = json_number(call->parameters, "replaces");
    int r = named_sandbox(call, &sandbox, error);
    if (r < 0)
        return id ? r : create(call, json_text(call->parameters, "name") ?: "", true, error);
    if (id && id != sandbox->id)
        return error_set(error, ESTALE, "sandbox %s was removed and made again", sandbox->name);
    if (replaces && (replaces != sandbox->revision.number || sandbox->state == SANDBOX_BUILDING)) {
        call_reply(call, json_pack("{s:b}", "conflict", true));
        return 0;
    }
    return given_revision(call, &next, error) ?: revision_replace(sandbox, &next, call, error);
}

static int get_policy(struct call *call, struct error *error)
{
    json_t *found;

    int r = store_find_policy(call->daemon->store, json_text(call->parameters, "name") ?: "",
                              json_number(call->parameters, "revision"), &found, error);
    if (r == 0)
        call_reply(call, found);
    return r;
}

static int list_policies(struct call *call, struct error *error)
{
    json_t *revisions;

    int r = store_list_policies(call->daemon->store, json_text(call->parameters, "name") ?: "",
                                json_number(call->parameters, "limit"), &revisions, error);
    if (r == 0)
        call_reply(call, json_pack("{s:o}", "revisions", revisions));
    return r;
}

static int exec(struct call *call, struct error *error)
{
    struct sandbox *sandbox;

    int r = named_sandbox(call, &sandbox, error);
    if (r < 0)
        return r;
    if (!sandbox->revision.policy)
        return error_set(error, EINVAL,
                         "the stored policy of sandbox %s is not valid; load another",
                         sandbox->name);
    refresh_before_command(sandbox);
    sandbox_serve(sandbox, call);
    return 0;
}

static int attach(struct call *call, struct error *error)
{
    struct sandbox *sandbox;
    return named_sandbox(call, &sandbox, error) ?: sandbox_attach(sandbox, call, error);
}

static int thaw(struct call *call, struct error *error)
{
    struct sandbox *sandbox;

    audit_drain(call->daemon);
    int r = named_sandbox(call, &sandbox, error) ?: quarantine_release(sandbox, error);
    if (r == 0)
        call_reply(call, json_object());
    return r;
}

static int describe(struct call *call, struct error *error)
{
    struct sandbox *sandbox;
    bool exists = named_sandbox(call, &sandbox, error) == 0;

    call_reply(call, exists ? json_pack("{s:o*, s:I, s:I}", "definition",
                                        definition_to_json(&sandbox->definition), "id",
                                        (json_int_t)sandbox->id, "revision",
                                        (json_int_t)sandbox->revision.number)
                            : json_object());
    return 0;
}

static int list(struct call *call, struct error *error)
{
    json_t *entries = json_array();
    const struct sandbox *sandbox;

    (void)error;
    TAILQ_FOREACH (sandbox, &call->daemon->sandboxes, link) {
        if (sandbox->state == SANDBOX_ENDING)
            continue;
        size_t processes = sandbox_process_count(sandbox);
        const char *state = sandbox->runtime.is_quarantined ? "frozen"
                            : processes                     ? "running"
                                                            : "idle";
        json_t *entry = sandbox_summary(sandbox);
        json_object_update_new(
            entry, json_pack("{s:s, s:I, s:b, s:s?, s:I, s:s?}", "state",
                             sandbox->state == SANDBOX_BUILDING ? "starting" : state, "processes",
                             (json_int_t)processes, "lasting", sandbox->lasting, "user",
                             sandbox->definition.identity.name, "uid",
                             (json_int_t)sandbox->definition.identity.uid, "workdir",
                             sandbox->definition.workdir));
        json_array_append_new(entries, entry);
    }
    call_reply(call, json_pack("{s:o}", "sandboxes", entries));
    return 0;
}

static int remove_sandbox(struct call *call, struct error *error)
{
    struct sandbox *sandbox;

    int r = named_sandbox(call, &sandbox, error) ?: sandbox_remove(sandbox, error);
    if (r == 0)
        call_reply(call, json_object());
    return r;
}

/* Takes in whatever has happened but is not stored yet. */
static int settle(struct daemon *daemon, struct error *error)
{
    audit_drain(daemon);
    for (struct sandbox *sandbox = TAILQ_FIRST(&daemon->sandboxes), *next; sandbox;
         sandbox = next) {
        next = TAILQ_NEXT(sandbox, link);
        if (sandbox->state == SANDBOX_ENDING) {
            sandbox_remove(sandbox, error);
        } else if (sandbox->state == SANDBOX_RUNNING) {
            proxy_drain(sandbox);
            audit_count_losses(sandbox);
        }
    }
    return store_commit(daemon->store, false, error);
}

static int find_events(struct call *call, struct error *error)
{
    struct event_filter filter = {
        .sandbox = json_text(call->parameters, "name"),
        .denied_only = json_is_true(json_object_get(call->parameters, "denied")),
        .since = json_number(call->parameters, "since"),
        .after_id = json_number(call->parameters, "after"),
    };
    AUTO_JSON json_t *events = NULL;
    int64_t newest;

    int r = store_find_events(call->daemon->store, &filter, &events, &newest, error);
    if (r < 0)
        return r;
    if (json_array_size(events) > 0 || !json_is_true(json_object_get(call->parameters, "wait")) ||
        call_is_abandoned(call)) {
        call_reply(call, json_pack("{s:O}", "events", events));
        return 0;
    }
    json_object_set_new(call->parameters, "after", json_integer(newest));
    LIST_INSERT_HEAD(&call->daemon->followers, call, waiting);
    return 0;
}

static int logs(struct call *call, struct error *error)
{
    /* What is stored can be read even when nothing more can be written. */
    settle(call->daemon, error);
    return find_events(call, error);
}

void followers_serve(struct daemon *daemon)
{
    struct call *call = LIST_FIRST(&daemon->followers);
    struct error error;

    LIST_INIT(&daemon->followers);
    for (struct call *next; call; call = next) {
        next = LIST_NEXT(call, waiting);
        if (find_events(call, &error) < 0)
            call_fail(call, &error);
    }
}

static int status(struct call *call, struct error *error)
{
    const struct daemon *daemon = call->daemon;
    bool has_lsm = daemon->backend == OSH_BACKEND_BPF_LSM;
    int abi = landlock_abi();
    struct utsname host = {0};

    (void)error;
    uname(&host);
    json_t *report = json_pack(
        "{s:b, s:b, s:s, s:s, s:s, s:s?, s:i, s:b, s:s, s:o, s:o, s:o, s:i}", "memory_limit",
        daemon->has_memory_controller, "cpu_limit", daemon->has_cpu_controller, "version",
        OSH_VERSION, "kernel", host.release, "backend", backend_name(daemon->backend),
        "bpf_lsm_problem", has_lsm ? NULL : daemon->lsm_problem.message, "landlock_abi",
        abi < 0 ? 0 : abi, "unix_sockets", has_lsm || abi >= LANDLOCK_ABI_UNIX_SOCKETS,
        "process_limit", daemon->has_pids_controller ? "cgroup" : "rlimit", "cgroup",
        json_printable(daemon->kernel.cgroup_path), "state_directory",
        json_printable(daemon->directory), "ca_bundle", json_printable(daemon->trust_file), "pid",
        getpid());
    call_reply(call, settings_describe(&daemon->settings, report));
    return 0;
}

static int stop(struct call *call, struct error *error)
{
    struct daemon *daemon = call->daemon;
    struct sandbox *sandbox;

    settle(daemon, error);
    TAILQ_FOREACH (sandbox, &daemon->sandboxes, link) {
        if (!sandbox_retire(sandbox))
            return error_set(error, EBUSY,
                             "commands are running in sandbox %s; end them, or osh rm %s",
                             sandbox->name, sandbox->name);
    }
    daemon->is_stopping = true;
    event_base_loopbreak(daemon->loop);
    call_reply(call, json_pack("{s:i}", "pid", getpid()));
    return 0;
}

static const struct {
    const char *name;
    int (*run)(struct call *, struct error *);
    size_t descriptors;
} methods[] = {
    {"Run", run, 1},
    {"Load", load, 0},
    {"Exec", exec, 1},
    {"Describe", describe, 0},
    {"List", list, 0},
    {"Logs", logs, 0},
    {"Status", status, 0},
    {"Remove", remove_sandbox, 0},
    {"Stop", stop, 0},
    {"Attach", attach, 1},
    {"Thaw", thaw, 0},
    {"GetPolicy", get_policy, 0},
    {"ListPolicies", list_policies, 0},
};

int method_run(struct call *call, const char *method, struct error *error)
{
    for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
        if (streq(methods[i].name, method) && methods[i].descriptors == call->fds.count)
            return methods[i].run(call, error);
    }
    return error_set(error, ENOSYS,
                     "this oshd does not know the call \"%s\"; restart it with osh daemon stop",
                     method);
}
