#include "http/http2_peer.h"

#define ORIGIN ":scheme http|:authority " HOST ":PORT"
#define GET_A ":method GET|" ORIGIN "|:path /a"
#define POST_A ":method POST|" ORIGIN "|:path /a"

static struct peer client, server;

static bool turn_peers(void)
{
    if (try_accept_server())
        peer_start(&server, &rig.server);
    peer_turn(&client);
    peer_turn(&server);
    return true;
}

#define UNTIL(condition) AWAIT(turn_peers() && (condition))

static void settle_peers(void)
{
    for (int i = 0; i < 40 && turn_peers(); i++)
        turn();
}

static void begin(const char *endpoints)
{
    load(endpoints);
    peer_stop(&server);
    connect_client();
    peer_start(&client, &rig.client);
}

static int32_t ask(const char *fields, bool ends)
{
    return peer_send_head(&client, 0, fields, ends);
}

static void expect_refused(int32_t id, unsigned status, const char *words)
{
    AUTO_FREE char *start = xformat(":status: %u\n", status);
    const struct buffer *heard = &stream_at(&client, id)->heard;

    UNTIL(stream_at(&client, id)->has_ended || stream_at(&client, id)->is_closed);
    if (!peer_heard(&client, id, start) || !peer_heard(&client, id, words))
        fail_msg("wanted %u and \"%s\", but got:\n%.*s", status, words, (int)buffer_size(heard),
                 buffer_bytes(heard).data);
}

/* The server's stream SERVER_ID is answered, and the client hears that on its stream ID. */
static void expect_served(int32_t id, int32_t server_id)
{
    UNTIL(stream_at(&server, server_id)->has_ended);
    peer_send_head(&server, server_id, ":status 200", false);
    peer_send_data(&server, server_id, bytes_of("served"), true);
    UNTIL(stream_at(&client, id)->has_ended);
    assert_true(peer_heard(&client, id, ":status: 200\nserved"));
}

TEST(denial_ends_only_its_own_stream_and_each_is_logged)
{
    begin(READ_ONLY);
    int32_t before = ask(GET_A, true), denied = ask(POST_A, false), again = ask(POST_A, true);

    expect_refused(denied, 403, "x-openshell-policy: rule\n");
    expect_refused(again, 403, "POST /a not permitted by policy");
    expect_served(before, 1);
    expect_served(ask(GET_A, true), 3);
    assert_false(peer_heard(&server, 1, "POST") || peer_heard(&server, 3, "POST"));
    expect_event(OSH_PROXY_ALLOW, "GET http://" HOST ":PORT/a");
    expect_event(OSH_PROXY_DENY, "POST http://" HOST ":PORT/a");
    expect_event(OSH_PROXY_DENY, "POST http://" HOST ":PORT/a");
}

TEST(server_gets_the_form_that_was_judged)
{
    begin(READ_ONLY);
    ask(":method GET|" ORIGIN "|:path /x/../%61;p?q=%41|cookie a=1|te trailers|host " HOST
        ":PORT|proxy-authorization x|cookie b=2",
        true);
    UNTIL(stream_at(&server, 1)->has_ended);
    assert_true(peer_heard(&server, 1,
                           ":method: GET\n:scheme: http\n:authority: " HOST ":PORT\n"
                           ":path: /a?q=%41\ncookie: a=1; b=2\nte: trailers\n"));
}

