#include "http/line.h"

#include "http/tunnel.h"

struct line line_dial(struct session *session, bool offers_http2)
{
    const struct proxy_options *options = &session->proxy->options;
    const struct upstream_proxy *upstream = options->upstream_proxy;
    struct address_range address = {session->caller.address, 128};
    struct line line = {0};

    if (upstream_proxy_concerns(upstream, session->host.text, &address, session->caller.port)) {
        line.stream = stream_await_carrier(options->base, session->client->wake, session);
        line.tunnel = tunnel_new(session, line.stream,
                                 upstream_proxy_carries(upstream, session->host.text, &address));
    } else {
        line.stream = session_dial_address(session);
    }
    stream_set_deadline(line.stream, options->patience.dial);
    if (session->client->tls)
        stream_start_tls(line.stream, tls_connect_to(options->tls, &session->host, offers_http2));
    return line;
}

bool line_sync(struct line line)
{
    bool changed = line.tunnel && tunnel_advance(line.tunnel);

    return stream_sync(line.stream) || changed;
}

void line_hang_up(struct line line, enum stream_end how)
{
    if (how != STREAM_FAILED) {
        stream_finish(line.stream, how);
        stream_sync(line.stream);
    }
    stream_free(line.stream);
    tunnel_free(line.tunnel);
}
