/* WebSockets whose messages are read, frame by frame. */
#include "http/fixture.h"

#define UPGRADE "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
#define WEBSOCKET(fields) "{host: " HOST ", port: PORT, protocol: websocket, " fields "}"
#define TALK WEBSOCKET("access: read-write")
#define LISTEN WEBSOCKET("access: read-only")
#define MIB ((size_t)1 << 20)

enum {
    MORE = 0,
    TEXT = 1,
    BINARY_DATA = 2,
    CLOSE = 8,
    PING = 9,
    RESERVED = 0x40,
    FIN = 0x80,
};

static char filler[4 * MIB];

static void upgrade(const char *endpoint)
{
    load(endpoint);
    send_first("GET /a HTTP/1.1\r\n" HOST_LINE UPGRADE);
    pass(rig.server, rig.client, "HTTP/1.1 101 Switching Protocols\r\n" UPGRADE);
}

/* The client's frames have a mask of zeroes. */
static void send_header(struct stream *peer, uint8_t first, size_t size)
{
    CLEANUP(buffer_free) struct buffer header = {0};
    bool masks = peer != rig.server;
    size_t width = size < 126 ? 0 : size < 65536 ? 2 : 8;

    buffer_add_number(&header, 1, first);
    buffer_add_number(&header, 1,
                      (masks ? 0x80 : 0) | (width == 0   ? size
                                            : width == 2 ? 126
                                                         : 127));
    buffer_add_number(&header, width, size);
    buffer_add_number(&header, masks ? 4 : 0, 0);
    stream_write(peer, buffer_bytes(&header));
}

static void send_frame(struct stream *peer, uint8_t first, const char *text)
{
    send_header(peer, first, strlen(text));
    say(peer, text);
}

static size_t hear_number(struct stream *peer, size_t width)
{
    size_t number = 0;

    AWAIT(buffer_size(&peer->in) >= width);
    struct bytes in = buffer_bytes(&peer->in);
    bytes_take_number(&in, width, &number);
    buffer_consume(&peer->in, width);
    return number;
}

static char *hear_payload(struct stream *peer, uint8_t first)
{
    assert_int_equal(hear_number(peer, 1), first);
    size_t second = hear_number(peer, 1), size = second & 0x7f;
    assert_int_equal(second >> 7, peer == rig.server);
    if (size >= 126)
        size = hear_number(peer, size == 126 ? 2 : 8);
    size_t mask = hear_number(peer, second >> 7 ? 4 : 0);
    char *payload = xcalloc(size + 1, 1);

    for (size_t i = 0; i < size; i++)
        payload[i] = (char)(hear_number(peer, 1) ^ mask >> 8 * (3 - i % 4));
    return payload;
}

static void hear_frame(struct stream *peer, uint8_t first, const char *text)
{
    AUTO_FREE char *payload = hear_payload(peer, first);

    assert_string_equal(payload, text);
}

static void hang_up(void)
{
    drop(&rig.client);
    drop(&rig.server);
    settle();
}

static void expect_close(unsigned code, const char *cause)
{
    struct stream *peers[] = {rig.client, rig.server};

    for (size_t i = 0; i < ARRAY_SIZE(peers); i++) {
        AUTO_FREE char *payload = hear_payload(peers[i], FIN | CLOSE);
        assert_int_equal((uint8_t)payload[0] << 8 | (uint8_t)payload[1], code);
        assert_non_null(strstr(payload + 2, cause));
        hear_end(peers[i], STREAM_CLOSED);
    }
    hang_up();
}

TEST(text_is_held_until_whole_while_control_frames_pass)
{
    upgrade(TALK);
    send_frame(rig.client, TEXT, "caf\xc3");
    send_frame(rig.client, FIN | PING, "there?");
    hear_frame(rig.server, FIN | PING, "there?");
    hear_nothing(rig.server);
    send_frame(rig.client, FIN | MORE, "\xa9");
    hear_frame(rig.server, FIN | TEXT, "café");
    send_frame(rig.client, FIN | TEXT, "");
    hear_frame(rig.server, FIN | TEXT, "");

    send_frame(rig.client, FIN | CLOSE, "\x03\xe8");
    hear_frame(rig.server, FIN | CLOSE, "\x03\xe8");
    send_frame(rig.server, FIN | CLOSE, "\x03\xe8");
    stream_finish(rig.server, STREAM_CLOSED);
    hear_frame(rig.client, FIN | CLOSE, "\x03\xe8");
    hear_end(rig.client, STREAM_CLOSED);
    hang_up();
}

TEST(a_refusal_waits_for_the_end_of_the_servers_frame)
{
    upgrade(LISTEN);
    send_header(rig.server, FIN | TEXT, 6);
    say(rig.server, "one");
    settle();
    send_frame(rig.client, FIN | BINARY_DATA, "passes");
    send_frame(rig.client, FIN | TEXT, "does not");
    settle();
    say(rig.server, "two");
    hear_frame(rig.client, FIN | TEXT, "onetwo");
    hear_frame(rig.server, FIN | BINARY_DATA, "passes");
    expect_close(1008, "WEBSOCKET_TEXT /a not permitted");
}

