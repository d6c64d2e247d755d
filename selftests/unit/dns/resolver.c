/* The resolver between a client, a nameserver and an oshd that the test plays, over loopback. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <time.h>

#include "base/text.h"
#include "dns/message.h"
#include "dns/server.h"
#include "yaml/policy_file.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define RIGGED(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define STAND_IN "240.111.0.9"

static struct {
    struct event_base *base;
    struct bindings *bindings;
    struct resolver *resolver;
    struct dns_server *server;
    struct policy_file policy;
    int client, nameserver;
    char *nameserver_address;
    struct answer upstream_answer;
    struct osh_address real[2];
    size_t upstream_questions, announcements;
    struct osh_proxy_name announced;
} rig;

struct reply {
    size_t code, count, ttl;
    bool truncated;
    struct address_text first;
};

static struct osh_address address_of(const char *text)
{
    struct osh_address address;

    assert_true(address_parse(text, &address));
    return address;
}

static void serve_as_nameserver(void)
{
    CLEANUP(buffer_free) struct buffer packet = {0};
    struct sockaddr_in peer;
    struct question question;
    char data[NS_PACKETSZ];
    ssize_t size = recvfrom(rig.nameserver, data, sizeof(data), 0, (struct sockaddr *)&peer,
                            &(socklen_t){sizeof(peer)});

    if (size < 0 || !question_parse((struct bytes){data, size}, &question))
        return;
    rig.upstream_questions++;
    answer_write(&question, &rig.upstream_answer, NS_PACKETSZ, &packet);
    sendto(rig.nameserver, packet.memory, buffer_size(&packet), 0, (struct sockaddr *)&peer,
           sizeof(peer));
}

static void turn(time_t started)
{
    assert_true(time(NULL) < started + 20);
    event_base_loop(rig.base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
    serve_as_nameserver();
}

static bool announce(void *context, const struct osh_proxy_name *record)
{
    (void)context;
    rig.announcements++;
    rig.announced = *record;
    return true;
}

static void await_announcement(size_t number, const char *name, size_t addresses)
{
    for (time_t started = time(NULL); rig.announcements < number;)
        turn(started);
    assert_string_equal(rig.announced.name, name);
    assert_int_equal(rig.announced.count, addresses);
}

/* oshd's answer to the latest announcement: this one address, or with NULL the same ones. */
static void answer_with(const char *address)
{
    struct osh_proxy_name record = rig.announced;

    if (address) {
        record.count = 1;
        record.addresses[0] = address_of(address);
    }
    resolver_take_answer(rig.resolver, &record);
}

/* A '|' in NAME stands for a dot inside a label. */
static struct buffer question_for(const char *name, ns_type type)
{
    struct buffer packet = {0};

    buffer_add_number(&packet, 6, 0x123401000001);
    buffer_add_number(&packet, 6, 0);
    for (struct bytes rest = bytes_of(name); rest.size > 0; bytes_skip(&rest, 1)) {
        struct bytes label = bytes_take_before(&rest, ".");
        buffer_add_number(&packet, 1, label.size);
        for (size_t i = 0; i < label.size; i++)
            buffer_add_number(&packet, 1, label.data[i] == '|' ? '.' : label.data[i]);
    }
    buffer_add_number(&packet, 5, type << 16 | ns_c_in);
    return packet;
}

static void ask(const char *name, ns_type type)
{
    CLEANUP(buffer_free) struct buffer packet = question_for(name, type);

    assert_true(send(rig.client, packet.memory, buffer_size(&packet), 0) > 0);
}

static struct reply reply_parse(struct bytes packet)
{
    struct reply reply = {0};
    struct bytes label = {0}, data = {0};
    size_t id = 0, flags = 0, questions = 0;

    assert_true(bytes_take_number(&packet, 2, &id) && bytes_take_number(&packet, 2, &flags) &&
                bytes_take_number(&packet, 2, &questions) &&
                bytes_take_number(&packet, 2, &reply.count) && bytes_skip(&packet, 4));
    assert_int_equal(id, 0x1234);
    reply.code = flags & 0xf;
    reply.truncated = flags & 0x200;
    while (questions > 0 && bytes_take_counted(&packet, 1, &label) && label.size > 0)
        continue;
    assert_true(bytes_skip(&packet, questions * NS_QFIXEDSZ));
    for (size_t i = 0; i < reply.count; i++) {
        assert_true(bytes_skip(&packet, 6) && bytes_take_number(&packet, 4, &reply.ttl) &&
                    bytes_take_counted(&packet, 2, &data));
        if (i == 0)
            evutil_inet_ntop(data.size == 4 ? AF_INET : AF_INET6, data.data, reply.first.text,
                             sizeof(reply.first.text));
    }
    assert_int_equal(packet.size, 0);
    return reply;
}

static struct reply expect(ns_rcode code, const char *first)
{
    char data[NS_PACKETSZ + 1];
    ssize_t size;

