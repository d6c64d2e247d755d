#include "base/error.h"
#include "test.h"

TEST(printable_text_cannot_steer_a_terminal)
{
    assert_made(text_printable("a\033[2J\n"), "a\\x1b[2J\\x0a");
    assert_made(text_printable("\xc2\x9b"), "\\xc2\\x9b");
    assert_made(text_printable("\xff caf\xc3\xa9 \xc3"), "\\xff caf\xc3\xa9 \\xc3");
}

TEST(printable_text_is_a_fixed_point)
{
    const char *pieces[] = {"a", "\\", "\033", "\xc3", "\xa9", "\xe2", "\x80", "\xae", "\xf4"};

    for (int round = 0; round < 2000; round++) {
        AUTO_FREE char *text = random_text("", pieces, ARRAY_SIZE(pieces), 8);
        AUTO_FREE char *once = text_printable(text);
        assert_made(text_printable(once), once);
    }
}

TEST(a_number_is_digits_and_nothing_else)
{
    const char *texts[] = {"", " 1", "+1", "-1", "1 ", "0x1", "101", "18446744073709551616"};
    uint64_t number = 0;

    assert_true(text_to_number("100", 100, &number));
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        assert_false(text_to_number(texts[i], 100, &number));
    assert_int_equal(number, 100);
}

TEST(a_system_error_is_negative_and_names_its_cause)
{
    struct error error;

    assert_int_equal(error_system(&error, -ENOENT, "open %s", "x"), -ENOENT);
    assert_string_equal(error.message, "open x: No such file or directory");
    assert_int_equal(error_system(&error, 0, "no code"), -EIO);
}
