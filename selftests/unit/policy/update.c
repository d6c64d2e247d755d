#include "policy/update.h"

#include "policy/expiry.h"
#include "policy/request.h"
#include "policy_text.h"

#define WORDS(...) {(char *[]){__VA_ARGS__}, ARRAY_SIZE(((char *[]){__VA_ARGS__}))}
#define CURL .binaries = WORDS("/bin/curl")
#define UPDATE(...) (&(struct update){__VA_ARGS__})
#define NOON "2027-01-31T12:00:00.000Z"
#define NOON_MS 1801396800000
#define READ_ONLY API "access: read-only"
#define UNTIL(entries) "osh: {expires: {" entries "}}"
#define ADDED(key, fields) "  " key ": {binaries: [{path: /bin/curl}], endpoints: [" fields "]}\n"

static void assert_update(const char *before, const struct update *update, const char *after)
{
    AUTO_POLICY file = load(before);
    AUTO_POLICY expected = load(after);
    struct error error;

    require(policy_update(file.document, update, &error) == 0, "%s", error.message);
    AUTO_FREE char *text = json_dumps(expected.document, JSON_SORT_KEYS);
    assert_made(json_dumps(file.document, JSON_SORT_KEYS), text);
}

static void assert_update_refused(const char *before, const struct update *update,
                                  const char *cause)
{
    AUTO_POLICY file = load(before);
    struct error error;

    require(policy_update(file.document, update, &error) < 0, "accepted, despite: %s", cause);
    assert_contains(error.message, cause);
}

TEST(endpoint_takes_every_field_of_the_flag)
{
    assert_update(POLICY(""),
                  UPDATE(CURL, .add_endpoints =
                                   WORDS("API.test:443:read-only:rest:audit:allowed-ip=fd00::/64",
                                         "[2001:db8::1]:22")),
                  RULES(ADDED("allow_api_test_443",
                              "{" READ_ONLY
                              ", protocol: rest, enforcement: audit, allowed_ips: ['fd00::/64']}")
                            ADDED("allow_2001_db8__1_22", "{host: '2001:db8::1', port: 22}")));
}

TEST(endpoint_never_joins_a_rule_of_other_binaries)
{
    const char *before = RULES(RULE_FOR("allow_b_test_1", "/bin/git", API));

    assert_update(before, UPDATE(CURL, .add_endpoints = WORDS("b.test:1")),
                  RULES(RULE_FOR("allow_b_test_1", "/bin/git", API)
                            ADDED("allow_b_test_1_2", "{host: b.test, port: 1}")));
    assert_update_refused(
        before, UPDATE(CURL, .rule_name = "allow_b_test_1", .add_endpoints = WORDS("b.test:1")),
        "has other binaries");
}

TEST(endpoint_that_would_allow_nothing_is_refused)
{
    assert_update_refused(POLICY(""), UPDATE(.add_endpoints = WORDS("a.test:1")), "--binary");
    assert_update_refused(POLICY(""), UPDATE(CURL, .add_endpoints = WORDS("a.test:6443")),
                          "control plane");
    assert_update_refused(ENDPOINT(READ_ONLY), UPDATE(CURL, .add_endpoints = WORDS("api.test:443")),
                          "--add-allow");
    assert_update_refused(POLICY(""), UPDATE(CURL, .add_endpoints = WORDS("https://a.test")),
                          "HOST:PORT");
    assert_update_refused(POLICY(""), UPDATE(CURL, .add_endpoints = WORDS("a.test:1:readonly")),
                          "read-only");
}

TEST(removal_takes_one_port_and_then_the_rule)
{
    const char *before = ENDPOINT("host: a.test, ports: [1, 2]");

    assert_update(before, UPDATE(.remove_endpoints = WORDS("a.test:1")),
                  ENDPOINT("host: a.test, ports: [2]"));
    assert_update(before, UPDATE(.remove_endpoints = WORDS("a.test:1", "a.test:2")), POLICY(""));
    assert_update(ENDPOINT(API) UNTIL("r: " NOON), UPDATE(.remove_rules = WORDS("r")), POLICY(""));
    assert_update(before,
                  UPDATE(CURL, .rule_name = "r", .remove_rules = WORDS("r"),
                         .add_endpoints = WORDS("api.test:443")),
                  RULES(ADDED("r", "{" API "}")));
    assert_update_refused(before, UPDATE(.remove_endpoints = WORDS("a.test:3")), "no such rule");
    assert_update_refused(before, UPDATE(.remove_rules = WORDS("s")), "no such rule");
}

TEST(request_rule_needs_exactly_one_target)
{
    const char *two = RULES(RULE("a", READ_ONLY) RULE_FOR("b", "/bin/git", READ_ONLY));
    const char *after = RULES(RULE("a", READ_ONLY ", deny_rules: [{method: GET, path: '/a:b'}]")
                                  RULE_FOR("b", "/bin/git", READ_ONLY));

    assert_update_refused(two, UPDATE(.add_denies = WORDS("api.test:443:GET:/a:b")), "--rule-name");
    assert_update(two, UPDATE(.rule_name = "a", .add_denies = WORDS("api.test:443:GET:/a:b")),
                  after);
    assert_update(two, UPDATE(CURL, .add_denies = WORDS("api.test:443:GET:/a:b")), after);
    assert_update_refused(ENDPOINT(API), UPDATE(.add_allows = WORDS("api.test:443:GET:/")),
                          "inspects");
}

