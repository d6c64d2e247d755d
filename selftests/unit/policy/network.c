#include "policy/request.h"
#include "policy_text.h"

#define PUBLIC "93.184.216.34"
#define PRIVATE "10.1.2.3"
#define LOOPBACK_NAME "host.openshell.internal"

static const char *const curl[] = {"/bin/curl", "/bin/agent"};

static struct decision connect_to(const struct policy *policy, const char *host, uint16_t port,
                                  const char *address_text)
{
    struct osh_address address;

    assert_true(address_parse(address_text, &address));
    return policy_decide_connection(policy, &(struct connection){curl, 2, host, port, &address});
}

static enum verdict dial(const char *text, const char *host, uint16_t port, const char *address)
{
    AUTO_POLICY file = load(text);

    return connect_to(file.policy, host, port, address).verdict;
}

static struct decision send_to(const struct policy *policy, const char *method, const char *raw)
{
    CLEANUP(request_target_clear) struct request_target target = {0};
    struct error error;

    require(request_target_parse(raw, strlen(raw), &target, &error) == 0, "%s", error.message);
    return policy_decide_request(policy, &(struct connection){curl, 2, "api.test", 443, NULL},
                                 &(struct http_request){.method = method, .target = &target});
}

static enum verdict ask(const char *text, const char *method, const char *raw)
{
    AUTO_POLICY file = load(text);

    return send_to(file.policy, method, raw).verdict;
}

#define assert_allowed(verdict) assert_int_equal(verdict, VERDICT_ALLOW)
#define assert_denied(verdict) assert_int_equal(verdict, VERDICT_DENY)

TEST(a_denial_says_which_of_host_binary_and_address_was_wrong)
{
    AUTO_POLICY file =
        load(RULES(RULE("web", "host: '*.web.test', port: 443") RULE_FOR("git", "/bin/git", API)));
    struct decision unlisted = connect_to(file.policy, "a.web.test", 80, PUBLIC);
    struct decision binary = connect_to(file.policy, "api.test", 443, PUBLIC);
    struct decision address = connect_to(file.policy, "a.web.test", 443, PRIVATE);

    assert_allowed(connect_to(file.policy, "a.web.test", 443, PUBLIC).verdict);
    assert_denied(unlisted.verdict | binary.verdict | address.verdict);
    assert_string_equal(unlisted.reason, "no rule lists a.web.test:80");
    assert_string_equal(binary.reason,
                        "rule git allows api.test:443, but not for this binary; list /bin/curl");
    assert_string_equal(binary.error, "policy_denied");
    assert_string_equal(address.error, "ssrf_denied");
    assert_contains(address.reason, PRIVATE);
}

TEST(an_ancestor_passes_on_its_rights_and_the_smallest_key_is_reported)
{
    AUTO_POLICY file =
        load(RULES(RULE("z", API) RULE_FOR("b", "/bin/a*", API) RULE_FOR("a", "/bin/git", API)));

    assert_string_equal(connect_to(file.policy, "api.test", 443, PUBLIC).rule, "b");
}

TEST(a_rule_without_binaries_allows_nobody)
{
    AUTO_POLICY file =
        load(RULES("  r: {endpoints: [{" API "}]}\n" RULE("s", "host: b.test, port: 1")));

    assert_denied(connect_to(file.policy, "api.test", 443, PUBLIC).verdict);
    assert_false(policy_lists_name(file.policy, "api.test"));
    assert_true(policy_lists_name(file.policy, "b.test"));
    assert_false(policy_lists_name(file.policy, "c.test"));
}

TEST(limits_on_requests_imply_inspection_and_full_access_does_not)
{
    const char *inspected[] = {
        ENDPOINT(API "access: read-only"),
        ENDPOINT(API "rules: [allow: {method: GET, path: /}]"),
        ENDPOINT(API "access: full, protocol: REST"),
        ENDPOINT(API "access: full, deny_rules: [{method: GET, path: /}]"),
        ENDPOINT(API "access: full, path: /a"),
        RULES(RULE("a", API) RULE("b", API "access: read-only")),
        ENDPOINT(API) "network_middlewares: {m: {middleware: x, endpoints: {include: ['**']}}}",
    };

    for (size_t i = 0; i < ARRAY_SIZE(inspected); i++)
        assert_int_equal(dial(inspected[i], "api.test", 443, PUBLIC), VERDICT_INSPECT);
    assert_allowed(dial(ENDPOINT(API "access: full"), "api.test", 443, PUBLIC));
    assert_allowed(dial(ENDPOINT(API "protocol: tcp"), "api.test", 443, PUBLIC));
}

