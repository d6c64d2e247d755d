#include "policy_text.h"

#define PAIR(a, b) RULES(RULE_FOR("a", "/bin/a", a) RULE_FOR("b", "/bin/b", b))
#define ENFORCED API "access: read-only, "
#define AUDITED API "access: read-only, enforcement: audit, "

TEST(endpoints_of_one_connection_must_agree_on_its_transport)
{
    assert_refused(
        PAIR(API, API "tls: skip"),
        "p:4:41: this endpoint overlaps api.test:443 of rule \"a\" (p:3:41), but differs "
        "in \"tls: skip\"");
    assert_refused(PAIR(API, API "protocol: tcp"), "protocol: tcp");
    assert_refused(PAIR(API, "ports: [1, 443], allowed_ips: [10.0.0.1]"), "allowed_ips");
    assert_clean(PAIR(API, "host: api.test, port: 80, tls: skip"));
    assert_clean(PAIR(API "allowed_ips: [10.0.0.1, 10.0.0.2]",
                      API "allowed_ips: [10.0.0.2/32, '::ffff:10.0.0.1']"));
}

TEST(equally_specific_paths_that_meet_must_agree_on_handling)
{
    assert_refused(PAIR(ENFORCED, AUDITED), "enforcement");
    assert_refused(PAIR(ENFORCED "path: '/a/*'", AUDITED "path: '/*/b'"), "enforcement");
    assert_refused(PAIR(ENFORCED "path: '/a/**'", AUDITED "path: '/a/*'"), "enforcement");
    assert_refused(PAIR(ENFORCED, ENFORCED "protocol: graphql"), "protocol");
    assert_refused(PAIR(ENFORCED, ENFORCED "allow_encoded_slash: true"), "allow_encoded_slash");
    assert_clean(PAIR(ENFORCED "path: '/a/**'", AUDITED "path: '/b/**'"));
    assert_clean(PAIR(ENFORCED "path: '/*/a'", AUDITED "path: '/*/b'"));
    assert_clean(PAIR(ENFORCED "path: /a", AUDITED "path: /b"));
    assert_clean(PAIR(ENFORCED, AUDITED "path: /b"));
    assert_clean(PAIR(API, AUDITED));
}

static bool one_name_matches_both(const char *a, const char *b)
{
    const char *labels[] = {"", "a.", "b.", "ab.", "ba."};
    const size_t count = ARRAY_SIZE(labels);
    CLEANUP(pool_clear) struct pool pool = {0};
    struct glob of_a, of_b;

    assert_null(glob_compile(&pool, a, GLOB_HOST, &of_a));
    assert_null(glob_compile(&pool, b, GLOB_HOST, &of_b));
    for (size_t i = 0; i < count * count * count; i++) {
        AUTO_FREE char *name = xformat("%s%s%sx.test", labels[i % count], labels[i / count % count],
                                       labels[i / count / count]);
        if (glob_matches(&of_a, name) && glob_matches(&of_b, name))
            return true;
    }
    return false;
}

TEST(the_sorted_check_finds_the_same_conflicts_as_trying_every_name)
{
    const char *firsts[] = {"a.", "b.", "ab.", "*.", "**.", "a*.", "*a.", "*b."};
    const char *middles[] = {"", "", "a.", "b.", "*."};

    for (int round = 0; round < 1000; round++) {
        CLEANUP(pool_clear) struct pool pool = {0};
        const char *hosts[4], *text = RULES("");
        bool skips[ARRAY_SIZE(hosts)], conflicts = false;

        for (size_t i = 0; i < ARRAY_SIZE(hosts); i++) {
            hosts[i] = pool_adopt(&pool, xformat("%s%sx.test", PICK(firsts), PICK(middles)));
            skips[i] = random_below(2);
            text = pool_adopt(&pool, xformat("%s" RULE("r%zu", "host: '%s', port: 1, tls: %s"),
                                             text, i, hosts[i], skips[i] ? "skip" : "null"));
            for (size_t j = 0; j < i; j++)
                conflicts |= skips[i] != skips[j] && one_name_matches_both(hosts[i], hosts[j]);
        }
        if (conflicts)
            assert_refused(text, "overlaps");
        else
            assert_clean(text);
    }
}

/* Comparing every pair of 5,000 endpoints would pass the limit of effort six times over. */
TEST(thousands_of_ordinary_rules_stay_within_the_limit_of_effort)
{
    const char *rules[] = {
        RULE("r#", "host: h#.test, port: 443"),
        RULE("r#", "host: '*.h#.test', port: 443"),
        RULE("r#", ENFORCED "path: '/v#/**'"),
    };

    for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
        AUTO_FREE char *text = repeat(RULES(""), rules[i], 5000, "");
        assert_clean(text);
    }
}

TEST(a_policy_built_to_make_the_check_slow_is_refused)
{
    AUTO_FREE char *text = repeat(RULES(""), RULE("r#", "host: 'h#-*.a.test', port: 1"), 3000, "");

    assert_refused(text, "too many endpoints overlap");
}
