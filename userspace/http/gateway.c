#include "http/gateway.h"

#include <openssl/evp.h>
#include <sys/param.h>

#include "base/memory.h"
#include "dns/bindings.h"
#include "dns/upstream.h"

#define TTL_MAX 30

struct gateway {
    const struct upstream_proxy *proxy;
    struct upstream *nameservers;
    struct bindings *seen;
    struct osh_address addresses[OSH_NAME_ADDRESSES_MAX];
    size_t count;
    struct event *expiry; /* pending while the addresses are fresh */
    bool is_looking;
    LIST_HEAD(, gateway_query) queries;
};

static void on_expiry(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
}

struct gateway *gateway_new(struct event_base *base, const struct upstream_proxy *proxy)
{
    struct gateway *gateway = xcalloc(1, sizeof(*gateway));

    gateway->proxy = proxy;
    gateway->nameservers = upstream_new(base, NULL);
    gateway->seen = bindings_new();
    gateway->expiry = must(evtimer_new(base, on_expiry, NULL));
    return gateway;
}

void gateway_free(struct gateway *gateway)
{
    if (!gateway)
        return;
    upstream_free(gateway->nameservers);
    bindings_free(gateway->seen);
    event_free(gateway->expiry);
    free(gateway);
}

void gateway_cancel(struct gateway_query *query)
{
    if (query->is_waiting)
        LIST_REMOVE(query, link);
    query->is_waiting = false;
}

static void answer_queries(struct gateway *gateway)
{
    for (struct gateway_query *query; (query = LIST_FIRST(&gateway->queries));) {
        gateway_cancel(query);
        memcpy(query->addresses, gateway->addresses, sizeof(query->addresses));
        query->count = gateway->count;
        event_active(query->answered, EV_TIMEOUT, 0);
    }
}

static void on_found(void *context, const struct answer *answer)
{
    struct gateway *gateway = context;

    gateway->is_looking = false;
    gateway->count = answer->count;
    for (size_t i = 0; i < answer->count; i++) {
        gateway->addresses[i] = answer->addresses[i];
        bindings_add(gateway->seen, gateway->proxy->host, &answer->addresses[i]);
    }
    if (answer->count > 0)
        evtimer_add(gateway->expiry, &(struct timeval){.tv_sec = MIN(answer->ttl, TTL_MAX)});
    answer_queries(gateway);
}

void gateway_locate(struct gateway *gateway, struct gateway_query *query)
{
    struct osh_address literal;

    query->is_waiting = true;
    LIST_INSERT_HEAD(&gateway->queries, query, link);
    if (evtimer_pending(gateway->expiry, NULL)) {
        answer_queries(gateway);
    } else if (address_parse(gateway->proxy->host, &literal)) {
        on_found(gateway, &(struct answer){ns_r_noerror, TTL_MAX, &literal, 1, 0});
    } else if (!gateway->is_looking) {
        gateway->is_looking = true;
        upstream_look_up(gateway->nameservers, gateway->proxy->host, on_found, gateway);
    }
}

bool gateway_was_at(const struct gateway *gateway, const struct osh_address *address)
{
    return bindings_hold(gateway->seen, gateway->proxy->host, address);
}

static void add_base64(struct buffer *text, struct bytes bytes)
{
    unsigned char *room = buffer_reserve(text, EVP_ENCODE_LENGTH(bytes.size));

    buffer_commit(text, EVP_EncodeBlock(room, (const unsigned char *)bytes.data, (int)bytes.size));
}

void gateway_write_connect(const struct gateway *gateway, const struct origin *target,
                           struct buffer *request)
{
    buffer_add_text(request, "CONNECT ");
    origin_write(target, request);
    buffer_add_text(request, " HTTP/1.1\r\nHost: ");
    origin_write(target, request);
    if (gateway->proxy->credentials) {
        buffer_add_text(request, "\r\nProxy-Authorization: Basic ");
        add_base64(request, bytes_of(gateway->proxy->credentials));
    }
    buffer_add_text(request, "\r\n\r\n");
}
