/* The kernel's address entries, looked up as the kernel does, against the policy's decision. */
#include "compile/destinations.h"

#include "policy/network.h"
#include "policy_text.h"

#define RULES_MAX 16

struct entry {
    struct address_range range;
    uint16_t port;
    struct osh_destination value;
};

/* Each rule is a group of its own. */
struct table {
    struct policy_file file;
    uint16_t groups[RULES_MAX];
    struct compiled compiled;
    struct destination_source source;
    struct destination_sink sink;
    struct entry *entries;
    size_t count;
};

static int set_address(void *context, const struct address_range *range, uint16_t port,
                       const struct osh_destination *value)
{
    struct table *table = context;

    for (size_t i = table->count; i-- > 0;) {
        struct entry *entry = &table->entries[i];
        if (entry->port == port && entry->range.prefix == range->prefix &&
            address_equal(&entry->range.base, &range->base))
            *entry = table->entries[--table->count];
    }
    if (value)
        *APPEND(table->entries, table->count) = (struct entry){*range, port, *value};
    return 0;
}

static void table_free(struct table *table)
{
    policy_file_clear(&table->file);
    free(table->entries);
    free(table);
}

DEFINE_CLEANUP(struct table *, table_free)
#define AUTO_TABLE CLEANUP(table_free_pointer) struct table *

static struct table *compile(const char *text)
{
    struct table *table = xcalloc(1, sizeof(*table));

    table->file = load(text);
    for (size_t i = 0; i < RULES_MAX; i++)
        table->groups[i] = i;
    table->compiled.group_of_rule = table->groups;
    table->source = (struct destination_source){table->file.policy, &table->compiled, NULL};
    table->sink = (struct destination_sink){.address = set_address, .context = table};
    assert_int_equal(destinations_of_policy(&table->source, &table->sink), 0);
    return table;
}

static struct osh_address address_of(const char *text)
{
    struct osh_address address;

    require(address_parse(text, &address), "bad address %s", text);
    return address;
}

static struct osh_destination look_up(const struct table *table, const char *text, uint16_t port)
{
    struct osh_address address = address_of(text);
    const struct entry *best = NULL;

    for (size_t i = 0; i < table->count; i++) {
        const struct entry *entry = &table->entries[i];
        if (entry->port == port && address_range_contains(&entry->range, &address) &&
            (!best || entry->range.prefix > best->range.prefix))
            best = entry;
    }
    return best ? best->value : (struct osh_destination){0};
}

static uint64_t allowed(const struct table *table, const char *address, uint16_t port)
{
    return look_up(table, address, port).allowed.words[0];
}

static void resolve(struct table *table, const char *text, const char *const *names, size_t count,
                    const char *departed)
{
    struct osh_address address = address_of(text);

    assert_int_equal(
        destinations_of_address(&table->source, &address, names, count, departed, &table->sink), 0);
}

static const char *const blocked[] = {
    "169.254.169.254",
    "::ffff:169.254.169.254",
    "64:ff9b::169.254.169.254",
    "169.254.0.1",
    "127.0.0.1",
    "127.255.255.254",
    "64:ff9b::127.0.0.1",
    "0.0.0.0",
    "::",
    "::1",
    "fe80::1",
    "240.111.0.1",
};

TEST(no_name_leads_to_a_metadata_or_blocked_address)
{
    AUTO_TABLE table = compile(RULES(RULE("exact", "host: api.test, port: 80")
                                         RULE("wild", "host: '*.wild.test', port: 80")));
    const char *const names[] = {"api.test", "a.wild.test"};

    for (size_t i = 0; i < ARRAY_SIZE(blocked); i++) {
        struct osh_address address = address_of(blocked[i]);
        for (size_t n = 0; n < ARRAY_SIZE(names); n++)
            assert_false(name_admits_address(table->file.policy, names[n], &address, false));
        resolve(table, blocked[i], names, ARRAY_SIZE(names), NULL);
    }
    assert_int_equal(table->count, 0);
    resolve(table, "100.128.0.10", names, ARRAY_SIZE(names), NULL);
    assert_int_equal(allowed(table, "100.128.0.10", 80), 3);
}

TEST(no_range_holds_a_metadata_or_blocked_address)
{
    AUTO_TABLE table = compile(
        ENDPOINT("port: 80, allowed_ips: [170.0.0.0/7, 224.0.0.0/3, 240.111.0.0/24, '64::/16', "
                 "'64:ff9b::a900:0/104', '64:ff9b::6480:a']"));

    for (size_t i = 0; i < ARRAY_SIZE(blocked); i++)
        require(!allowed(table, blocked[i], 80), "%s is open", blocked[i]);
    assert_true(allowed(table, "240.110.0.1", 80));
    assert_true(allowed(table, "64::1", 80));
    assert_true(allowed(table, "64:ff9b::100.128.0.10", 80));
    assert_refused(ENDPOINT("port: 80, allowed_ips: [169.254.169.254]"), "169.254.169.254");
    assert_refused(ENDPOINT("port: 80, allowed_ips: [0.0.0.0/0]"), "0.0.0.0/0");
}

