/* What passes unread when one address serves several names. */
#include <openssl/ssl.h>

#include "http/fixture.h"
#include "http/opening.h"

/* What OpenSSL sends first, cut into records of at most FRAGMENT bytes. */
static struct buffer hello_for(const char *name, size_t fragment)
{
    SSL_CTX *context = must(SSL_CTX_new(TLS_client_method()));
    SSL *tls = must(SSL_new(context));
    struct buffer records = {0};
    struct bytes message;

    SSL_set_bio(tls, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_tlsext_host_name(tls, name);
    SSL_connect(tls);
    message.size = BIO_get_mem_data(SSL_get_wbio(tls), &message.data);
    assert_true(bytes_skip(&message, SSL3_RT_HEADER_LENGTH));
    while (message.size > 0) {
        struct bytes part = bytes_take_at_most(&message, fragment);
        buffer_add_text(&records, "\x16\x03\x01");
        buffer_add_number(&records, 2, part.size);
        buffer_add(&records, part);
    }
    SSL_free(tls);
    SSL_CTX_free(context);
    return records;
}

static void expect_relay_of(struct bytes sent)
{
    accept_server();
    AWAIT(buffer_size(&rig.server->in) >= sent.size);
    assert_memory_equal(buffer_bytes(&rig.server->in).data, sent.data, sent.size);
    buffer_consume(&rig.server->in, sent.size);
}

TEST(hello_is_incomplete_at_every_prefix_and_named_at_its_end)
{
    static const size_t fragments[] = {1, 3, 100, 16384};
    struct name name;

    for (size_t i = 0; i < ARRAY_SIZE(fragments); i++) {
        CLEANUP(buffer_free) struct buffer hello = hello_for("API.test.", fragments[i]);
        for (size_t size = 1; size < buffer_size(&hello); size++)
            assert_int_equal(opening_classify((struct bytes){hello.memory, size}, &name),
                             OPENING_INCOMPLETE);
        assert_int_equal(opening_classify(buffer_bytes(&hello), &name), OPENING_TLS);
        assert_string_equal(name.text, "api.test");
    }
}

TEST(hello_with_two_names_or_a_bad_one_is_malformed)
{
#define NAMED(name) "\0\0\0\x08\0\x06\0\0\x03" name
    static const struct {
        char extensions[25];
        unsigned size;
        enum opening expected;
    } cases[] = {
        {NAMED("a.b"), 12, OPENING_TLS},
        {"", 0, OPENING_TLS_UNNAMED},
        {NAMED("a.b") NAMED("c.d"), 24, OPENING_TLS_MALFORMED},
        {NAMED("a\0b"), 12, OPENING_TLS_MALFORMED},
        {NAMED("a,b"), 12, OPENING_TLS_MALFORMED},
        {NAMED("a.b"), 11, OPENING_TLS_MALFORMED},
    };
    /* A version, the random, and no session, ciphers or compression. */
    static const char start[2 + 32 + 1 + 2 + 1];
    struct name name;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        CLEANUP(buffer_free) struct buffer hello = {0};
        size_t size = sizeof(start) + 2 + cases[i].size;
        buffer_add_text(&hello, "\x16\x03\x01");
        buffer_add_number(&hello, 2, 4 + size);
        buffer_add_number(&hello, 4, SSL3_MT_CLIENT_HELLO << 24 | size);
        buffer_add(&hello, (struct bytes){start, sizeof(start)});
        buffer_add_number(&hello, 2, cases[i].size);
        buffer_add(&hello, (struct bytes){cases[i].extensions, cases[i].size});
        assert_int_equal(opening_classify(buffer_bytes(&hello), &name), cases[i].expected);
    }
}

