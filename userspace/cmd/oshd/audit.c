#include <bpf/libbpf.h>
#include <fnmatch.h>
#include <time.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/oshd/sandbox.h"
#include "kernel/socket_destroy.h"
#include "policy/network.h"

/* A flood must not keep the daemon from its other work. The ring holds fewer events than this. */
#define EVENTS_AT_ONCE 65536

static const char *const operations[OSH_OPERATIONS] = {
    [OSH_OP_READ] = "read",          [OSH_OP_WRITE] = "write",
    [OSH_OP_CREATE] = "create",      [OSH_OP_REMOVE] = "remove",
    [OSH_OP_RENAME] = "rename",      [OSH_OP_LINK] = "link",
    [OSH_OP_EXEC] = "exec",          [OSH_OP_CHANGE_ATTRIBUTES] = "change-attributes",
    [OSH_OP_CONNECT] = "connect",    [OSH_OP_UNIX_CONNECT] = "connect",
    [OSH_OP_SEND] = "send",          [OSH_OP_MAP_CODE] = "map-code",
    [OSH_OP_COUNTED_OPENS] = "open", [OSH_OP_SOCKET] = "socket",
};

/* The outcomes that are their own reason. */
static const char *const reasons[OSH_OUTCOMES] = {
    [OSH_DENIED_UNDECIDED] =
        "osh could not decide: a path or a chain of binaries is past its limit",
    [OSH_DENIED_HOLDS_RULES] =
        "other file rules lie below this path, so it cannot be moved or replaced",
    [OSH_DENIED_BY_PATTERN] = "osh.files.deny covers this path",
    [OSH_DENIED_QUARANTINE] = "osh.quarantine.paths covers this path",
    [OSH_DENIED_EXEC] = "osh.exec does not let this code run",
    [OSH_DENIED_TRUST_LOST] =
        "the process lost its by_binary grant by being traced or running writable code",
    [OSH_DENIED_TRUST_USED] =
        "a process that has used a by_binary grant cannot map code that the sandbox can write",
    [OSH_DENIED_HOST_LOOPBACK] = "that port is the host's; allow it as host.openshell.internal",
    [OSH_DENIED_SERVER_NAME] = "the TLS server name is not one that this binary may reach directly",
    [OSH_DENIED_REVOKED] = "the policy changed, and no longer allows this open connection",
};

struct kernel_report {
    struct sandbox *sandbox;
    const struct osh_event *event;
    const char **binaries; /* the running one first */
    size_t binary_count;
    const char *text;
    struct audit_event entry;
};

void audit_record(struct sandbox *sandbox, struct audit_event *event)
{
    event->sandbox = sandbox->id;
    event->time = event->time ?: clock_now();
    event->count = event->count ?: 1;
    store_add_event(sandbox->daemon->store, event);
}

/* Ordinary tools try these and carry on, so they are recorded without crowding the denials. */
static bool is_routine(const char *path, bool reads)
{
    static const char *const harmless_reads[] = {"/", "/proc/1/environ", NULL};
    static const char *const harmless_writes[] = {
        "*/__pycache__", "*/__pycache__/*",     "/proc/*/coredump_filter",
        "/proc/*/mem",   "/proc/*/task/*/comm", NULL,
    };

    for (const char *const *pattern = reads ? harmless_reads : harmless_writes; *pattern;
         pattern++) {
        if (fnmatch(*pattern, path, 0) == 0)
            return true;
    }
    return false;
}

static bool holds_stricter_rule(const struct kernel_report *report)
{
    const struct file_layout *layout = &report->sandbox->runtime.layout;

    for (size_t i = 0; i < layout->grant_count; i++) {
        if (layout->grants[i].access != FILE_WRITE &&
            path_below(layout->grants[i].path, report->entry.target))
            return true;
    }
    return false;
}