TEST(no_endpoint_reaches_a_blocked_or_made_up_address)
{
    const char *addresses[] = {
        "127.0.0.1", "::ffff:127.9.9.9", "169.254.169.254",    "0.0.0.0",     "::1",
        "::",        "fe80::1",          "64:ff9b::a9fe:a9fe", "240.111.0.1", "240.111.9.9"};

    for (size_t i = 0; i < ARRAY_SIZE(addresses); i++)
        assert_denied(dial(ENDPOINT(API), "api.test", 443, addresses[i]));
    assert_denied(dial(ENDPOINT("host: 127.0.0.1, port: 80"), "127.0.0.1", 80, "127.0.0.1"));
    assert_allowed(dial(ENDPOINT(API), "api.test", 443, PRIVATE));
}

TEST(a_wildcard_reaches_private_addresses_only_through_allowed_ips)
{
    const char *addresses[] = {PRIVATE,       "172.31.0.1",      "192.168.0.1", "100.127.0.1",
                               "192.0.0.1",   "192.0.2.1",       "198.19.0.1",  "198.51.100.1",
                               "203.0.113.1", "255.255.255.255", "fd00::1",     "64:ff9b::a00:1"};
    const char *open = ENDPOINT("host: '**.a.test', port: 443");
    const char *listed = ENDPOINT("host: '**.a.test', port: 443, allowed_ips: [10.1.0.0/16]");

    for (size_t i = 0; i < ARRAY_SIZE(addresses); i++)
        assert_denied(dial(open, "x.y.a.test", 443, addresses[i]));
    assert_allowed(dial(open, "x.y.a.test", 443, "2606:4700::1"));
    assert_allowed(dial(listed, "x.a.test", 443, PRIVATE));
    assert_denied(dial(listed, "x.a.test", 443, PUBLIC));
}

TEST(control_plane_ports_are_open_to_public_wildcards_alone)
{
    assert_denied(dial(ENDPOINT("host: k.a.test, port: 6443"), "k.a.test", 6443, PUBLIC));
    assert_denied(dial(ENDPOINT("allowed_ips: [10.1.2.3], port: 2379"), PRIVATE, 2379, PRIVATE));
    assert_allowed(dial(ENDPOINT("host: '*.a.test', port: 6443"), "k.a.test", 6443, PUBLIC));
}

TEST(an_address_is_matched_as_text_in_one_spelling)
{
    const char *literal = ENDPOINT("host: '[::FFFF:a01:203]', port: 80");
    const char *hostless = ENDPOINT("allowed_ips: [10.1.0.0/16], port: 80");

    assert_allowed(dial(literal, PRIVATE, 80, PRIVATE));
    assert_denied(dial(literal, PRIVATE, 80, "10.1.2.4"));
    assert_denied(dial(literal, "a.test", 80, PRIVATE));
    assert_allowed(dial(hostless, PRIVATE, 80, PRIVATE));
    assert_allowed(dial(hostless, "a.test", 80, PRIVATE));
    assert_denied(dial(hostless, "10.2.0.1", 80, "10.2.0.1"));
}

TEST(the_hosts_loopback_takes_its_exact_name)
{
    const char *exact = ENDPOINT("host: " LOOPBACK_NAME ", ports: [80, 6443]");
    const char *others[] = {ENDPOINT("host: '*.openshell.internal', port: 80"),
                            ENDPOINT("allowed_ips: [240.111.0.0/16], port: 80")};

    assert_allowed(dial(exact, LOOPBACK_NAME, 80, "240.111.0.1"));
    assert_denied(dial(exact, LOOPBACK_NAME, 6443, "240.111.0.1"));
    assert_denied(dial(exact, LOOPBACK_NAME, 80, PUBLIC));
    for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
        assert_denied(dial(others[i], LOOPBACK_NAME, 80, "240.111.0.1"));
        assert_denied(dial(others[i], "240.111.0.1", 80, "240.111.0.1"));
    }
}

TEST(a_choice_of_address_cannot_skip_inspection)
{
    const char *under_wildcard = RULES(RULE("a", "host: '*.a.test', port: 443, access: read-only")
                                           RULE("b", "host: x.a.test, ports: [22, 443]"));
    const char *under_name = RULES(RULE("a", "host: '*.a.test', port: 6443")
                                       RULE("b", "host: x.a.test, port: 6443, access: read-only"));

    assert_int_equal(dial(under_wildcard, "x.a.test", 443, PUBLIC), VERDICT_INSPECT);
    assert_denied(dial(under_wildcard, "x.a.test", 443, PRIVATE));
    assert_allowed(dial(under_wildcard, "x.a.test", 22, PRIVATE));
    assert_denied(dial(under_name, "x.a.test", 6443, PUBLIC));
}

