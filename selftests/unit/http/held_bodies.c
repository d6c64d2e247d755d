/* Bodies that are read before the verdict, with the middleware as the one that asks for them. */
#include "http/fixture.h"

#define POST "POST /a HTTP/1.1\r\n" HOST_LINE
#define KEY "sk-0123456789abcdef"
#define REDACTING(more)                                               \
    "network_middlewares: {keys: {middleware: openshell/regex, " more \
    "endpoints: {include: [" HOST "]}}}\n"

TEST(server_hears_nothing_until_the_body_has_passed)
{
    load_with(FULL, REDACTING(""));
    connect_client();
    say(rig.client, POST "Transfer-Encoding: chunked\r\n\r\n6\r\na sk-0\r\n");
    expect_no_dial();
    say(rig.client, "11\r\n123456789abcdef b\r\n0\r\nContent-Encoding: gzip\r\n\r\n");
    accept_server();
    hear(rig.server, POST "Content-Length: 14\r\n\r\na [REDACTED] b");
    hear_nothing(rig.server);
    pass(rig.server, rig.client, OK);
    pass(rig.client, rig.server, POST "Content-Length: 4\r\n\r\nsk-1");
    assert_non_null(
        strstr(expect_event(OSH_PROXY_ALLOW, "POST http://" HOST ":PORT/a")->reason, "redacted"));
}

TEST(client_that_waits_to_be_asked_is_asked_by_the_proxy)
{
    load_with(FULL, REDACTING(""));
    connect_client();
    say(rig.client, POST "Expect: 100-continue\r\nContent-Length: 2\r\n\r\n");
    hear(rig.client, "HTTP/1.1 100 Continue\r\n\r\n");
    say(rig.client, "hi");
    accept_server();
    hear(rig.server, POST "Content-Length: 2\r\n\r\nhi");
}

static const struct {
    const char *request, *why;
} unreadable[] = {
    {POST "Content-Length: 1\r\n\r\n\xff", "not UTF-8"},
    {POST "Content-Encoding: gzip\r\nContent-Length: 1\r\n\r\nx", "Content-Encoding"},
    {POST "Content-Length: 262145\r\n\r\n" KEY, "larger than 256 KiB"},
    {POST "Content-Type: application/grpc+proto\r\nTransfer-Encoding: chunked\r\n\r\n", "gRPC"},
};

TEST(unreadable_body_is_refused_unless_the_middleware_fails_open)
{
    for (size_t i = 0; i < ARRAY_SIZE(unreadable); i++) {
        load_with(FULL, REDACTING(""));
        connect_client();
        say(rig.client, unreadable[i].request);
        expect_refusal(403, unreadable[i].why);
        expect_no_dial();
        load_with(FULL, REDACTING("on_error: fail_open, "));
        send_first(unreadable[i].request);
    }
}

TEST(chunks_past_the_limit_are_refused_or_pass_whole)
{
    const size_t size = 400000;
    AUTO_FREE char *request = xformat(
        POST "Transfer-Encoding: chunked\r\n\r\n%zx\r\n%*s\r\n0\r\n\r\n", size, (int)size, "");
    size_t spaces = 0;

    load_with(FULL, REDACTING(""));
    connect_client();
    say(rig.client, request);
    expect_refusal(403, "larger than 256 KiB\",\"policy\":\"rule\"");

    load_with(FULL, REDACTING("on_error: fail_open, "));
    connect_client();
    say(rig.client, request);
    accept_server();
    hear(rig.server, POST "Transfer-Encoding: chunked\r\n\r\n");
    while (spaces < size) {
        AWAIT(buffer_size(&rig.server->in) > 0);
        struct bytes heard = buffer_bytes(&rig.server->in);
        for (size_t i = 0; i < heard.size; i++)
            spaces += heard.data[i] == ' ';
        buffer_reset(&rig.server->in);
    }
    assert_int_equal(spaces, size);
}

TEST(body_that_ends_early_is_refused)
{
    load_with(FULL, REDACTING(""));
    connect_client();
    say(rig.client, POST "Content-Length: 9\r\n\r\nhalf");
    stream_finish(rig.client, STREAM_CLOSED);
    expect_refusal(400, "the body is incomplete");
    expect_no_dial();
}

TEST(new_middleware_ends_an_upload_that_it_has_not_seen)
{
    load(FULL);
    send_first(POST "Content-Length: 99\r\n\r\nstart");
    load_with(FULL, REDACTING(""));
    hear_end(rig.server, STREAM_FAILED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(server_hears_nothing_until_the_body_has_passed),
        RIGGED(client_that_waits_to_be_asked_is_asked_by_the_proxy),
        RIGGED(unreadable_body_is_refused_unless_the_middleware_fails_open),
        RIGGED(chunks_past_the_limit_are_refused_or_pass_whole),
        RIGGED(body_that_ends_early_is_refused),
        RIGGED(new_middleware_ends_an_upload_that_it_has_not_seen),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