TEST(direct_name_is_relayed_until_it_becomes_inspected)
{
    CLEANUP(buffer_free) struct buffer hello = hello_for(NEIGHBOUR, 50);
    struct bytes unsent = buffer_bytes(&hello);

    load(READ_ONLY ", " DIRECT_NEIGHBOUR);
    connect_client();
    while (unsent.size > 0) {
        expect_no_dial();
        stream_write(rig.client, bytes_take_at_most(&unsent, 37));
    }
    expect_relay_of(buffer_bytes(&hello));
    expect_event(OSH_PROXY_ALLOW, NEIGHBOUR ":PORT");

    load(FULL ", " DIRECT_NEIGHBOUR);
    pass(rig.server, rig.client, "ciphertext");
    load("{host: " NEIGHBOUR ", port: PORT, protocol: rest, access: full}");
    hear_end(rig.client, STREAM_FAILED);
    expect_event(OSH_PROXY_DENY, NEIGHBOUR ":PORT");
}

TEST(hello_is_not_relayed_for_any_other_name)
{
    static const char *const names[] = {HOST, "host.containers.internal", NULL};

    load(READ_ONLY ", " DIRECT_NEIGHBOUR);
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        CLEANUP(buffer_free) struct buffer hello = hello_for(names[i], 16384);
        connect_client();
        stream_write(rig.client, buffer_bytes(&hello));
        expect_no_dial();
    }
}

TEST(plain_http_has_the_host_of_each_request_checked)
{
    load(DIRECT_NEIGHBOUR);
    send_first("DELETE /a HTTP/1.1\r\nHost: " NEIGHBOUR ":PORT\r\n\r\n");
    pass(rig.server, rig.client, OK);
    say(rig.client, GET);
    expect_refusal(403, "policy_denied");
}

TEST(other_protocols_pass_only_if_no_name_of_the_address_is_inspected)
{
    load(READ_ONLY ", " DIRECT_NEIGHBOUR);
    connect_client();
    say(rig.client, "PING\r\n");
    expect_refusal(403, "unsupported_l7_protocol");
    expect_no_dial();

    load(DIRECT_NEIGHBOUR);
    send_first("PING\r\n");
    stream_finish(rig.client, STREAM_CLOSED);
    hear_end(rig.server, STREAM_CLOSED);
    pass(rig.server, rig.client, "+PONG\r\n");
    stream_finish(rig.server, STREAM_CLOSED);
    hear_end(rig.client, STREAM_CLOSED);
}

TEST(server_may_speak_first_only_if_no_name_of_the_address_is_inspected)
{
    rig.options.patience =
        (struct patience){.silence = 1, .head = 20, .dial = 9000, .linger = 9000};
    restart_proxy();
    load(READ_ONLY ", " DIRECT_NEIGHBOUR);
    connect_client();
    expect_refusal(403, "unsupported_l7_protocol");
    expect_no_dial();

    load(DIRECT_NEIGHBOUR);
    connect_client();
    accept_server();
    pass(rig.server, rig.client, "220 ready\r\n");
    pass(rig.client, rig.server, "QUIT\r\n");
}

TEST(waiting_before_speaking_does_not_escape_the_check)
{
    rig.options.patience.silence = 1;
    restart_proxy();
    load(DIRECT_NEIGHBOUR);
    connect_client();
    accept_server();
    say(rig.client, GET);
    expect_refusal(403, "policy_denied");
    hear_end(rig.server, STREAM_CLOSED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(hello_is_incomplete_at_every_prefix_and_named_at_its_end),
        RIGGED(hello_with_two_names_or_a_bad_one_is_malformed),
        RIGGED(direct_name_is_relayed_until_it_becomes_inspected),
        RIGGED(hello_is_not_relayed_for_any_other_name),
        RIGGED(plain_http_has_the_host_of_each_request_checked),
        RIGGED(other_protocols_pass_only_if_no_name_of_the_address_is_inspected),
        RIGGED(server_may_speak_first_only_if_no_name_of_the_address_is_inspected),
        RIGGED(waiting_before_speaking_does_not_escape_the_check),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
