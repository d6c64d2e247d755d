#include "http/tunnel.h"

#include "base/route.h"
#include "http/gateway.h"
#include "http/judge.h"
#include "http/parser.h"

#define ATTEMPTS_IN_ONE_DIAL 4U

struct tunnel {
    struct session *session;
    struct stream *server;
    struct origin target;
    const struct upstream_proxy *proxy;
    bool is_carried, is_over;
    struct gateway_query location;
    size_t attempts;
    struct stream *carrier; /* until the server stream takes it */
    struct parser response;
    struct refusal refusal;
};

static void on_located(evutil_socket_t fd, short what, void *context)
{
    const struct stream *server = context;

    (void)fd, (void)what;
    server->wake(server->owner);
}

struct tunnel *tunnel_new(struct session *session, struct stream *server, bool is_carried)
{
    const struct proxy_options *options = &session->proxy->options;
    struct tunnel *tunnel = xcalloc(1, sizeof(*tunnel));

    tunnel->session = session;
    tunnel->server = server;
    tunnel->target = (struct origin){judge_tunnel_target(session), session->caller.port, true};
    tunnel->proxy = options->upstream_proxy;
    tunnel->is_carried = is_carried;
    tunnel->location.answered = must(evtimer_new(options->base, on_located, server));
    gateway_locate(session->proxy->gateway, &tunnel->location);
    return tunnel;
}

static void drop_carrier(struct tunnel *tunnel)
{
    if (tunnel->carrier)
        stream_free(TAKE(tunnel->carrier));
}

void tunnel_free(struct tunnel *tunnel)
{
    if (!tunnel)
        return;
    gateway_cancel(&tunnel->location);
    event_free(tunnel->location.answered);
    drop_carrier(tunnel);
    free(tunnel);
}

static void give_up(struct tunnel *tunnel, unsigned status, const char *error, const char *why)
{
    refuse(&tunnel->refusal, status, error, "upstream proxy %.100s:%u: %s", tunnel->proxy->host,
           tunnel->proxy->port, why);
    stream_fail(tunnel->server, tunnel->refusal.detail);
    drop_carrier(tunnel);
    tunnel->is_over = true;
}

static void give_up_reaching(struct tunnel *tunnel, const char *why)
{
    give_up(tunnel, 502, "upstream_proxy_unreachable", why);
}

static void succeed(struct tunnel *tunnel, struct stream *carrier)
{
    stream_take_carrier(tunnel->server, carrier);
    tunnel->is_over = true;
}

/* A sandbox that reached the proxy could ask it for any server, and no rule would see which. */
static bool leads_to_proxy(const struct tunnel *tunnel)
{
    const struct session *session = tunnel->session;
    const struct osh_address *address = &session->caller.address;

    if (session->caller.port != tunnel->proxy->port)
        return false;
    /* A proxy on this host may listen on all of its addresses. */
    for (size_t i = 0; session->is_to_this_host && i < tunnel->location.count; i++)
        if (route_stays_on_host(&tunnel->location.addresses[i]))
            return true;
    return gateway_was_at(session->proxy->gateway, address) ||
           bindings_hold(session->proxy->options.bindings, tunnel->proxy->host, address);
}

static void try_next_address(struct tunnel *tunnel)
{
    struct session *session = tunnel->session;
    const struct proxy_options *options = &session->proxy->options;
    struct buffer *request = &session->proxy->scratch;

    drop_carrier(tunnel);
    tunnel->carrier = stream_dial(options->base, &tunnel->location.addresses[tunnel->attempts++],
                                  tunnel->proxy->port, tunnel->server->wake, session);
    /* An address that drops packets must leave time for the others. */
    if (tunnel->attempts < tunnel->location.count)
        stream_set_deadline(tunnel->carrier, options->patience.dial / ATTEMPTS_IN_ONE_DIAL);
    /* Under TLS a stream sends nothing that is written to it until the peer is verified. */
    if (tunnel->proxy->uses_tls) {
        struct name host = {0};
        bytes_to_text(bytes_of(tunnel->proxy->host), host.text, sizeof(host.text));
        stream_start_tls(tunnel->carrier, tls_connect_to(options->tls, &host, false));
    }
    buffer_reset(request);
    gateway_write_connect(session->proxy->gateway, &tunnel->target, request);
    stream_write(tunnel->carrier, buffer_bytes(request));
}

static void begin(struct tunnel *tunnel)
{
    if (tunnel->location.count == 0)
        give_up_reaching(tunnel, "its name does not resolve");
    else if (leads_to_proxy(tunnel))
        give_up(tunnel, 403, "policy_denied",
                "a sandbox may not use it; connect to the server, with no proxy setting");
    else if (tunnel->is_carried)
        try_next_address(tunnel);
    else
        succeed(tunnel, session_dial_address(tunnel->session));
}

/* Only the status is passed on. The proxy's words could repeat the password. */
static void take_status(struct tunnel *tunnel, unsigned status)
{
    if (status / 100 == 2) {
        succeed(tunnel, TAKE(tunnel->carrier));
    } else if (status == 407) {
        give_up(tunnel, 502, "upstream_proxy_authentication",
                "it answered 407; check the user and password in the host's config.json");
    } else {
        AUTO_FREE char *why = xformat("it refused the destination with status %u", status);
        give_up(tunnel, 502, "upstream_proxy_refused", why);
    }
}

/* Says whether there may be more to do at once. */
static bool hear_proxy(struct tunnel *tunnel)
{
    struct stream *carrier = tunnel->carrier;
    struct http_field fields[HEAD_FIELDS_MAX];
    struct head head = {.fields = fields};
    struct refusal unused;
    bool moved = stream_sync(carrier);
    enum progress progress =
        parser_read_head(&tunnel->response, carrier, "CONNECT", &head, &unused);

    if (progress == PROGRESS_REFUSED) {
        give_up_reaching(tunnel, "its answer is not valid HTTP");
    } else if (progress == PROGRESS_DONE) {
        if (head.status >= 200)
            take_status(tunnel, head.status);
    } else if (carrier->end == STREAM_OPEN) {
        return moved;
    } else if (tunnel->attempts < tunnel->location.count) {
        tunnel->response = (struct parser){0};
        try_next_address(tunnel);
    } else {
        give_up_reaching(tunnel, carrier->failure ?: "it closed the connection");
    }
    return true;
}

bool tunnel_advance(struct tunnel *tunnel)
{
    const struct stream *server = tunnel->server;

    if (tunnel->is_over)
        return false;
    if (server->end == STREAM_FAILED)
        give_up_reaching(tunnel, server->failure);
    else if (!tunnel->location.is_waiting && !tunnel->carrier)
        begin(tunnel);
    while (tunnel->carrier && hear_proxy(tunnel))
        continue;
    return tunnel->is_over;
}

const struct refusal *tunnel_refusal(const struct tunnel *tunnel)
{
    return tunnel && tunnel->refusal.error ? &tunnel->refusal : NULL;
}