static const char *explain_refusal(struct kernel_report *report, enum file_access access)
{
    const struct osh_event *event = report->event;
    bool reads = event->operation == OSH_OP_READ || event->operation == OSH_OP_EXEC;

    if (is_routine(report->entry.target, reads) && (reads || access == FILE_READ)) {
        report->entry.action = "audit";
        return "refused; tools routinely try this and carry on";
    }
    if (access == FILE_NONE)
        return "no file rule covers this path";
    if (access == FILE_READ && !reads)
        return "the file rules make this path read-only";
    if (event->outcome == OSH_DENIED)
        return "the directory that holds this path is not writable";
    if (event->operation == OSH_OP_RENAME && holds_stricter_rule(report))
        return reasons[OSH_DENIED_HOLDS_RULES];
    if (event->operation == OSH_OP_RENAME || event->operation == OSH_OP_LINK)
        return NULL;
    return "its permissions refuse this, or a symlink leads out of the policy";
}

static void record_file(struct kernel_report *report)
{
    const struct osh_event *event = report->event;
    const struct file_layout *layout = &report->sandbox->runtime.layout;
    bool has_name = report->text[0] == '/';
    AUTO_FREE char *path = has_name ? path_normalize(report->text) : xstrdup(report->text);

    report->entry.kind =
        event->operation == OSH_OP_EXEC || event->operation == OSH_OP_MAP_CODE ? "exec" : "file";
    report->entry.count = event->count;
    report->entry.target = path;
    if (event->outcome == OSH_DENIED || event->outcome == OSH_DENIED_UNCONFIRMED)
        report->entry.reason =
            explain_refusal(report, has_name ? file_layout_access(layout, path) : FILE_NONE);
    /* Both paths of a rename or link are reported, and one may not be at fault. */
    if (event->outcome == OSH_ALLOWED || report->entry.reason)
        audit_record(report->sandbox, &report->entry);
}

static struct decision explain(const struct kernel_report *report, const char *host,
                               const struct osh_address *address)
{
    struct connection connection = {report->binaries, report->binary_count, host,
                                    report->event->port, address};
    return policy_decide_connection(report->sandbox->revision.policy, &connection);
}

/* The kernel knows addresses. Of the names for one, prefer that which explains its verdict. */
static const char *find_host(const struct kernel_report *report, const char *literal,
                             struct decision *decision)
{
    const struct osh_address *address = &report->event->address;
    const struct names *names = &report->sandbox->runtime.names;
    const struct stand_in *stand_in = names_stand_in(names, address);
    size_t count;
    const struct binding *bindings = names_of_address(names, address, &count);

    if (stand_in) {
        *decision = explain(report, stand_in->name,
                            stand_in->resolved_out_of_bounds ? &stand_in->real : NULL);
        if (stand_in->is_rebound && decision->verdict != VERDICT_DENY) {
            decision->verdict = VERDICT_DENY;
            snprintf(decision->reason, sizeof(decision->reason),
                     "it resolves to the host's own %s; allow the port as host.openshell.internal",
                     address_format(&stand_in->real).text);
        }
        return stand_in->name;
    }
    for (size_t i = 0; i < count; i++) {
        *decision = explain(report, bindings[i].name, address);
        if (decision->verdict != VERDICT_DENY)
            return bindings[i].name;
    }
    *decision = explain(report, literal, address);
    if (count == 0 || decision->verdict != VERDICT_DENY)
        return literal;
    *decision = explain(report, bindings[0].name, address);
    return bindings[0].name;
}

static void record_connection(struct kernel_report *report)
{
    const struct osh_event *event = report->event;
    struct address_text literal = address_format(&event->address);
    struct decision decision;
    const char *host = find_host(report, literal.text, &decision);

    if (*report->text)
        host = report->text;
    if (event->outcome != OSH_ALLOWED &&
        policy_quarantines_host(report->sandbox->revision.policy, host))
        quarantine_start(report->sandbox);
    AUTO_FREE char *target = strchr(host, ':') ? xformat("[%s]:%u", host, event->port)
                                               : xformat("%s:%u", host, event->port);
    report->entry.target = target;
    if (event->operation == OSH_OP_SEND) {
        report->entry.reason = "UDP leaves a sandbox only as DNS";
    } else if (!report->entry.reason) {
        report->entry.rule = decision.rule;
        if (event->outcome == OSH_DENIED)
            report->entry.reason = decision.verdict == VERDICT_DENY
                                       ? decision.reason
                                       : "the policy did not allow it then; resolve the name again";
    }
    audit_record(report->sandbox, &report->entry);
}