TEST(a_quarantined_host_is_denied_whatever_allows_it)
{
    assert_denied(
        dial(ENDPOINT(API) "osh: {quarantine: {hosts: ['**.test']}}", "api.test", 443, PUBLIC));
}

TEST(presets_grant_their_methods)
{
    const char *methods[] = {"GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE", "PURGE"};

    for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
        assert_int_equal(ask(ENDPOINT(API "access: read-only"), methods[i], "/"),
                         i < 3 ? VERDICT_ALLOW : VERDICT_DENY);
        assert_int_equal(ask(ENDPOINT(API "access: read-write"), methods[i], "/"),
                         i < 6 ? VERDICT_ALLOW : VERDICT_DENY);
        assert_allowed(ask(ENDPOINT(API "access: full, protocol: rest"), methods[i], "/"));
    }
}

TEST(a_deny_rule_beats_every_allow_of_the_same_caller)
{
    AUTO_POLICY file = load(RULES(
        RULE("a", API "rules: [allow: {method: get, path: '/**'}]")
            RULE("b", API
                 "access: full, path: /admin/**, deny_rules: [{method: GET, path: '/admin/**'}]")
                RULE_FOR("c", "/bin/git",
                         API "access: full, deny_rules: [{method: '*', path: '**'}]")));
    struct decision denied = send_to(file.policy, "HEAD", "/x/../%61dmin");

    assert_denied(denied.verdict);
    assert_string_equal(denied.rule, "b");
    assert_string_equal(denied.reason, "HEAD /admin blocked by deny rule");
    assert_allowed(send_to(file.policy, "HEAD", "/administer").verdict);
    assert_string_equal(send_to(file.policy, "POST", "/x").reason,
                        "POST /x not permitted by policy");
}

TEST(an_uninspected_endpoint_adds_nothing_to_an_inspected_one)
{
    assert_denied(ask(RULES(RULE("a", API) RULE("b", API "access: read-only")), "POST", "/"));
    assert_allowed(ask(ENDPOINT(API), "POST", "/"));
    assert_denied(ask(POLICY(""), "GET", "/"));
}

TEST(an_allow_needs_every_value_of_a_query_key_and_a_deny_needs_one)
{
    const char *text =
        ENDPOINT(API "rules: [allow: {method: GET, path: /, query: {s: {any: [a b, 'v*']}}}], "
                     "deny_rules: [{method: GET, path: /, query: {x: 'no*'}}]");

    assert_allowed(ask(text, "GET", "/?s=a+b&%73=v1&free=1&x=yes"));
    assert_denied(ask(text, "GET", "/"));
    assert_denied(ask(text, "GET", "/?s=v1&s=other"));
    assert_denied(ask(text, "GET", "/?s=v1.2"));
    assert_denied(ask(text, "GET", "/?s=a+b%00"));
    assert_denied(ask(text, "GET", "/?s=v&x=yes&x=no.really"));
    assert_denied(ask(text, "GET", "/?s=v&%78=no%00"));
}

TEST(the_most_specific_path_sets_the_mode)
{
    const char *text = RULES(RULE("a", API "access: read-only, path: /v1/**") RULE(
        "b", API "access: read-only, path: /v1/beta/**, enforcement: audit"));

    assert_int_equal(ask(text, "POST", "/v1/beta"), VERDICT_AUDIT);
    assert_denied(ask(text, "POST", "/v1/x"));
    assert_allowed(ask(text, "GET", "/v1/x"));
}

TEST(audit_does_not_cover_a_path_that_none_of_several_endpoints_has)
{
#define AUDITED(key) RULE(key, API "access: read-only, enforcement: audit, path: /" key)
    assert_int_equal(ask(RULES(AUDITED("a")), "GET", "/x"), VERDICT_AUDIT);
    assert_denied(ask(RULES(AUDITED("a") AUDITED("b")), "GET", "/x"));
}

TEST(an_encoded_slash_needs_its_flag_in_either_mode)
{
    AUTO_POLICY file = load(ENDPOINT(API "access: read-only, enforcement: audit"));
    struct decision decision = send_to(file.policy, "GET", "/a%2fb");

    assert_denied(decision.verdict);
    assert_contains(decision.reason, "allow_encoded_slash");
    assert_allowed(
        ask(ENDPOINT(API "access: read-only, allow_encoded_slash: true"), "GET", "/a%2fb"));
}