TEST(ambiguous_requests_are_refused_with_their_cause)
{
    static const struct {
        const char *fields;
        unsigned status;
        const char *words;
    } cases[] = {
        {GET_A "|:path /b", 400, ":path is repeated"},
        {":method GET|a b|" ORIGIN "|:path /a", 400, "out of place"},
        {GET_A "|:protocol websocket", 400, "out of place"},
        {GET_A "|transfer-encoding chunked", 400, "no transfer-encoding"},
        {GET_A "|connection close", 400, "no connection"},
        {GET_A "|a b\r\nc: d", 400, "does not allow"},
        {GET_A "|a:b c", 400, "does not allow"},
        {POST_A "|content-length 1", 400, "shorter"},
        {POST_A "|content-length +0", 400, "not a number"},
        {POST_A "|content-length 0|content-length 0", 400, "repeated"},
        {GET_A "|host " NEIGHBOUR ":PORT", 403, "request_authority_mismatch"},
        {":method GET|:scheme http|:authority " HOST ":1|:path /", 403, "authority_mismatch"},
        {":method GET|:scheme http|:authority " NEIGHBOUR ":PORT|:path /", 403, "policy_denied"},
        {":method GET|:scheme http|:path /", 400, "no :authority"},
        {":method GET|:scheme https|:authority " HOST ":PORT|:path /", 400, "proxy_scheme"},
        {":method get|" ORIGIN "|:path /", 400, "method"},
        {":method GET /b HTTP/1.1|" ORIGIN "|:path /", 400, "method"},
        {":method GET|" ORIGIN "|:path /?a HTTP/1.1", 400, "invalid_request_target"},
        {":method GET|" ORIGIN "|:path http://other.test/", 400, "invalid_request_target"},
        {":method GET|" ORIGIN, 400, "invalid_request_target"},
        {":method CONNECT|:authority " HOST ":PORT", 403, "unsupported_l7_protocol"},
    };
    AUTO_FREE char *oversized = xformat(GET_A "|a %020000d", 0);

    begin(FULL);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        expect_refused(ask(cases[i].fields, true), cases[i].status, cases[i].words);
    expect_refused(ask(oversized, true), 431, "too large");
    assert_null(rig.server);
    expect_served(ask(GET_A, true), 1);
}

TEST(body_that_belies_its_length_never_looks_whole)
{
    static const char *const bodies[] = {"12", "1234"};

    begin(FULL);
    for (int32_t i = 0; i < 2; i++) {
        int32_t id = ask(POST_A "|content-length 3", false);
        UNTIL(peer_heard(&server, id, "content-length: 3"));
        peer_send_data(&client, id, bytes_of(bodies[i]), true);
        expect_refused(id, 400, "than its Content-Length");
        UNTIL(stream_at(&server, id)->is_closed);
        assert_false(stream_at(&server, id)->has_ended);
    }
}

TEST(both_directions_stream_at_once_and_end_with_their_trailers)
{
    begin(FULL);
    int32_t id = ask(POST_A, false);

    UNTIL(peer_heard(&server, 1, ":path"));
    peer_send_head(&server, 1, ":status 200", false);
    peer_send_data(&server, 1, bytes_of("ping"), false);
    UNTIL(peer_heard(&client, id, "ping"));
    stream_at(&client, id)->trailers = "sum 1|host other.test";
    peer_send_data(&client, id, bytes_of("pong"), true);
    UNTIL(stream_at(&server, 1)->has_ended);
    assert_true(peer_heard(&server, 1, "pongsum: 1\n") && !peer_heard(&server, 1, "other.test"));
    stream_at(&server, 1)->trailers = "grpc-status 0";
    peer_send_data(&server, 1, bytes_of(""), true);
    UNTIL(stream_at(&client, id)->is_closed);
    assert_true(peer_heard(&client, id, "pinggrpc-status: 0\n"));
    assert_int_equal(stream_at(&client, id)->error, NGHTTP2_NO_ERROR);
}

TEST(server_that_fails_gives_a_502_or_a_reset_and_never_a_clean_end)
{
    begin(FULL);
    int32_t reset = ask(POST_A, true), bad = ask(GET_A, true), cut = ask(GET_A, true);

    UNTIL(stream_at(&server, cut)->has_ended);
    nghttp2_submit_rst_stream(server.frames, 0, reset, NGHTTP2_ENHANCE_YOUR_CALM);
    expect_refused(reset, 502, "ENHANCE_YOUR_CALM");
    peer_send_head(&server, bad, ":status 200|content-length 5", true);
    expect_refused(bad, 502, "invalid_upstream_response");
    peer_send_head(&server, cut, ":status 200", false);
    peer_send_data(&server, cut, bytes_of("half"), false);
    UNTIL(peer_heard(&client, cut, "half"));
    drop(&rig.server);
    UNTIL(stream_at(&client, cut)->is_closed);
    assert_false(stream_at(&client, cut)->has_ended);
    peer_stop(&server);
    expect_served(ask(GET_A, true), 1);
}

