#include "http/exchange.h"

#include "base/text.h"
#include "http/admission.h"

#define ATTEMPTS_MAX 3

void exchange_init(struct exchange *exchange, struct session *session, struct leg *client)
{
    *exchange = (struct exchange){.session = session, .client = client};
    client->exchange = exchange;
    TAILQ_INSERT_TAIL(&session->exchanges, exchange, link);
}

static void enter(struct exchange *exchange, enum exchange_stage stage)
{
    if (exchange->server)
        TAKE(exchange->server)->exchange = NULL;
    exchange->stage = stage;
    exchange->session->has_moved = true;
}

static void abandon_server(struct exchange *exchange)
{
    if (exchange->server)
        exchange->server->ops->abort(exchange->server, STREAM_FAILED);
    enter(exchange, EXCHANGE_OVER);
}

void exchange_reset(struct exchange *exchange)
{
    abandon_server(exchange);
    request_reset(&exchange->request);
    buffer_free(&exchange->unsent);
    field_list_reset(&exchange->trailers);
    exchange->stage = EXCHANGE_UNUSED;
    exchange->body_wanted = exchange->attempts = 0;
    exchange->request_ended = exchange->client_left = exchange->has_streamed = false;
    exchange->is_responding = exchange->response_ended = false;
}

void exchange_free(struct exchange *exchange)
{
    exchange_reset(exchange);
    request_free(&exchange->request);
    field_list_free(&exchange->trailers);
    TAILQ_REMOVE(&exchange->session->exchanges, exchange, link);
}

void exchange_complete(struct exchange *exchange)
{
    enter(exchange, EXCHANGE_OVER);
}

void exchange_abort(struct exchange *exchange, enum stream_end how)
{
    abandon_server(exchange);
    if (!exchange->response_ended || !exchange->request_ended)
        exchange->client->ops->abort(exchange->client, how);
    exchange->is_responding = exchange->response_ended = true;
}

void exchange_fail(struct exchange *exchange, const struct refusal *refusal)
{
    const char *method = exchange->request.method;
    struct leg *client = exchange->client;

    if (exchange->is_responding) {
        exchange_abort(exchange, STREAM_FAILED);
        return;
    }
    CLEANUP(refusal_response_free) struct refusal_response response;
    refusal_respond(refusal, !method || !streq(method, "HEAD"), &response);
    abandon_server(exchange);
    exchange_take_response(exchange, &response.head);
    if (!exchange->response_ended) {
        client->ops->send_data(client, bytes_of(response.body));
        client->ops->send_end(client, NULL);
        exchange->response_ended = true;
    }
}

void exchange_refuse(struct exchange *exchange, const struct refusal *refusal)
{
    struct session *session = exchange->session;

    if (!session->refusal_reported)
        session_report_request(session, &exchange->request, OSH_PROXY_DENY, refusal->rule,
                               refusal->detail);
    session->refusal_reported = false;
    exchange_fail(exchange, refusal);
}

/* One that is still held will be judged by the new policy in any case. */
bool exchange_may_go_on(struct exchange *exchange, struct refusal *refusal)
{
    const struct leg *server = exchange->server;
    const struct http_request *asked = &exchange->request.asked;

    if (exchange->stage != EXCHANGE_WAITING && exchange->stage != EXCHANGE_FORWARDING)
        return true;
    bool is_unread_body_coming =
        (!asked->body || asked->body_is_cut) &&
        (!exchange->request_ended || !server || server->ops->is_congested(server));
    return admit_again(exchange->session, &exchange->request, is_unread_body_coming, refusal);
}

/* The request was allowed, and is logged as such. */
void exchange_blame_server(struct exchange *exchange, const char *error, const char *what,
                           const char *why)
{
    const struct origin *origin = &exchange->request.origin;
    struct refusal refusal;

    refuse(&refusal, 502, error, "%s:%u %s: %s", origin->host.text, origin->port, what, why);
    exchange_fail(exchange, &refusal);
}

/* A client that waits to be asked for its body would wait for a server that has heard nothing. */
static void ask_for_body(struct exchange *exchange)
{
    struct request *request = &exchange->request;
    struct bytes expectation;

    if (request_find_field(&request->asked, "expect", &expectation) &&
        bytes_are(expectation, "100-continue")) {
        request_drop_field(request, "expect");
        exchange_take_response(
            exchange, &(struct head){.status = 100, .phrase = bytes_of(status_phrase(100))});
    }
}

static void seek_verdict(struct exchange *exchange)
{
    struct refusal refusal;
    enum admission admission =
        admit_request(exchange->session, &exchange->request, &exchange->body_wanted, &refusal);

    if (admission == ADMISSION_REFUSED) {
        exchange_refuse(exchange, &refusal);
    } else if (admission == ADMISSION_NEEDS_BODY) {
        enter(exchange, EXCHANGE_HOLDING);
        ask_for_body(exchange);
    } else {
        enter(exchange, EXCHANGE_WAITING);
    }
}

void exchange_take_request(struct exchange *exchange, struct head *head)
{
    struct refusal refusal;

    exchange->request_ended = head->framing == FRAMING_NONE;
    if (admit_head(exchange->session, head, &exchange->request, &refusal))
        seek_verdict(exchange);
    else
        exchange_refuse(exchange, &refusal);
}