TEST(allow_rule_leaves_the_preset_and_the_other_ports_as_they_were)
{
    static const char *const methods[] = {"GET", "HEAD",  "OPTIONS", "POST",
                                          "PUT", "PATCH", "DELETE"};
    static const char *const presets[] = {
        ENDPOINT("host: a.test, ports: [1, 2], access: read-only"),
        ENDPOINT("host: a.test, ports: [1, 2], access: read-write"),
    };
    struct connection one = {(const char *[]){"/bin/curl"}, 1, "a.test", 1, NULL}, two = one;
    struct request_target root = {.path = "/"}, added = {.path = "/x"};
    struct error error;

    two.port = 2;
    for (size_t i = 0; i < ARRAY_SIZE(presets); i++) {
        AUTO_POLICY file = load(presets[i]);
        assert_int_equal(
            policy_update(file.document, UPDATE(.add_allows = WORDS("a.test:1:DELETE:/x")), &error),
            0);
        assert_int_equal(policy_file_refresh(&file, &error), 0);
        for (size_t j = 0; j < ARRAY_SIZE(methods); j++)
            assert_int_equal(
                policy_decide_request(file.policy, &one,
                                      &(struct http_request){.method = methods[j], .target = &root})
                    .verdict,
                policy_decide_request(file.policy, &two,
                                      &(struct http_request){.method = methods[j], .target = &root})
                    .verdict);
        assert_int_equal(
            policy_decide_request(file.policy, &one,
                                  &(struct http_request){.method = "DELETE", .target = &added})
                .verdict,
            VERDICT_ALLOW);
        assert_int_equal(
            policy_decide_request(file.policy, &two,
                                  &(struct http_request){.method = "DELETE", .target = &added})
                .verdict,
            VERDICT_DENY);
    }
}

TEST(temporary_grant_gets_a_rule_of_its_own)
{
    assert_update(ENDPOINT(READ_ONLY),
                  UPDATE(.expires = NOON_MS, .add_allows = WORDS("api.test:443:PUT:/x")),
                  RULES(RULE("r", READ_ONLY)
                            RULE("r_temporary", API "rules: [{allow: {method: PUT, path: /x}}]"))
                      UNTIL("r_temporary: " NOON));
    assert_update_refused(
        ENDPOINT(API),
        UPDATE(.expires = NOON_MS, .rule_name = "r", .add_endpoints = WORDS("b.test:1")),
        "is permanent");
    assert_update_refused(
        ENDPOINT(API) UNTIL("r: " NOON),
        UPDATE(.expires = NOON_MS + 1, .rule_name = "r", .add_endpoints = WORDS("b.test:1")),
        "time would change");
    assert_update_refused(ENDPOINT(READ_ONLY),
                          UPDATE(.expires = NOON_MS, .add_denies = WORDS("api.test:443:GET:/x")),
                          "would widen");
}

TEST(rule_whose_end_would_widen_access_cannot_expire)
{
#define BESIDE(going, staying) RULES(RULE("t", going) RULE_FOR("p", "/bin/git", staying))
    assert_refused(BESIDE(READ_ONLY, API) UNTIL("t: " NOON), "without its inspection, rule \"p\"");
    assert_refused(BESIDE(READ_ONLY ", deny_rules: [{method: GET, path: /x}]", READ_ONLY)
                       UNTIL("t: " NOON),
                   "without its deny rules");
    assert_refused(BESIDE(READ_ONLY ", path: /x", READ_ONLY ", enforcement: audit")
                       UNTIL("t: " NOON),
                   "without its enforcement");
    assert_refused(BESIDE(READ_ONLY, API) UNTIL("t: " NOON ", p: 2028-01-01T00:00:00Z"),
                   "cannot expire");
    assert_clean(BESIDE(READ_ONLY, API) UNTIL("t: " NOON ", p: " NOON));
    assert_clean(BESIDE(READ_ONLY, "host: api.test, port: 22") UNTIL("t: " NOON));
    assert_clean(BESIDE(API "access: read-write", READ_ONLY) UNTIL("t: " NOON));
}

TEST(expiry_names_a_rule_and_a_real_time)
{
    int64_t time;

    assert_true(expiry_parse("2027-01-31T12:00:00.025Z", &time));
    assert_int_equal(time, NOON_MS + 25);
    assert_made(expiry_format(time), "2027-01-31T12:00:00.025Z");
    assert_refused(ENDPOINT(API) UNTIL("r: 2027-02-30T12:00:00Z"), "not a time");
    assert_refused(ENDPOINT(API) UNTIL("r: 2027-01-31T12:00:00"), "not a time");
    assert_refused(ENDPOINT(API) UNTIL("r: 1970-01-01T00:00:00Z"), "not a time");
    assert_refused(ENDPOINT(API) UNTIL("r: "), "\"r\"");
    assert_refused(POLICY("") UNTIL("s: " NOON), "no rule \"s\"");
}