    for (time_t started = time(NULL); (size = recv(rig.client, data, sizeof(data), 0)) < 0;)
        turn(started);
    assert_true(size <= NS_PACKETSZ);
    struct reply reply = reply_parse((struct bytes){data, size});
    assert_int_equal(reply.code, code);
    assert_string_equal(reply.first.text, first);
    return reply;
}

static void load(const char *host)
{
    AUTO_FREE char *text = xformat("version: 1\nnetwork_policies:\n  rule:\n"
                                   "    endpoints: [{host: %s, port: 443}]\n"
                                   "    binaries: [{path: /usr/bin/curl}]\n",
                                   host);
    struct error error;

    policy_file_clear(&rig.policy);
    if (policy_file_parse("test", text, strlen(text), &rig.policy, &error) < 0)
        fail_msg("%s", error.message);
    resolver_set_policy(rig.resolver, rig.policy.policy);
}

static int bind_udp(struct sockaddr_in *address)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);

    if (fd < 0)
        abort();
    *address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    assert_return_code(bind(fd, (struct sockaddr *)address, sizeof(*address)), errno);
    getsockname(fd, (struct sockaddr *)address, &(socklen_t){sizeof(*address)});
    return fd;
}

static int set_up(void **state)
{
    struct sockaddr_in address;

    (void)state;
    memset(&rig, 0, sizeof(rig));
    rig.base = must(event_base_new());
    rig.bindings = bindings_new();
    rig.nameserver = bind_udp(&address);
    rig.nameserver_address = xformat("127.0.0.1:%u", ntohs(address.sin_port));
    rig.real[0] = address_of("192.0.2.1");
    rig.real[1] = address_of("2001:db8::1");
    rig.upstream_answer = (struct answer){ns_r_noerror, 3600, rig.real, ARRAY_SIZE(rig.real), 0};
    rig.resolver = resolver_new(&(struct resolver_options){
        rig.base, rig.bindings, rig.nameserver_address, announce, NULL, NULL});
    rig.server = dns_server_new(rig.base, rig.resolver);
    rig.client = bind_udp(&address);
    dns_server_add_udp(rig.server, bind_udp(&address));
    assert_return_code(connect(rig.client, (struct sockaddr *)&address, sizeof(address)), errno);
    load("api.test");
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    dns_server_free(rig.server);
    resolver_free(rig.resolver);
    bindings_free(rig.bindings);
    policy_file_clear(&rig.policy);
    event_base_free(rig.base);
    free(rig.nameserver_address);
    close(rig.client);
    close(rig.nameserver);
    return 0;
}

TEST(both_families_share_one_lookup_and_wait_for_the_daemon)
{
    ask("API.test", ns_t_a);
    ask("api.test", ns_t_aaaa);
    await_announcement(1, "api.test", 2);
    assert_int_equal(recv(rig.client, &(char){0}, 1, 0), -1);
    assert_false(bindings_hold(rig.bindings, "api.test", &rig.real[0]));

    answer_with(NULL);
    assert_int_equal(expect(ns_r_noerror, "192.0.2.1").ttl, 30);
    expect(ns_r_noerror, "2001:db8::1");
    assert_true(bindings_hold(rig.bindings, "api.test", &rig.real[1]));
    ask("api.test", ns_t_a);
    expect(ns_r_noerror, "192.0.2.1");
    assert_int_equal(rig.upstream_questions, 2);
    assert_int_equal(rig.announcements, 1);
}

TEST(client_hears_only_what_the_daemon_answers)
{
    ask("api.test", ns_t_a);
    await_announcement(1, "api.test", 2);
    rig.announced.count = 0;
    answer_with(NULL);
    expect(ns_r_servfail, "");

    ask("api.test", ns_t_a);
    await_announcement(2, "api.test", 2);
    answer_with(STAND_IN);
    assert_int_equal(expect(ns_r_noerror, STAND_IN).ttl, 0);
}

TEST(unlisted_name_goes_upstream_only_once_a_policy_lists_it)
{
    ask("other.test", ns_t_a);
    await_announcement(1, "other.test", 0);
    answer_with(STAND_IN);
    expect(ns_r_noerror, STAND_IN);
    ask("other.test", ns_t_aaaa);
    expect(ns_r_noerror, "::ffff:" STAND_IN);
    assert_int_equal(rig.upstream_questions, 0);

    load("other.test");
    ask("other.test", ns_t_a);
    await_announcement(2, "other.test", 2);
}

TEST(lookup_begun_under_an_old_policy_is_not_shared)
{
    ask("other.test", ns_t_a);
    await_announcement(1, "other.test", 0);
    load("other.test");
    ask("other.test", ns_t_a);
    await_announcement(2, "other.test", 2);
}

TEST(host_loopback_is_never_looked_up)
{
    load("host.openshell.internal");
    ask("host.openshell.internal", ns_t_a);
    await_announcement(1, "host.openshell.internal", 0);
    assert_int_equal(rig.upstream_questions, 0);
}

