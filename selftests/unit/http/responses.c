/* Responses, the life of both connections, and flow control. */
#include <fcntl.h>
#include <sys/resource.h>

#include "http/fixture.h"

#define POST_HEAD "POST /a HTTP/1.1\r\n" HOST_LINE
#define CHUNKED "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
#define UPGRADE "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
#define SWITCHING "HTTP/1.1 101 Switching Protocols\r\n" UPGRADE

static void close_cleanly(struct stream *peer)
{
    stream_finish(peer, STREAM_CLOSED);
    stream_sync(peer);
}

TEST(responses_without_a_body_keep_the_connection_in_step)
{
    send_first("HEAD /a HTTP/1.1\r\n" HOST_LINE "\r\n");
    pass(rig.server, rig.client, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n");
    pass(rig.client, rig.server, GET);
    pass(rig.server, rig.client, "HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n");
    pass(rig.client, rig.server, GET);
    pass(rig.server, rig.client, "HTTP/1.1 204 \r\n\r\n");
    pass(rig.client, rig.server, GET);
    pass(rig.server, rig.client, "HTTP/1.1 103 Early Hints\r\nLink: </b>\r\n\r\n" OK);
}

TEST(chunks_pass_as_they_arrive)
{
    send_first(GET);
    pass(rig.server, rig.client, CHUNKED);
    pass(rig.server, rig.client, "3\r\none\r\n");
    pass(rig.server, rig.client, "3\r\ntwo\r\n0\r\n\r\n");
    pass(rig.client, rig.server, GET);
}

TEST(silence_ends_nothing)
{
    shorten_deadlines();
    send_first(GET);
    pass(rig.server, rig.client, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
    outwait_deadlines();
    pass(rig.server, rig.client, "1\r\nx\r\n0\r\nSum: 1\r\n\r\n");
}

TEST(continue_comes_from_the_server)
{
    load(FULL);
    send_first(POST_HEAD "Expect: 100-continue\r\nContent-Length: 4\r\n\r\n");
    hear_nothing(rig.client);
    pass(rig.server, rig.client, "HTTP/1.1 100 Continue\r\n\r\n");
    pass(rig.client, rig.server, "body");
    pass(rig.server, rig.client, OK);
}

TEST(early_refusal_reaches_a_client_that_is_still_sending)
{
    load(FULL);
    send_first(POST_HEAD "Content-Length: 1000\r\n\r\nsome");
    say(rig.server, "HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n");
    drop(&rig.server);
    say(rig.client, "more");
    expect_refusal(413, "Connection: close");
}

TEST(early_acceptance_lets_the_upload_finish)
{
    load(FULL);
    send_first(POST_HEAD "Content-Length: 8\r\n\r\nsome");
    say(rig.server, OK);
    hear(rig.client, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok");
    pass(rig.client, rig.server, "more");
    hear_end(rig.client, STREAM_CLOSED);
}

TEST(body_that_lasts_until_the_close_ends_as_the_server_ended_it)
{
    for (int clean = 0; clean < 2; clean++) {
        send_first(GET);
        say(rig.server, "HTTP/1.0 200 OK\r\n\r\nsome");
        hear(rig.client, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nsome");
        if (clean)
            close_cleanly(rig.server);
        drop(&rig.server);
        hear_end(rig.client, clean ? STREAM_CLOSED : STREAM_FAILED);
    }
}

TEST(server_that_dies_between_chunks_gets_no_last_chunk)
{
    send_first(GET);
    pass(rig.server, rig.client, CHUNKED "3\r\none\r\n");
    close_cleanly(rig.server);
    hear_end(rig.client, STREAM_CLOSED);
}

TEST(bad_responses_become_a_502)
{
    static const char *const responses[] = {
        "SSH-2.0-server\r\n",
        "HTTP/1.1 200 OK\nA: b\n\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\n",
        (SWITCHING),
    };

    for (size_t i = 0; i < ARRAY_SIZE(responses); i++) {
        send_first(GET);
        say(rig.server, responses[i]);
        expect_refusal(502, "invalid_upstream_response");
    }
}

TEST(unreachable_server_becomes_a_502_that_says_why)
{
    /* It stops listening, but keeps the port from anybody else. */
    shutdown(rig.listener, SHUT_RD);
    connect_client();
    say(rig.client, GET);
    expect_refusal(502, "Connection refused");
}

TEST(running_out_of_descriptors_fails_one_request_only)
{
    struct rlimit usual;

    connect_client();
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max});
    say(rig.client, GET);
    settle();
    setrlimit(RLIMIT_NOFILE, &usual);
    expect_refusal(502, "Too many open files");
    send_first(GET);
}

TEST(idle_server_that_closed_does_not_fail_the_next_request)
{
    load(FULL);
    send_first(GET);
    pass(rig.server, rig.client, OK);
    /* The proxy hears of the request first. */
    say(rig.client, POST_HEAD "\r\n");
    close_cleanly(rig.server);
    accept_server();
    hear(rig.server, POST_HEAD "\r\n");
    pass(rig.server, rig.client, OK);
}

TEST(only_a_safe_request_is_sent_again_when_a_kept_connection_drops_it)
{
    load(FULL);
    send_first(GET);
    pass(rig.server, rig.client, OK);
    pass(rig.client, rig.server, GET);
    drop(&rig.server);
    accept_server();
    hear(rig.server, GET);
    pass(rig.server, rig.client, OK);

    pass(rig.client, rig.server, POST_HEAD "\r\n");
    drop(&rig.server);
    expect_refusal(502, "upstream_unreachable");
    expect_no_dial();
}

TEST(response_that_nobody_asked_for_is_not_given_to_the_next_request)
{
    send_first(GET);
    say(rig.server, OK "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nextra");
    hear(rig.client, OK);
    say(rig.client, GET);
    accept_server();
    hear_nothing(rig.client);
}

TEST(half_closed_client_still_gets_its_response)
{
    send_first(GET);
    close_cleanly(rig.client);
    hear_end(rig.server, STREAM_CLOSED);
    pass(rig.server, rig.client, OK);
    hear_end(rig.client, STREAM_CLOSED);
}

TEST(websocket_becomes_a_relay_only_once_the_server_agrees)
{
    send_first("GET /a HTTP/1.1\r\n" HOST_LINE UPGRADE);
    say(rig.client, "early frame");
    hear_nothing(rig.server);
    pass(rig.server, rig.client, SWITCHING "first frame");
    hear(rig.server, "early frame");

    load(FULL);
    pass(rig.client, rig.server, "POST is only data now");
    load(DIRECT_NEIGHBOUR);
    hear_end(rig.client, STREAM_FAILED);
    hear_end(rig.server, STREAM_FAILED);
}

TEST(declined_upgrade_leaves_the_connection_inspected)
{
    send_first("GET /a HTTP/1.1\r\n" HOST_LINE UPGRADE);
    say(rig.client, POST_HEAD "\r\n");
    pass(rig.server, rig.client, OK);
    expect_refusal(403, "POST /a");
}

TEST(reload_ends_a_stream_only_if_it_is_no_longer_allowed)
{
    send_first(GET);
    pass(rig.server, rig.client, CHUNKED);
    expect_event(OSH_PROXY_ALLOW, "GET http://" HOST ":PORT/a");
    load(FULL);
    pass(rig.server, rig.client, "3\r\none\r\n");
    load(DIRECT_NEIGHBOUR);
    hear_end(rig.client, STREAM_FAILED);
    expect_event(OSH_PROXY_DENY, "GET http://" HOST ":PORT/a");
}

/* Writes until the writer is held up, which must be well before all of it has been taken. */
static void expect_back_pressure(struct stream *from, struct stream *to)
{
    static const char block[STREAM_WINDOW];
    size_t sent = 0, received = 0;

    while (stream_backlog(from) == 0) {
        assert_true(sent < 256UL << 20);
        stream_write(from, (struct bytes){block, sizeof(block)});
        sent += sizeof(block);
        settle();
    }
    while (received < sent) {
        AWAIT(buffer_size(&to->in) > 0);
        received += buffer_size(&to->in);
        buffer_reset(&to->in);
    }
    assert_int_equal(received, sent);
}

TEST(slow_reader_holds_the_writer_up_in_both_directions)
{
    load(FULL);
    send_first(POST_HEAD "Content-Length: 9000000000\r\n\r\n");
    expect_back_pressure(rig.client, rig.server);
    say(rig.server, "HTTP/1.1 200 OK\r\nContent-Length: 9000000000\r\n\r\n");
    hear(rig.client, "HTTP/1.1 200 OK\r\nContent-Length: 9000000000\r\nConnection: close\r\n\r\n");
    expect_back_pressure(rig.server, rig.client);
}

static int count_descriptors(void)
{
    int count = 0;

    for (int fd = 0; fd < 256; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void act_at_random(unsigned short *random_state)
{
    static const char *const words[][8] = {
        {(GET), (POST_HEAD "Content-Length: 8\r\n\r\n"), "some", "GET /a HT", "0\r\n\r\n",
         (POST_HEAD "Transfer-Encoding: chunked\r\n\r\n"),
         ("GET /a HTTP/1.1\r\n" HOST_LINE UPGRADE), "\x01"},
        {OK, CHUNKED, "0\r\n\r\n", "3\r\none\r\n", (SWITCHING), "HTTP/1.1 100 Continue\r\n\r\n",
         "HTTP/1.0 500 Oops\r\n\r\n", "HTTP/1."},
    };
    static const char *const policies[] = {(FULL), (FULL), (READ_ONLY), (DIRECT_NEIGHBOUR)};
    long side = nrand48(random_state) % 2, action = nrand48(random_state) % 12;
    struct stream **peer = side ? &rig.server : &rig.client;

    try_accept_server();
    if (action == 8)
        load(policies[nrand48(random_state) % ARRAY_SIZE(policies)]);
    else if (action == 9)
        drop(peer);
    else if (*peer && action == 10)
        close_cleanly(*peer);
    else if (*peer)
        say(*peer, words[side][action < 8 ? action : 0]);
    for (long turns = nrand48(random_state) % 4; turns > 0; turns--)
        turn();
}

TEST(no_order_of_events_leaves_a_connection_behind)
{
    unsigned short random_state[3] = {4, 5, 6};
    int before = count_descriptors();

    for (int round = 0; round < 2000; round++) {
        connect_client();
        for (int i = 0; i < 10; i++)
            act_at_random(random_state);
        drop(&rig.client);
        do {
            drop(&rig.server);
            settle();
        } while (try_accept_server());
        assert_int_equal(count_descriptors(), before);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(responses_without_a_body_keep_the_connection_in_step),
        RIGGED(chunks_pass_as_they_arrive),
        RIGGED(silence_ends_nothing),
        RIGGED(continue_comes_from_the_server),
        RIGGED(early_refusal_reaches_a_client_that_is_still_sending),
        RIGGED(early_acceptance_lets_the_upload_finish),
        RIGGED(body_that_lasts_until_the_close_ends_as_the_server_ended_it),
        RIGGED(server_that_dies_between_chunks_gets_no_last_chunk),
        RIGGED(bad_responses_become_a_502),
        RIGGED(unreachable_server_becomes_a_502_that_says_why),
        RIGGED(running_out_of_descriptors_fails_one_request_only),
        RIGGED(idle_server_that_closed_does_not_fail_the_next_request),
        RIGGED(only_a_safe_request_is_sent_again_when_a_kept_connection_drops_it),
        RIGGED(response_that_nobody_asked_for_is_not_given_to_the_next_request),
        RIGGED(half_closed_client_still_gets_its_response),
        RIGGED(websocket_becomes_a_relay_only_once_the_server_agrees),
        RIGGED(declined_upgrade_leaves_the_connection_inspected),
        RIGGED(reload_ends_a_stream_only_if_it_is_no_longer_allowed),
        RIGGED(slow_reader_holds_the_writer_up_in_both_directions),
        RIGGED(no_order_of_events_leaves_a_connection_behind),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