void exchange_take_half_close(struct exchange *exchange, enum stream_end how)
{
    struct leg *server = exchange->server;
    /* Only a client that closes in good order, before any answer, can still be waiting for one. */
    bool gave_up = how != STREAM_CLOSED || !exchange->request_ended ||
                   (exchange->is_responding && !exchange->client_left);
    struct refusal refusal;

    exchange->client_left = true;
    if (exchange->stage == EXCHANGE_HOLDING) {
        refuse(&refusal, 400, "malformed_request", "the body is incomplete");
        exchange_refuse(exchange, &refusal);
    } else if (server && server->ops->send_half_close) {
        /* The server decides whether that is a half-close or a client that gave up. */
        server->ops->send_half_close(server, how);
    } else if (server && gave_up) {
        exchange_abort(exchange, STREAM_CUT);
    }
}

static void take_request_data(struct exchange *exchange, struct bytes data)
{
    struct request *request = &exchange->request;

    if (exchange->stage == EXCHANGE_FORWARDING) {
        exchange->has_streamed = true;
        exchange->server->ops->send_data(exchange->server, data);
    } else if (exchange->stage == EXCHANGE_WAITING) {
        buffer_add(&exchange->unsent, data);
    } else if (exchange->stage == EXCHANGE_HOLDING) {
        buffer_add(&request->body, data);
        if (buffer_size(&request->body) > exchange->body_wanted) {
            request_show_body(request, false);
            seek_verdict(exchange);
        }
    }
}

static void end_request(struct exchange *exchange)
{
    struct head trailers = {.fields = field_list_view(&exchange->trailers),
                            .field_count = exchange->trailers.count};

    exchange->server->ops->send_end(exchange->server, trailers.field_count > 0 ? &trailers : NULL);
}

static void take_request_end(struct exchange *exchange, const struct head *trailers)
{
    exchange->request_ended = true;
    if (exchange->stage == EXCHANGE_HOLDING) {
        request_show_body(&exchange->request, true);
        seek_verdict(exchange);
        return;
    }
    /* Some servers take trailers for headers, which could change what a judged body means. */
    if (trailers && !exchange->request.asked.body)
        field_list_copy(&exchange->trailers, trailers->fields, trailers->field_count);
    if (exchange->stage == EXCHANGE_FORWARDING)
        end_request(exchange);
}

void leg_pass_data(struct leg *from, struct bytes data)
{
    struct exchange *exchange = from->exchange;

    if (!exchange || data.size == 0)
        return;
    exchange->session->has_moved = true;
    if (from == exchange->client)
        take_request_data(exchange, data);
    else if (!exchange->response_ended)
        exchange->client->ops->send_data(exchange->client, data);
}

static void end_response(struct exchange *exchange, const struct head *trailers)
{
    if (!exchange->response_ended)
        exchange->client->ops->send_end(exchange->client, trailers);
    exchange->response_ended = true;
}

void leg_pass_end(struct leg *from, const struct head *trailers)
{
    struct exchange *exchange = from->exchange;

    if (!exchange)
        return;
    exchange->session->has_moved = true;
    if (from != exchange->client)
        end_response(exchange, trailers);
    else if (!exchange->request_ended)
        take_request_end(exchange, trailers);
}

bool leg_must_wait(const struct leg *from)
{
    const struct exchange *exchange = from->exchange;

    if (!exchange)
        return false;
    const struct leg *to = from == exchange->client ? exchange->server : exchange->client;
    return to ? to->ops->is_congested(to) : exchange->stage == EXCHANGE_WAITING;
}

void exchange_attach(struct exchange *exchange, struct leg *server)
{
    struct head head = exchange->request.head;
    struct bytes held = buffer_bytes(&exchange->request.body);

    enter(exchange, EXCHANGE_FORWARDING);
    exchange->attempts++;
    exchange->server = server;
    server->exchange = exchange;
    server->ops->send_head(server, &head);
    if (held.size > 0)
        server->ops->send_data(server, held);
    leg_pass_data(exchange->client, buffer_bytes(&exchange->unsent));
    buffer_free(&exchange->unsent);
    if (exchange->request_ended)
        end_request(exchange);
}

bool exchange_retry(struct exchange *exchange)
{
    if (exchange->has_streamed || exchange->is_responding || exchange->client_left ||
        exchange->attempts == ATTEMPTS_MAX)
        return false;
    enter(exchange, EXCHANGE_WAITING);
    return true;
}

bool exchange_take_back(struct exchange *exchange)
{
    if (exchange_retry(exchange))
        return true;
    if (exchange->is_responding || !exchange->client->ops->send_back)
        return false;
    enter(exchange, EXCHANGE_OVER);
    exchange->client->ops->send_back(exchange->client);
    return true;
}

void exchange_take_response(struct exchange *exchange, struct head *head)
{
    exchange->session->has_moved = true;
    exchange->is_responding = head->status >= 200;
    exchange->client->ops->send_head(exchange->client, head);
    if (exchange->is_responding && head->framing == FRAMING_NONE)
        end_response(exchange, NULL);
}
