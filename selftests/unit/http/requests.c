/* What is judged, what is refused, and what the server gets. */
#include "http/fixture.h"

#define POST_HEAD "POST /a HTTP/1.1\r\n" HOST_LINE
#define URL "http://" HOST ":PORT"

TEST(allowed_request_is_forwarded_and_logged_without_its_query)
{
    send_first("GET /a?token=1 HTTP/1.1\r\n" HOST_LINE "Accept: */*\r\nEmpty: \r\n\r\n");
    pass(rig.server, rig.client, OK);

    const struct osh_proxy_event *event = expect_event(OSH_PROXY_ALLOW, "GET " URL "/a");
    assert_int_equal(event->kind, OSH_PROXY_EVENT_HTTP);
    assert_int_equal(event->pid, 42);
    assert_string_equal(event->binary, BINARY);
    assert_string_equal(event->rule, "rule");
}

TEST(denied_request_gets_openshells_body_and_no_server)
{
    AUTO_FREE char *expected_text = with_port(
        "{\"error\":\"policy_denied\",\"detail\":\"POST /a not permitted by policy\","
        "\"policy\":\"rule\",\"rule\":\"POST /a\",\"layer\":\"l7\",\"protocol\":\"rest\","
        "\"method\":\"POST\",\"path\":\"/a\",\"host\":\"" HOST "\",\"port\":PORT,"
        "\"binary\":\"" BINARY "\",\"next_steps\":[],\"rule_missing\":{\"type\":\"rest_allow\","
        "\"layer\":\"l7\",\"method\":\"POST\",\"path\":\"/a\",\"host\":\"" HOST "\",\"port\":PORT,"
        "\"binary\":\"" BINARY "\"}}");

    connect_client();
    say(rig.client, POST_HEAD "Content-Length: 1\r\n\r\nx");
    AWAIT(buffer_size(&rig.client->in) > 0);
    assert_true(has_event());
    expect_event(OSH_PROXY_DENY, "POST " URL "/a");

    AUTO_FREE char *response = take_text(rig.client, buffer_size(&rig.client->in));
    json_auto_t *body = json_loads(must(strchr(response, '{')), 0, NULL);
    json_auto_t *expected = json_loads(expected_text, 0, NULL);
    assert_non_null(text_after(response, "HTTP/1.1 403 "));
    assert_non_null(strstr(response, "\r\nX-OpenShell-Policy: rule\r\n"));
    if (!json_equal(body, expected))
        fail_msg("%s", response);
    expect_no_dial();
}

TEST(refusal_survives_a_body_that_is_still_coming)
{
    static const char block[STREAM_WINDOW];

    connect_client();
    say(rig.client, POST_HEAD "Content-Length: 100000000\r\n\r\n");
    for (int i = 0; i < 200; i++) {
        stream_write(rig.client, (struct bytes){block, sizeof(block)});
        AWAIT(stream_backlog(rig.client) == 0);
    }
    assert_null(rig.client->failure);
    expect_refusal(403, "policy_denied");
}

TEST(audit_mode_forwards_and_says_so)
{
    load("{host: " HOST ", port: PORT, protocol: rest, access: read-only, enforcement: audit}");
    send_first(POST_HEAD "\r\n");
    expect_event(OSH_PROXY_AUDIT, "POST " URL "/a");
}