TEST(refused_stream_is_sent_again_by_the_proxy_or_else_the_client)
{
    begin(FULL);
    int32_t id = ask(POST_A, true);

    UNTIL(stream_at(&server, 1)->has_ended);
    nghttp2_submit_rst_stream(server.frames, 0, 1, NGHTTP2_REFUSED_STREAM);
    expect_served(id, 3);

    id = ask(POST_A, false);
    peer_send_data(&client, id, bytes_of("gone"), true);
    UNTIL(stream_at(&server, 5)->has_ended);
    nghttp2_submit_rst_stream(server.frames, 0, 5, NGHTTP2_REFUSED_STREAM);
    UNTIL(stream_at(&client, id)->is_closed);
    assert_int_equal(stream_at(&client, id)->error, NGHTTP2_REFUSED_STREAM);
}

TEST(server_that_asks_for_http1_gets_it)
{
    begin(FULL);
    int32_t id = ask(GET_A, true);

    UNTIL(stream_at(&server, 1)->has_ended);
    nghttp2_submit_rst_stream(server.frames, 0, 1, NGHTTP2_HTTP_1_1_REQUIRED);
    peer_turn(&server);
    peer_stop(&server);
    accept_server();
    hear(rig.server, GET);
    say(rig.server, OK);
    UNTIL(stream_at(&client, id)->has_ended);
    assert_true(peer_heard(&client, id, "content-length: 2\nok"));
}

static int32_t begin_upload_that_is_answered_early(void)
{
    begin(FULL);
    int32_t id = ask(POST_A, false);

    UNTIL(peer_heard(&server, 1, ":path"));
    peer_send_head(&server, 1, ":status 200", true);
    UNTIL(stream_at(&client, id)->has_ended);
    return id;
}

TEST(upload_that_was_answered_early_outlasts_its_client)
{
    const size_t size = 200000;
    AUTO_FREE char *body = xcalloc(1, size);
    int32_t id = begin_upload_that_is_answered_early();

    server.holds_window = true;
    peer_send_data(&client, id, (struct bytes){body, size}, true);
    UNTIL(stream_at(&client, id)->is_closed);
    settle_peers();
    drop(&rig.client);
    settle_peers();
    server.holds_window = false;
    nghttp2_session_consume_stream(server.frames, 1, stream_at(&server, 1)->body_size);
    UNTIL(stream_at(&server, 1)->has_ended);
    assert_int_equal(stream_at(&server, 1)->body_size, size);
}

TEST(upload_that_was_answered_early_still_fails_with_its_server)
{
    int32_t id = begin_upload_that_is_answered_early();

    drop(&rig.server);
    UNTIL(stream_at(&client, id)->is_closed);
    assert_int_equal(stream_at(&client, id)->error, NGHTTP2_INTERNAL_ERROR);
}

TEST(silence_ends_nothing)
{
    shorten_deadlines();
    begin(READ_ONLY);
    int32_t id = ask(GET_A, true);

    UNTIL(stream_at(&server, 1)->has_ended);
    outwait_deadlines();
    expect_served(id, 1);
}

TEST(client_that_cancels_cancels_the_servers_stream)
{
    begin(READ_ONLY);
    int32_t id = ask(GET_A, true);

    UNTIL(stream_at(&server, 1)->has_ended);
    nghttp2_submit_rst_stream(client.frames, 0, id, NGHTTP2_CANCEL);
    UNTIL(stream_at(&server, 1)->is_closed);
    assert_int_equal(stream_at(&server, 1)->error, NGHTTP2_CANCEL);
}

TEST(reload_ends_only_the_streams_that_it_no_longer_allows)
{
    begin(FULL);
    int32_t kept = ask(GET_A, true), revoked = ask(POST_A, false);

    UNTIL(peer_heard(&server, revoked, "POST"));
    load(READ_ONLY);
    expect_refused(revoked, 403, "not permitted");
    UNTIL(stream_at(&server, revoked)->is_closed);
    expect_served(kept, kept);
}