TEST(missing_name_and_failing_nameserver_are_told_apart)
{
    rig.upstream_answer = (struct answer){.code = ns_r_servfail};
    ask("api.test", ns_t_a);
    expect(ns_r_servfail, "");

    rig.upstream_answer.code = ns_r_nxdomain;
    rig.upstream_questions = 0;
    ask("api.test", ns_t_a);
    expect(ns_r_nxdomain, "");
    assert_int_equal(rig.upstream_questions, 2);
    assert_int_equal(rig.announcements, 0);
}

TEST(some_questions_reach_neither_the_nameserver_nor_the_daemon)
{
    static const struct {
        const char *name;
        ns_type type;
        ns_rcode code;
        const char *address;
    } cases[] = {
        {"localhost", ns_t_a, ns_r_noerror, "127.0.0.1"},
        {"app.LOCALHOST", ns_t_aaaa, ns_r_noerror, "::1"},
        {"api.test", ns_t_txt, ns_r_noerror, ""},
        {"api.test", ns_t_any, ns_r_noerror, ""},
        {"api|test", ns_t_a, ns_r_nxdomain, ""},
        {"a b.test", ns_t_a, ns_r_nxdomain, ""},
        {"\x1b[2J.test", ns_t_a, ns_r_nxdomain, ""},
        {"10.0.0.1", ns_t_a, ns_r_nxdomain, ""},
        {"", ns_t_a, ns_r_nxdomain, ""},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        ask(cases[i].name, cases[i].type);
        expect(cases[i].code, cases[i].address);
    }
    assert_int_equal(rig.upstream_questions + rig.announcements, 0);
}

TEST(cut_off_question_is_a_format_error)
{
    CLEANUP(buffer_free) struct buffer packet = question_for("api.test", ns_t_a);

    for (size_t size = 1; size < buffer_size(&packet); size++) {
        send(rig.client, packet.memory, size, 0);
        if (size >= NS_HFIXEDSZ)
            expect(ns_r_formerr, "");
    }
}

TEST(what_udp_cannot_hold_is_flagged_and_comes_whole_over_tcp)
{
    CLEANUP(buffer_free) struct buffer packet = question_for("api.test", ns_t_aaaa), got = {0};
    uint16_t size = htons(buffer_size(&packet));
    struct bytes message = {0};
    int pair[2];

    ask("api.test", ns_t_aaaa);
    await_announcement(1, "api.test", 2);
    for (rig.announced.count = 0; rig.announced.count < OSH_NAME_ADDRESSES_MAX;)
        rig.announced.addresses[rig.announced.count++] = rig.real[1];
    answer_with(NULL);
    assert_true(expect(ns_r_noerror, "2001:db8::1").truncated);

    assert_return_code(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), errno);
    AUTO_CLOSE int client = pair[0];
    dns_server_add_connection(rig.server, pair[1]);
    for (int i = 0; i < 2; i++) {
        send(client, &size, sizeof(size), 0);
        turn(time(NULL));
        send(client, packet.memory, buffer_size(&packet), 0);
    }
    shutdown(client, SHUT_WR);
    for (time_t started = time(NULL);; turn(started)) {
        ssize_t more = recv(client, buffer_reserve(&got, 512), 512, 0);
        if (more == 0)
            break;
        buffer_commit(&got, more > 0 ? more : 0);
    }
    struct bytes replies = buffer_bytes(&got);
    for (int i = 0; i < 2; i++) {
        assert_true(bytes_take_counted(&replies, 2, &message));
        assert_int_equal(reply_parse(message).count, OSH_NAME_ADDRESSES_MAX);
    }
}

TEST(pending_lookups_are_bounded)
{
    for (size_t i = 1; i <= RESOLVER_LOOKUPS_MAX; i++) {
        AUTO_FREE char *name = xformat("n%zu.test", i);
        ask(name, ns_t_a);
        await_announcement(i, name, 0);
    }
    ask("more.test", ns_t_a);
    expect(ns_r_servfail, "");

    answer_with(STAND_IN);
    expect(ns_r_noerror, STAND_IN);
    ask("more.test", ns_t_a);
    await_announcement(RESOLVER_LOOKUPS_MAX + 1, "more.test", 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(both_families_share_one_lookup_and_wait_for_the_daemon),
        RIGGED(client_hears_only_what_the_daemon_answers),
        RIGGED(unlisted_name_goes_upstream_only_once_a_policy_lists_it),
        RIGGED(lookup_begun_under_an_old_policy_is_not_shared),
        RIGGED(host_loopback_is_never_looked_up),
        RIGGED(missing_name_and_failing_nameserver_are_told_apart),
        RIGGED(some_questions_reach_neither_the_nameserver_nor_the_daemon),
        RIGGED(cut_off_question_is_a_format_error),
        RIGGED(what_udp_cannot_hold_is_flagged_and_comes_whole_over_tcp),
        RIGGED(pending_lookups_are_bounded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
