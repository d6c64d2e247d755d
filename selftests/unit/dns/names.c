/* The spelling of names, and the table that binds them to addresses. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/address.h"
#include "base/memory.h"
#include "dns/bindings.h"
#include "dns/name.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

DEFINE_CLEANUP(struct bindings *, bindings_free)

TEST(host_has_one_spelling)
{
    static const char *const cases[][2] = {
        {"API.Test.", "api.test"},        {"_a-1.b", "_a-1.b"},
        {"10.0.0.1", "10.0.0.1"},         {"::FFFF:10.0.0.1", "10.0.0.1"},
        {"2001:DB8:0::1", "2001:db8::1"},
    };
    struct name name;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_true(name_parse_host(bytes_of(cases[i][0]), &name));
        assert_string_equal(name.text, cases[i][1]);
    }
}

TEST(anything_else_is_no_host)
{
    AUTO_FREE char *long_label = xformat("a%063d.test", 0);
    AUTO_FREE char *long_name = xformat("%063d.%063d.%063d.a%061d", 0, 0, 0, 0);
    const char *cases[] = {"",    ".",     "a..b",       ".a",         "a..",      "*.a",    "a,b",
                           "a/b", "127.1", "2130706433", "fe80::1%lo", long_label, long_name};
    struct name name;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        if (name_parse_host(bytes_of(cases[i]), &name))
            fail_msg("took \"%s\"", cases[i]);
    assert_false(name_parse_host((struct bytes){"10.0.0.1\0a", 10}, &name));
    assert_true(name_parse_host((struct bytes){long_name, strlen(long_name) - 1}, &name));
}

static void bind_name(struct bindings *bindings, const char *name, uint32_t ipv4)
{
    struct osh_address address = address_from_ipv4(ipv4);

    bindings_add(bindings, name, &address);
}

static bool holds(const struct bindings *bindings, const char *name, uint32_t ipv4)
{
    struct osh_address address = address_from_ipv4(ipv4);

    return bindings_hold(bindings, name, &address);
}

TEST(name_keeps_its_latest_addresses)
{
    CLEANUP(bindings_free_pointer) struct bindings *bindings = bindings_new();

    for (uint32_t i = 0; i < BINDINGS_ADDRESSES_MAX; i++)
        bind_name(bindings, "a.test", i);
    bind_name(bindings, "a.test", 0);
    bind_name(bindings, "a.test", 5000);
    assert_true(holds(bindings, "a.test", 0) && holds(bindings, "a.test", 2) &&
                holds(bindings, "a.test", 5000));
    assert_false(holds(bindings, "a.test", 1));
    assert_false(holds(bindings, "b.test", 0));
}

TEST(only_allowed_names_push_the_oldest_out)
{
    CLEANUP(bindings_free_pointer) struct bindings *bindings = bindings_new();
    const uint32_t floods[] = {OSH_HOST_LOOPBACK + 1, 2};

    bind_name(bindings, "first.test", 1);
    for (size_t flood = 0; flood < ARRAY_SIZE(floods); flood++) {
        assert_true(holds(bindings, "first.test", 1));
        for (int i = 0; i < BINDINGS_NAMES_MAX; i++) {
            AUTO_FREE char *name = xformat("n%d.test", i);
            bind_name(bindings, name, floods[flood]);
        }
    }
    assert_false(holds(bindings, "first.test", 1));
    assert_true(holds(bindings, "n0.test", 2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(host_has_one_spelling),
        cmocka_unit_test(anything_else_is_no_host),
        cmocka_unit_test(name_keeps_its_latest_addresses),
        cmocka_unit_test(only_allowed_names_push_the_oldest_out),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