TEST(graphql_overrules_rest_but_leaves_an_upgrade_to_a_closer_websocket)
{
    AUTO_POLICY file =
        load(RULES(RULE("a", API "access: full, protocol: rest, path: /g/rest")
                       RULE("b", API "protocol: graphql, access: full, path: /g/**")
                           RULE("c", API "protocol: websocket, access: full, path: /g/ws")));
    struct connection connection = {curl, 2, "api.test", 443, NULL};
    struct request_target rest = {.path = "/g/rest"}, websocket = {.path = "/g/ws"};
    struct http_request post = {"POST", &rest, .has_body = true};
    struct http_request upgrade = {"GET", &rest, .asks_upgrade = true};

    assert_denied(policy_decide_request(file.policy, &connection, &post).verdict);
    assert_denied(policy_decide_request(file.policy, &connection, &upgrade).verdict);
    post.target = upgrade.target = &websocket;
    assert_denied(policy_decide_request(file.policy, &connection, &post).verdict);
    assert_allowed(policy_decide_request(file.policy, &connection, &upgrade).verdict);
}

static void add_random_path(unsigned *seed, size_t choices, struct buffer *text)
{
    static const char *const segments[] = {"/a", "/ab", "/b", "/*", "/a*", "/**", "/{a,b}"};

    for (int depth = 1 + rand_r(seed) % 3; depth > 0; depth--)
        buffer_add_text(text, segments[rand_r(seed) % choices]);
}

TEST(many_rules_decide_as_each_would_alone)
{
    unsigned seed = 7;
    size_t verdicts[2] = {0};

    for (int round = 0; round < 200; round++) {
        CLEANUP(buffer_free) struct buffer rules = {0}, path = {0};
        for (int i = 0; i < 8; i++) {
            buffer_add_text(&rules, "allow: {method: GET, path: '");
            add_random_path(&seed, 7, &rules);
            buffer_add_text(&rules, "'}, ");
        }
        AUTO_FREE char *text = xformat(ENDPOINT(API "rules: [%.*s]"), (int)buffer_size(&rules),
                                       buffer_bytes(&rules).data);
        AUTO_POLICY file = load(text);
        const struct matchers *allow = &file.policy->rules[0].endpoints[0].allow;
        for (int i = 0; i < 20; i++) {
            bool expected = false;
            buffer_reset(&path);
            add_random_path(&seed, 3, &path);
            buffer_add_number(&path, 1, 0);
            for (size_t j = 0; j < allow->count; j++)
                expected |= glob_matches(&allow->items[j].path, path.memory);
            assert_int_equal(send_to(file.policy, "GET", path.memory).verdict == VERDICT_ALLOW,
                             expected);
            verdicts[expected]++;
        }
    }
    assert_true(verdicts[false] > 500 && verdicts[true] > 500);
}

/* The kernel's tables are filled from these three calls, without the index. */
static enum verdict decide_as_the_kernel(const struct policy *policy, const char *host,
                                         uint16_t port, const char *address_text, bool *is_covered)
{
    enum verdict verdict = VERDICT_DENY;
    struct osh_address address;

    assert_true(address_parse(address_text, &address));
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct endpoint *endpoint = policy->rules[i].endpoints;
        if (!streq(policy->rules[i].binaries.items[0], curl[0]) ||
            !endpoint_matches_host(endpoint, host) || !endpoint_has_port(endpoint, port))
            continue;
        bool is_inspected = endpoint_is_inspected(policy, endpoint, host);
        *is_covered |= is_inspected;
        if (verdict != VERDICT_INSPECT && !endpoint_refuses_address(endpoint, host, &address, port))
            verdict = is_inspected ? VERDICT_INSPECT : VERDICT_ALLOW;
    }
    return verdict;
}

TEST(random_policies_decide_as_the_kernel_and_never_let_an_inspected_host_go_direct)
{
    const char *hosts[] = {"a.x.test", "b.x.test",  "c.a.x.test",
                           "*.x.test", "**.x.test", "c.*.x.test"};
    const char *binaries[] = {"/bin/curl", "/bin/git"}, *grants[] = {"full", "read-only"};
    const char *addresses[] = {PUBLIC, PRIVATE};
    const uint16_t ports[] = {443, 6443};

    for (int round = 0; round < 500; round++) {
        AUTO_FREE char *text = xstrdup(RULES(""));
        for (int i = 0; i < 5; i++) {
            AUTO_FREE char *before = text;
            text = xformat("%s" RULE_FOR("r%d", "%s", "host: '%s', port: %u, access: %s"), before,
                           i, PICK(binaries), PICK(hosts), PICK(ports), PICK(grants));
        }
        AUTO_POLICY file = load(text);
        for (int attempt = 0; attempt < 20; attempt++) {
            const char *host = hosts[random_below(3)], *address = PICK(addresses);
            uint16_t port = PICK(ports);
            bool is_covered = false;
            enum verdict verdict =
                decide_as_the_kernel(file.policy, host, port, address, &is_covered);
            assert_int_equal(connect_to(file.policy, host, port, address).verdict, verdict);
            assert_false(is_covered && verdict == VERDICT_ALLOW);
        }
    }
}