static void record_socket(struct kernel_report *report)
{
    bool is_unix = report->event->operation == OSH_OP_UNIX_CONNECT;
    AUTO_FREE char *target =
        is_unix ? xformat("unix:%s", report->text) : xformat("IP protocol %u", report->event->port);

    report->entry.target = target;
    report->entry.reason = is_unix ? "this Unix socket is outside the sandbox"
                                   : "a sandbox has only TCP and UDP sockets";
    audit_record(report->sandbox, &report->entry);
}

static int64_t wall_time(uint64_t boot_ns)
{
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return clock_now() - (now.tv_sec * 1000000000 + now.tv_nsec - (int64_t)boot_ns) / 1000000;
}

static void record(struct sandbox *sandbox, const struct osh_event *event)
{
    const char *lineage = (const char *)(event + 1);
    AUTO_FREE char *text = must(strndup(lineage + event->lineage_size, event->text_size));
    AUTO_FREE char *paths = xcalloc(event->lineage_size + 1, 1);
    AUTO_FREE const char **binaries = xcalloc(event->lineage_size + 1, sizeof(*binaries));
    size_t count = 0;

    memcpy(paths, lineage, event->lineage_size);
    if (event->binary < event->lineage_size)
        binaries[count++] = paths + event->binary;
    for (size_t at = 0; at < event->lineage_size; at += strlen(paths + at) + 1) {
        if (at != event->binary)
            binaries[count++] = paths + at;
    }
    struct kernel_report report = {
        sandbox,
        event,
        binaries,
        count,
        text,
        {
            .time = wall_time(event->boot_ns),
            .kind = "net",
            .action = event->outcome == OSH_ALLOWED ? "allow" : "deny",
            .operation = operations[event->operation],
            .binary = binaries[0] ?: sandbox->daemon->init_program,
            .pid = event->pid,
            .reason = reasons[event->outcome],
        },
    };
    if (event->operation == OSH_OP_CONNECT || event->operation == OSH_OP_SEND)
        record_connection(&report);
    else if (event->operation == OSH_OP_UNIX_CONNECT || event->operation == OSH_OP_SOCKET)
        record_socket(&report);
    else
        record_file(&report);
}

static size_t events_taken;

static int on_event(void *context, void *data, size_t size)
{
    struct daemon *daemon = context;
    const struct osh_event *event = data;
    struct sandbox *sandbox = daemon->by_slot[osh_slot_of(event->cgroup_id)];

    (void)size;
    if (event->cookie)
        socket_destroy(event);
    if (sandbox && sandbox->runtime.slot->cgroup_id == event->cgroup_id) {
        record(sandbox, event);
        quarantine_enforce(sandbox);
    }
    return ++events_taken < EVENTS_AT_ONCE ? 0 : -EAGAIN;
}

void audit_drain(struct daemon *daemon)
{
    events_taken = 0;
    if (daemon->ring)
        ring_buffer__consume(daemon->ring);
}

void audit_count_losses(struct sandbox *sandbox)
{
    uint64_t lost = __atomic_exchange_n(&sandbox->runtime.slot->lost_events, 0, __ATOMIC_RELAXED);

    if (lost)
        audit_record(sandbox,
                     &(struct audit_event){
                         .kind = "finding",
                         .action = "audit",
                         .reason = "events were lost because they came faster than oshd reads",
                         .count = lost,
                     });
}

static void on_ring(evutil_socket_t ring, short what, void *daemon)
{
    (void)ring;
    (void)what;
    audit_drain(daemon);
}

int audit_start(struct daemon *daemon, struct error *error)
{
    static struct watch ring;

    daemon->ring = ring_buffer__new(daemon->kernel.events, on_event, daemon, NULL);
    if (!daemon->ring)
        return error_system(error, errno, "cannot read the kernel's events");
    watch_start(&ring, daemon->loop, daemon->kernel.events, on_ring, daemon);
    return 0;
}