TEST(bad_frames_get_their_close_codes)
{
    static const struct {
        uint8_t first;
        unsigned size;
        unsigned code;
        const char *cause;
    } cases[] = {
        {FIN | RESERVED | TEXT, 1, 1002, "reserved bit"},
        {FIN | 3, 1, 1002, "reserved opcode"},
        {FIN | 11, 1, 1002, "reserved opcode"},
        {FIN | MORE, 1, 1002, "no message"},
        {PING, 1, 1002, "malformed"},
        {FIN | CLOSE, 1, 1002, "half a code"},
        {FIN | TEXT, 1, 1007, "UTF-8"},
        {FIN | TEXT, 4 * MIB + 1, 1009, "4 MiB"},
        {FIN | BINARY_DATA, 16 * MIB + 1, 1009, "16 MiB"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        upgrade(TALK);
        send_header(rig.client, cases[i].first, cases[i].size);
        say(rig.client, "\xff");
        expect_close(cases[i].code, cases[i].cause);
    }
    upgrade(TALK);
    say(rig.client, "\x81\x01x");
    expect_close(1002, "not masked");
    upgrade(TALK);
    send_frame(rig.client, TEXT, "a");
    send_frame(rig.client, FIN | BINARY_DATA, "b");
    expect_close(1002, "inside another");
}

TEST(a_message_may_reach_its_limits_but_not_pass_them)
{
    upgrade(TALK);
    for (size_t i = 0; i < 4096; i++) {
        send_header(rig.client, i == 0 ? TEXT : i < 4095 ? MORE : FIN, 1024);
        stream_write(rig.client, (struct bytes){filler, 1024});
    }
    AUTO_FREE char *payload = hear_payload(rig.server, FIN | TEXT);
    assert_memory_equal(payload, filler, sizeof(filler));
    for (size_t i = 0; i <= 4096; i++)
        send_header(rig.client, i == 0 ? TEXT : MORE, 0);
    expect_close(1002, "4096 fragments");
}

TEST(only_an_unfinished_message_has_a_deadline)
{
    rig.options.patience.head = 200;
    restart_proxy();
    upgrade(TALK);
    send_frame(rig.client, TEXT, "a");
    send_frame(rig.client, FIN, "b");
    hear_frame(rig.server, FIN | TEXT, "ab");
    usleep(450000);
    hear_nothing(rig.client);
    send_frame(rig.client, TEXT, "a");
    expect_close(1002, "too long");
}

TEST(a_slow_reader_holds_up_the_writer)
{
    for (int side = 0; side < 2; side++) {
        upgrade(TALK);
        struct stream *from = side ? rig.server : rig.client, *to = side ? rig.client : rig.server;
        size_t frames = 0;
        while (stream_backlog(from) == 0) {
            assert_true(frames++ < 4096);
            send_header(from, FIN | TEXT, 65536);
            stream_write(from, (struct bytes){filler, 65536});
            settle();
        }
        for (size_t left = frames * (65536 + (side ? 10 : 14)); left > 0;) {
            AWAIT(buffer_size(&to->in) > 0);
            left -= buffer_size(&to->in);
            buffer_reset(&to->in);
        }
        hear_nothing(to);
        hang_up();
    }
}

TEST(large_messages_take_turns_and_too_many_are_turned_away)
{
    struct stream *clients[32 + 64], *servers[ARRAY_SIZE(clients)];

    for (size_t i = 0; i <= ARRAY_SIZE(clients); i++) {
        upgrade(TALK);
        send_header(rig.client, TEXT, 80000);
        stream_write(rig.client, (struct bytes){filler, 80000});
        settle();
        if (i < ARRAY_SIZE(clients)) {
            clients[i] = TAKE(rig.client);
            servers[i] = TAKE(rig.server);
        }
    }
    expect_close(1013, "too many");
    for (size_t i = ARRAY_SIZE(clients) - 1; i-- > 0;) {
        drop(&clients[i]);
        drop(&servers[i]);
    }
    rig.client = clients[ARRAY_SIZE(clients) - 1];
    rig.server = servers[ARRAY_SIZE(clients) - 1];
    send_frame(rig.client, FIN, "");
    AUTO_FREE char *payload = hear_payload(rig.server, FIN | TEXT);
    assert_int_equal(strlen(payload), 80000);
    hang_up();
}

TEST(a_reload_reaches_open_websockets)
{
    upgrade(TALK);
    send_frame(rig.client, TEXT, "begun before");
    settle();
    load(LISTEN);
    send_frame(rig.client, FIN, ", ended after");
    expect_close(1008, "not permitted");

    upgrade(TALK);
    load(DIRECT_NEIGHBOUR);
    hear_end(rig.client, STREAM_FAILED);

    upgrade(FULL);
    pass(rig.client, rig.server, "unread");
    load(TALK);
    hear_end(rig.client, STREAM_FAILED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(text_is_held_until_whole_while_control_frames_pass),
        RIGGED(a_refusal_waits_for_the_end_of_the_servers_frame),
        RIGGED(bad_frames_get_their_close_codes),
        RIGGED(a_message_may_reach_its_limits_but_not_pass_them),
        RIGGED(only_an_unfinished_message_has_a_deadline),
        RIGGED(a_slow_reader_holds_up_the_writer),
        RIGGED(large_messages_take_turns_and_too_many_are_turned_away),
        RIGGED(a_reload_reaches_open_websockets),
    };

    memset(filler, 'x', sizeof(filler));
    return cmocka_run_group_tests(tests, NULL, NULL);
}
