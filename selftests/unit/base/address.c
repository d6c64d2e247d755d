#include "base/address.h"
#include "test.h"

static struct osh_address parse(const char *text)
{
    struct osh_address address;

    assert_true(address_parse(text, &address));
    return address;
}

static bool contains(const char *range_text, const char *text)
{
    struct osh_address address = parse(text);
    struct address_range range;

    assert_true(address_range_parse(range_text, &range));
    return address_range_contains(&range, &address);
}

TEST(a_mapped_address_is_its_ipv4_form)
{
    struct osh_address mapped = parse("::FFFF:10.1.2.3"), plain = address_from_ipv4(0x0a010203);
    struct sockaddr_storage storage;

    assert_true(address_equal(&mapped, &plain));
    assert_string_equal(address_format(&mapped).text, "10.1.2.3");
    assert_int_equal(address_to_sockaddr(&mapped, 80, &storage), sizeof(struct sockaddr_in));
    assert_int_equal(storage.ss_family, AF_INET);
}

TEST(ipv6_has_one_spelling)
{
    struct osh_address address = parse("2001:DB8:0:0::1");
    struct sockaddr_storage storage;

    assert_string_equal(address_format(&address).text, "2001:db8::1");
    assert_int_equal(address_to_sockaddr(&address, 80, &storage), sizeof(struct sockaddr_in6));
    assert_int_equal(storage.ss_family, AF_INET6);
}

TEST(a_range_ends_exactly_at_its_prefix)
{
    assert_true(contains("172.16.0.0/12", "172.31.255.255"));
    assert_false(contains("172.16.0.0/12", "172.32.0.0"));
    assert_true(contains("10.9.9.9/8", "10.0.0.0"));
    assert_true(contains("fe80::/10", "febf::1"));
    assert_false(contains("fe80::/10", "fec0::1"));
    assert_false(contains("10.0.0.1", "10.0.0.2"));
    assert_false(contains("0.0.0.0/0", "2001:db8::1"));
}

TEST(loose_spellings_are_not_ranges)
{
    const char *texts[] = {"", "10.1", "010.0.0.1", "10.0.0.0/33", "::/129", "10.0.0.0/", "/8"};
    struct address_range range;

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        assert_false(address_range_parse(texts[i], &range));
}