TEST(server_gets_the_form_that_was_judged)
{
    static const char *const cases[][2] = {
        {"GET /x/../%61;v=1//b?q=%2f/.. HTTP/1.1\r\n" HOST_LINE "\r\n",
         "GET /a/b?q=%2f/.. HTTP/1.1\r\n" HOST_LINE "\r\n"},
        {"\r\nGET " URL "/a HTTP/1.1\r\nhOsT:\tHOST.openshell.internal.:PORT \r\n\r\n", GET},
        {"GET " URL "?q HTTP/1.0\r\n\r\n",
         "GET /?q HTTP/1.0\r\n" HOST_LINE "Connection: close\r\n\r\n"},
        {"GET /a HTTP/1.1\r\nX-Hop: 1\r\n" HOST_LINE "Connection: keep-alive, x-hop\r\n"
         "Proxy-Authorization: x\r\nUpgrade: h2c\r\nTE: trailers\r\n\r\n",
         GET},
        {"GET /a HTTP/1.1\r\n" HOST_LINE "Content-Length: 001\r\n\r\nx",
         "GET /a HTTP/1.1\r\n" HOST_LINE "Content-Length: 1\r\nConnection: close\r\n\r\nx"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        connect_client();
        say(rig.client, cases[i][0]);
        accept_server();
        hear(rig.server, cases[i][1]);
        hear_nothing(rig.server);
    }
}

TEST(ambiguous_requests_are_refused_with_their_cause)
{
    static const struct {
        const char *request;
        unsigned status;
        const char *cause;
    } cases[] = {
        {"GET /a HTTP/1.1\n" HOST_LINE "\r\n", 400, "bare LF"},
        {POST_HEAD "A: b\nC: d\r\n\r\n", 400, "bare LF"},
        {POST_HEAD "A: b\rC: d\r\n\r\n", 400, "bare CR"},
        {POST_HEAD "A: b\r\n c\r\n\r\n", 400, "folded"},
        {POST_HEAD "A : b\r\n\r\n", 400, "header"},
        {POST_HEAD "Content-Length : 1\r\n\r\n", 400, "header"},
        {POST_HEAD "Transfer-Encoding : chunked\r\n\r\n", 400, "header"},
        {POST_HEAD ": b\r\n\r\n", 400, "header"},
        {POST_HEAD "A: \x01\r\n\r\n", 400, "header"},
        {POST_HEAD "A: \xff\r\n\r\n", 400, "UTF-8"},
        {POST_HEAD "Content-Length: 1\r\nContent-Length: 2\r\n\r\n", 400, "Content-Length"},
        {POST_HEAD "Content-Length: +1\r\n\r\n", 400, "Content-Length"},
        {POST_HEAD "Content-Length: 1, 1\r\n\r\n", 400, "Content-Length"},
        {POST_HEAD "Content-Length:\r\n\r\n", 400, "Content-Length"},
        {POST_HEAD "Content-Length: 99999999999999999999\r\n\r\n", 400, "Content-Length"},
        {POST_HEAD "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", 400, "Encoding"},
        {POST_HEAD "Transfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n", 400, "Encoding"},
        {POST_HEAD "Transfer-Encoding: gzip, chunked\r\n\r\n", 400, "Encoding"},
        {POST_HEAD "Transfer-Encoding: identity\r\n\r\n", 400, "Encoding"},
        {POST_HEAD "Transfer-Encoding:\r\n\r\n", 400, "Encoding"},
        {POST_HEAD "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n", 400,
         "Encoding"},
        {"POST /a HTTP/1.0\r\n" HOST_LINE "Transfer-Encoding: chunked\r\n\r\n", 400, "HTTP/1.0"},
        {POST_HEAD "Connection: Content-Length\r\n\r\n", 400, "Connection names"},
        {POST_HEAD "Connection: close, host\r\n\r\n", 400, "Connection names"},
        {POST_HEAD HOST_LINE "\r\n", 400, "more than one Host"},
        {"GET /a HTTP/1.1\r\n\r\n", 400, "without Host"},
        {"GET /a HTTP/1.1\r\nHost: user@" HOST ":PORT\r\n\r\n", 400, "Host is not"},
        {"GET /a HTTP/1.2\r\n" HOST_LINE "\r\n", 400, "version"},
        {"GET /a HTTP/1.1\r\nHost: " HOST ":1\r\n\r\n", 403, "request_authority_mismatch"},
        {"GET http://other.test/ HTTP/1.1\r\n" HOST_LINE "\r\n", 403, "request_authority_mismatch"},
        {"GET ftp://" HOST ":PORT/ HTTP/1.1\r\n" HOST_LINE "\r\n", 400, "scheme"},
        {"GET /../a HTTP/1.1\r\n" HOST_LINE "\r\n", 400, "invalid_request_target"},
        {"GET /a#b HTTP/1.1\r\n" HOST_LINE "\r\n", 400, "invalid_request_target"},
        {"OPTIONS * HTTP/1.1\r\n" HOST_LINE "\r\n", 400, "invalid_request_target"},
        {"GET /a%2fb HTTP/1.1\r\n" HOST_LINE "\r\n", 403, "allow_encoded_slash"},
        {"CONNECT a.test:443 HTTP/1.1\r\n" HOST_LINE "\r\n", 403, "CONNECT"},
        {POST_HEAD "Connection: upgrade\r\nUpgrade: h2c\r\n\r\n", 403, "h2c"},
        {POST_HEAD "Connection: upgrade\r\nUpgrade: websocket\r\n\r\n", 400, "WebSocket"},
        {"SSH-2.0-client\r\n", 403, "unsupported_l7_protocol"},
    };

    load(FULL);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        connect_client();
        say(rig.client, cases[i].request);
        settle();
        if (try_accept_server())
            fail_msg("forwarded %s", cases[i].request);
        expect_refusal(cases[i].status, cases[i].cause);
    }
    send_first(POST_HEAD "A: \xc3\xa9\r\n\r\n");
}

