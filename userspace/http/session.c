#include "http/session.h"

#include "base/route.h"
#include "base/text.h"
#include "http/judge.h"
#include "http/servers.h"
#include "http/tunnel.h"

#define LOOKS_IN_ONE_TURN 16

static bool sync_streams(struct session *session)
{
    bool changed = servers_sync(session);

    changed |= session->server && line_sync((struct line){session->server, session->tunnel});
    if (tunnel_refusal(session->tunnel))
        session_report_refusal(session, tunnel_refusal(session->tunnel));
    /* The client comes last, so that all that the servers have for it leaves in one write. */
    return changed || stream_sync(session->client);
}

/* Every event of a session ends up here, and only here does a session end by itself. */
static void run(void *context)
{
    struct session *session = context;
    const struct phase *phase;

    session->looks_left = LOOKS_IN_ONE_TURN;
    sync_streams(session);
    do {
        phase = session->phase;
        session->has_moved = false;
        phase->advance(session);
    } while (session->phase &&
             (session->phase != phase || session->has_moved || sync_streams(session)));
    if (!session->phase)
        session_free(session);
}

static void list_binaries(struct session *session)
{
    struct osh_lineage *lineage = &session->caller.lineage;
    struct bytes all = {lineage->paths, sizeof(lineage->paths)}, rest = all, running, path;
    struct bytes used = bytes_take_at_most(&all, lineage->used);

    if (!bytes_skip(&rest, lineage->binary) || !bytes_take_until(&rest, '\0', &running)) {
        running = bytes_of("");
        lineage->overflowed = true;
    }
    *APPEND(session->binaries, session->binary_count) = running.data;
    while (bytes_take_until(&used, '\0', &path))
        if (path.data != running.data && bytes_start_with(path, "/"))
            *APPEND(session->binaries, session->binary_count) = path.data;
}

static struct osh_address real_address(const struct osh_caller *caller)
{
    struct osh_address host_loopback = address_from_ipv4(OSH_HOST_LOOPBACK);

    return address_equal(&caller->address, &host_loopback) ? address_from_ipv4(INADDR_LOOPBACK)
                                                           : caller->address;
}

void session_start(struct proxy *proxy, int fd, const struct osh_caller *caller)
{
    struct session *session = xcalloc(1, sizeof(*session));
    struct osh_address address = real_address(caller);

    session->proxy = proxy;
    TAILQ_INIT(&session->exchanges);
    session->caller = *caller;
    session->host = name_of_address(&caller->address);
    session->is_to_this_host = route_stays_on_host(&address);
    session->client = stream_new(proxy->options.base, fd, run, session);
    list_binaries(session);
    LIST_INSERT_HEAD(&proxy->sessions, session, link);
    identify_begin(session);
    stream_poll(session->client);
    run(session);
}

void session_review(struct session *session)
{
    struct refusal refusal;

    if (!session->phase->review)
        return;
    if (session->phase->review(session, &refusal)) {
        run(session);
        return;
    }
    session_report_refusal(session, &refusal);
    session_free(session);
}

void session_free(struct session *session)
{
    LIST_REMOVE(session, link);
    proxy_session_ended(session->proxy);
    session_hang_up(session, STREAM_FAILED);
    session_end_exchanges(session);
    servers_hang_up(session);
    stream_free(session->client);
    request_free(&session->request);
    free(session->binaries);
    free(session);
}

struct connection session_connection(const struct session *session, const char *host)
{
    return (struct connection){
        .binaries = session->binaries,
        .binary_count = session->binary_count,
        .host = host,
        .port = session->caller.port,
        .address = &session->caller.address,
    };
}

void session_set_host(struct session *session, const struct name *host)
{
    if (streq(session->host.text, host->text))
        return;
    session->host = *host;
    session->host_is_bound = false;
}

void session_end_exchanges(struct session *session)
{
    if (session->front)
        session->free_front(TAKE(session->front));
    servers_release(session);
}

struct stream *session_dial_address(struct session *session)
{
    struct osh_address address = real_address(&session->caller);

    return stream_dial(session->proxy->options.base, &address, session->caller.port, run, session);
}

void session_dial(struct session *session)
{
    struct line line = line_dial(session, false);

    session->server = line.stream;
    session->tunnel = line.tunnel;
}

void session_hang_up(struct session *session, enum stream_end how)
{
    if (session->server)
        line_hang_up((struct line){TAKE(session->server), TAKE(session->tunnel)}, how);
}

/*
 * Closing a socket that has unread input resets it, which can destroy a response that the client
 * has yet to read. So the rest of what it sends is read and dropped. A server that answered early
 * meanwhile gets the rest of its upload.
 */
static void linger(struct session *session)
{
    struct stream *client = session->client;
    bool heard = buffer_size(&client->in) > 0;
    bool is_done = client->end != STREAM_OPEN || client->finish == STREAM_FAILED;

    buffer_reset(&client->in);
    servers_release(session);
    if (!client->output_over)
        return;
    if ((is_done && LIST_EMPTY(&session->servers)) || client->overdue)
        session->phase = NULL;
    else if (heard || !client->has_deadline)
        stream_set_deadline(client, session->proxy->options.patience.linger);
}

static bool review_deliveries(struct session *session, struct refusal *refusal)
{
    if (judge_connection(session, refusal).verdict == VERDICT_DENY)
        servers_hang_up(session);
    return true;
}

void session_close(struct session *session, enum stream_end how)
{
    static const struct phase closing = {linger, review_deliveries};

    session_hang_up(session, STREAM_FAILED);
    session_end_exchanges(session);
    stream_clear_deadline(session->client);
    stream_finish(session->client, how);
    session->phase = &closing;
}

static void write_target(const struct session *session, const struct request *request,
                         struct buffer *text)
{
    if (!request->method) {
        origin_write(&(struct origin){session->host, session->caller.port, true}, text);
        return;
    }
    buffer_add_text(text, request->method);
    buffer_add_text(text, session->client->tls ? " https://" : " http://");
    origin_write(&request->origin, text);
    buffer_add_text(text, request->target.path ? request->target.path : "");
}

void session_report(struct session *session, enum osh_proxy_event_action action, const char *rule,
                    const char *reason)
{
    session_report_request(session, &session->request, action, rule, reason);
}

void session_report_request(struct session *session, const struct request *request,
                            enum osh_proxy_event_action action, const char *rule,
                            const char *reason)
{
    struct buffer *target = &session->proxy->scratch;

    buffer_reset(target);
    write_target(session, request, target);
    audit_record(session->proxy->options.audit,
                 &(struct audit_line){
                     .kind = request->method ? OSH_PROXY_EVENT_HTTP : OSH_PROXY_EVENT_NET,
                     .action = action,
                     .pid = session->caller.lineage.pid,
                     .binary = bytes_of(session->binaries[0]),
                     .target = buffer_bytes(target),
                     .rule = bytes_of(rule ? rule : ""),
                     .reason = bytes_of(reason ? reason : ""),
                 });
}

void session_report_refusal(struct session *session, const struct refusal *refusal)
{
    if (!session->refusal_reported)
        session_report(session, OSH_PROXY_DENY, refusal->rule, refusal->detail);
    session->refusal_reported = true;
}