TEST(slow_reader_holds_up_its_own_stream_alone)
{
    const size_t size = (size_t)8 * 1024 * 1024;
    AUTO_FREE char *body = xcalloc(1, size);

    begin(FULL);
    client.holds_window = true;
    int32_t slow = ask(GET_A, true);
    UNTIL(stream_at(&server, 1)->has_ended);
    peer_send_head(&server, 1, ":status 200", false);
    peer_send_data(&server, 1, (struct bytes){body, size}, true);
    for (int i = 0; i < 20; i++)
        settle_peers();
    assert_in_range(buffer_size(&stream_at(&server, 1)->unsent), size / 4, size);
    expect_served(ask(GET_A, true), 3);

    client.holds_window = false;
    nghttp2_session_consume_stream(client.frames, slow, stream_at(&client, slow)->body_size);
    UNTIL(stream_at(&client, slow)->has_ended);
    assert_int_equal(stream_at(&client, slow)->body_size, size);
}

/* Its worth is in what the sanitizers see, and in the one thing that must never happen. */
TEST(no_order_of_frames_gets_a_denied_request_through)
{
    static const char *const requests[] = {GET_A, GET_A "|content-length 4", POST_A,
                                           ":method DELETE|" ORIGIN "|:path /a"};
    static const char *const responses[] = {":status 200", ":status 204", ":status 103",
                                            ":status 200|content-length 4", "a b"};
    unsigned seed = 5;
    size_t served = 0;

    for (int round = 0; round < 60; round++) {
        begin(FULL);
        load(READ_ONLY);
        for (int step = 0; step < 60; step++) {
            struct peer *peer = server.frames && rand_r(&seed) % 2 ? &server : &client;
            int32_t id = 1 + 2 * (rand_r(&seed) % 6);
            int choice = rand_r(&seed) % 100, which = rand_r(&seed);
            if (choice < 35 && peer == &client)
                ask(requests[which % ARRAY_SIZE(requests)], choice % 2);
            else if (choice < 35)
                peer_send_head(peer, id, responses[which % ARRAY_SIZE(responses)], choice % 2);
            else if (choice < 75)
                peer_send_data(peer, id, bytes_of("data"), choice % 2);
            else if (choice < 88)
                nghttp2_submit_rst_stream(peer->frames, 0, id, which % 9);
            else if (choice < 91)
                nghttp2_submit_goaway(peer->frames, 0, peer == &server ? id : 0, 0, NULL, 0);
            else if (choice < 94)
                drop(&rig.server);
            else if (choice < 96 && *peer->stream)
                stream_write(*peer->stream, (struct bytes){(const char *)&seed, sizeof(seed)});
            else if (choice >= 98)
                load(DIRECT_NEIGHBOUR), load(READ_ONLY);
            for (int i = which % 4; i > 0 && turn_peers(); i--)
                turn();
            for (id = 1; id < 40; id += 2) {
                assert_false(peer_heard(&server, id, "POST") || peer_heard(&server, id, "DELETE"));
                served += peer_heard(&server, id, "GET");
            }
        }
    }
    assert_true(served > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(denial_ends_only_its_own_stream_and_each_is_logged),
        RIGGED(server_gets_the_form_that_was_judged),
        RIGGED(ambiguous_requests_are_refused_with_their_cause),
        RIGGED(body_that_belies_its_length_never_looks_whole),
        RIGGED(both_directions_stream_at_once_and_end_with_their_trailers),
        RIGGED(server_that_fails_gives_a_502_or_a_reset_and_never_a_clean_end),
        RIGGED(refused_stream_is_sent_again_by_the_proxy_or_else_the_client),
        RIGGED(server_that_asks_for_http1_gets_it),
        RIGGED(upload_that_was_answered_early_outlasts_its_client),
        RIGGED(upload_that_was_answered_early_still_fails_with_its_server),
        RIGGED(silence_ends_nothing),
        RIGGED(client_that_cancels_cancels_the_servers_stream),
        RIGGED(reload_ends_only_the_streams_that_it_no_longer_allows),
        RIGGED(slow_reader_holds_up_its_own_stream_alone),
        RIGGED(no_order_of_frames_gets_a_denied_request_through),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);

    peer_stop(&client);
    peer_stop(&server);
    return failed;
}