TEST(oversized_head_is_refused)
{
    AUTO_FREE char *fits = xformat(POST_HEAD "A: %016000d\r\n\r\n", 0);
    AUTO_FREE char *too_large = xformat(POST_HEAD "A: %016384d\r\n\r\n", 0);

    load(FULL);
    send_first(fits);
    connect_client();
    say(rig.client, too_large);
    expect_refusal(431, "too large");
}

TEST(slow_head_times_out)
{
    rig.options.patience.head = 20;
    restart_proxy();
    connect_client();
    say(rig.client, "GET /a HT");
    expect_refusal(408, "incomplete");
}

TEST(chunks_are_framed_anew_without_extensions_or_a_second_host)
{
    load(FULL);
    send_first(POST_HEAD "Transfer-Encoding: chunked\r\n\r\n");
    say(rig.client,
        "00A;x=\"y\"\r\n0123456789\r\n0\r\nHost: other.test\r\nSum:  1\r\nEmpty:\r\n\r\n");
    hear(rig.server, "a\r\n0123456789\r\n0\r\nSum: 1\r\nEmpty: \r\n\r\n");
    hear_nothing(rig.server);
}

TEST(bad_chunk_never_lets_the_body_look_whole)
{
    static const char *const bodies[] = {"1\nx\r\n0\r\n\r\n", "1\r\nxx\r\n0\r\n\r\n", "-1\r\n",
                                         "1\r\nx\n0\r\n\r\n", "10000000000000000\r\n"};

    load(FULL);
    for (size_t i = 0; i < ARRAY_SIZE(bodies); i++) {
        send_first(POST_HEAD "Transfer-Encoding: chunked\r\n\r\n");
        say(rig.client, bodies[i]);
        expect_refusal(400, "malformed_request");
        hear_end(rig.server, STREAM_FAILED);
    }
}

TEST(each_pipelined_request_is_judged)
{
    connect_client();
    say(rig.client, GET GET POST_HEAD "\r\n" GET);
    accept_server();
    for (int i = 0; i < 2; i++) {
        hear(rig.server, GET);
        hear_nothing(rig.server);
        pass(rig.server, rig.client, OK);
    }
    expect_refusal(403, "POST /a");
    AWAIT(rig.server->end != STREAM_OPEN);
    assert_int_equal(buffer_size(&rig.server->in), 0);
}

TEST(request_may_arrive_a_byte_at_a_time)
{
    AUTO_FREE char *request = with_port(POST_HEAD "Transfer-Encoding: chunked\r\n\r\n"
                                                  "1\r\nx\r\n0\r\n\r\n");

    load(FULL);
    connect_client();
    for (const char *byte = request; *byte; byte++) {
        stream_write(rig.client, (struct bytes){byte, 1});
        settle();
    }
    accept_server();
    hear(rig.server, request);
}

TEST(host_must_have_been_looked_up_as_that_address)
{
    load("{host: host.containers.internal, port: PORT, protocol: rest, access: full}");
    connect_client();
    say(rig.client, "GET / HTTP/1.1\r\nHost: host.containers.internal:PORT\r\n\r\n");
    expect_refusal(403, "was not looked up");
    expect_no_dial();

    bindings_add(rig.bindings, "host.containers.internal", &rig.caller.address);
    send_first("GET / HTTP/1.1\r\nHost: host.containers.internal:PORT\r\n\r\n");
}

