#include <fcntl.h>

#include "test.h"

TEST(appended_items_start_zeroed_and_keep_their_values)
{
    AUTO_FREE size_t *items = NULL;
    size_t count = 0;

    for (size_t i = 0; i < 1000; i++)
        *APPEND(items, count) += i;
    for (size_t i = 0; i < 1000; i++)
        assert_int_equal(items[i], i);
}

TEST(a_descriptor_is_closed_with_its_scope_unless_it_was_taken)
{
    int dropped, kept;

    {
        AUTO_CLOSE int first = dup(STDERR_FILENO), second = dup(STDERR_FILENO);
        dropped = first;
        kept = TAKE_FD(second);
    }
    assert_int_equal(fcntl(dropped, F_GETFD), -1);
    assert_int_equal(close(kept), 0);
}