TEST(shared_address_is_inspected_while_an_inspected_name_has_it)
{
    AUTO_TABLE table = compile(RULES(RULE("a", "host: a.test, port: 443") RULE(
        "b", "host: b.test, ports: [443, 8443], access: read-only")));
    const char *const names[] = {"a.test", "b.test"};

    resolve(table, "100.128.0.13", names, 2, NULL);
    assert_int_equal(look_up(table, "100.128.0.13", 443).inspected.words[0], 3);
    assert_int_equal(allowed(table, "100.128.0.13", 8443), 2);

    resolve(table, "100.128.0.13", names, 1, names[1]);
    assert_int_equal(look_up(table, "100.128.0.13", 443).inspected.words[0], 0);
    assert_int_equal(allowed(table, "100.128.0.13", 443), 1);
    assert_int_equal(allowed(table, "100.128.0.13", 8443), 0);
}

TEST(only_an_exact_host_or_address_is_spelled_out)
{
    AUTO_TABLE table = compile(RULES(RULE("a", "host: a.test, port: 1")
                                         RULE("b", "port: 2, allowed_ips: [100.128.0.1]")
                                             RULE("c", "port: 3, allowed_ips: [100.128.0.0/24]")
                                                 RULE("d", "host: '*.wild.test', port: 4")));

    resolve(table, "100.128.0.1", (const char *const[]){"a.test", "a.wild.test"}, 2, NULL);
    for (uint16_t port = 1; port <= 4; port++) {
        assert_true(allowed(table, "100.128.0.1", port));
        assert_int_equal(look_up(table, "100.128.0.1", port).spelled_out.words[0] != 0, port <= 2);
    }
}

TEST(quarantined_name_opens_nothing_though_it_was_resolved_before)
{
    AUTO_TABLE table = compile(
        ENDPOINT("host: '*.wild.test', port: 80") "osh: {quarantine: {hosts: [a.wild.test]}}");

    resolve(table, "100.128.0.1", (const char *const[]){"a.wild.test"}, 1, NULL);
    resolve(table, "100.128.0.2", (const char *const[]){"b.wild.test"}, 1, NULL);
    assert_false(allowed(table, "100.128.0.1", 80));
    assert_true(allowed(table, "100.128.0.2", 80));
}

static const char *const addresses[] = {"10.0.0.0", "10.0.0.1", "10.0.1.1", "10.1.0.1",
                                        "11.0.0.1", "12.0.0.1", "fd00::1",  "fd00:1::1"};
static const uint16_t ports[] = {80, 443, 6443};

static char *random_policy(void)
{
    static const char *const ranges[] = {"10.0.0.0/7", "10.0.0.0/8", "10.0.0.0/16", "10.0.0.0/24",
                                         "10.0.0.1",   "fd00::/16",  "fd00::/64"};
    AUTO_FREE char *within =
        xformat("allowed_ips: ['%s', '%s', '%s']", PICK(ranges), PICK(ranges), PICK(ranges));
    char *text = xstrdup(RULES(""));

    /* An endpoint with no host overlaps all others, so they have to agree on their ranges. */
    for (size_t rule = 0; rule < 6; rule++) {
        AUTO_FREE char *before = text;
        AUTO_FREE char *host = xformat("host: '%s', %s", PICK(addresses), within);
        text = xformat("%s" RULE_FOR("r%zu", "/bin/%zu", "%s, port: %u"), before, rule, rule,
                       random_below(2) ? host : within, PICK(ports));
    }
    return text;
}

static void assert_agrees(const struct table *table, size_t rule, const char *host, uint16_t port)
{
    struct osh_address address = address_of(host);
    AUTO_FREE char *binary = xformat("/bin/%zu", rule);
    struct connection connection = {(const char *const[]){binary}, 1, host, port, &address};

    assert_int_equal(allowed(table, host, port) >> rule & 1,
                     policy_decide_connection(table->file.policy, &connection).verdict ==
                         VERDICT_ALLOW);
}

TEST(longest_prefix_gives_the_decision_of_all_overlapping_rules)
{
    for (int round = 0; round < 200; round++) {
        AUTO_FREE char *text = random_policy();
        AUTO_TABLE table = compile(text);
        for (size_t rule = 0; rule < table->file.policy->rule_count; rule++) {
            for (size_t i = 0; i < ARRAY_SIZE(addresses) * ARRAY_SIZE(ports); i++)
                assert_agrees(table, rule, addresses[i / ARRAY_SIZE(ports)],
                              ports[i % ARRAY_SIZE(ports)]);
        }
    }
}