TEST(only_a_listed_binary_or_its_descendant_is_served)
{
    rig.caller.lineage = (struct osh_lineage){.used = sizeof("/bin/sh"), .paths = "/bin/sh"};
    connect_client();
    say(rig.client, GET);
    expect_refusal(403, "policy_denied");
    assert_string_equal(expect_event(OSH_PROXY_DENY, "GET " URL "/a")->binary, "/bin/sh");

    rig.caller.lineage = (struct osh_lineage){
        .used = sizeof(BINARY "\0/bin/sh"), .binary = sizeof(BINARY), .paths = BINARY "\0/bin/sh"};
    send_first(GET);
    assert_string_equal(expect_event(OSH_PROXY_ALLOW, "GET " URL "/a")->binary, "/bin/sh");

    rig.caller.lineage.overflowed = true;
    connect_client();
    say(rig.client, GET);
    expect_refusal(403, "too many ancestors");
}

TEST(new_policy_applies_to_the_next_request_on_an_open_connection)
{
    send_first(GET);
    pass(rig.server, rig.client, OK);
    load(FULL);
    pass(rig.client, rig.server, POST_HEAD "\r\n");
    pass(rig.server, rig.client, OK);
    load(DIRECT_NEIGHBOUR);
    hear_end(rig.server, STREAM_CLOSED);
    say(rig.client, GET);
    expect_refusal(403, "policy_denied");
}

/* The only allowed request is GET /a, so the server must see nothing else. */
TEST(no_mutation_of_a_request_gets_a_denied_one_through)
{
    static const char alphabet[] = "\r\n \t:;,/%.0a\xff";
    AUTO_FREE char *seed = with_port("GET /a HTTP/1.1\r\n" HOST_LINE "Content-Length: 0\r\n\r\n"
                                     "PUT /b HTTP/1.1\r\n" HOST_LINE "\r\n");
    unsigned short random_state[3] = {1, 2, 3};
    size_t forwarded = 0;

    load("{host: " HOST ", port: PORT, protocol: rest, rules: [{allow: {method: GET, path: /a}}]}");
    for (int round = 0; round < 1500; round++) {
        AUTO_FREE char *request = xstrdup(seed);
        for (long edits = 1 + nrand48(random_state) % 3; edits > 0; edits--)
            request[nrand48(random_state) % strlen(seed)] =
                alphabet[nrand48(random_state) % strlen(alphabet)];
        connect_client();
        say(rig.client, request);
        settle();
        if (!try_accept_server())
            continue;
        forwarded++;
        hear(rig.server, "GET /a HTTP/1.");
        say(rig.server, OK);
        settle();
        AUTO_FREE char *rest = take_text(rig.server, buffer_size(&rig.server->in));
        assert_null(strstr(rest, "\r\nPUT /"));
    }
    assert_in_range(forwarded, 100, 1400);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(allowed_request_is_forwarded_and_logged_without_its_query),
        RIGGED(denied_request_gets_openshells_body_and_no_server),
        RIGGED(refusal_survives_a_body_that_is_still_coming),
        RIGGED(audit_mode_forwards_and_says_so),
        RIGGED(server_gets_the_form_that_was_judged),
        RIGGED(ambiguous_requests_are_refused_with_their_cause),
        RIGGED(oversized_head_is_refused),
        RIGGED(slow_head_times_out),
        RIGGED(chunks_are_framed_anew_without_extensions_or_a_second_host),
        RIGGED(bad_chunk_never_lets_the_body_look_whole),
        RIGGED(each_pipelined_request_is_judged),
        RIGGED(request_may_arrive_a_byte_at_a_time),
        RIGGED(host_must_have_been_looked_up_as_that_address),
        RIGGED(only_a_listed_binary_or_its_descendant_is_served),
        RIGGED(new_policy_applies_to_the_next_request_on_an_open_connection),
        RIGGED(no_mutation_of_a_request_gets_a_denied_one_through),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
