/* Events on their way to oshd. */
#include "http/fixture.h"

static void record(enum osh_proxy_event_action action, const char *target)
{
    audit_record(rig.options.audit, &(struct audit_line){.action = action,
                                                         .binary = bytes_of(BINARY),
                                                         .target = bytes_of(target),
                                                         .rule = bytes_of(""),
                                                         .reason = bytes_of("")});
}

TEST(allowed_events_are_merged_and_a_denial_leaves_at_once_behind_them)
{
    record(OSH_PROXY_ALLOW, "a");
    record(OSH_PROXY_ALLOW, "ab");
    record(OSH_PROXY_ALLOW, "a");
    assert_false(has_event());
    record(OSH_PROXY_DENY, "a");
    assert_true(has_event());
    assert_int_equal(expect_event(OSH_PROXY_ALLOW, "a")->count, 2);
    assert_int_equal(expect_event(OSH_PROXY_ALLOW, "ab")->count, 1);
    assert_int_equal(expect_event(OSH_PROXY_DENY, "a")->count, 1);
}

TEST(long_target_is_cut_to_fit)
{
    AUTO_FREE char *target = xformat("%04000d", 0);

    record(OSH_PROXY_ALLOW, target);
    target[sizeof(rig.events->target) - 1] = '\0';
    expect_event(OSH_PROXY_ALLOW, target);
}

TEST(slow_daemon_loses_allowed_events_first_and_is_told_how_many)
{
    const uint32_t sent = 5000;
    uint32_t counted[OSH_PROXY_AUDIT + 1] = {0};

    for (uint32_t i = 0; i < sent; i++) {
        AUTO_FREE char *target = xformat("%u", i);
        record(OSH_PROXY_ALLOW, target);
    }
    record(OSH_PROXY_DENY, "rare");
    while (counted[OSH_PROXY_AUDIT] == 0) {
        AWAIT(has_event());
        const struct osh_proxy_event *event = &rig.events[rig.events_taken++];
        counted[event->action] += event->count;
    }
    assert_int_equal(counted[OSH_PROXY_DENY], 1);
    assert_int_equal(counted[OSH_PROXY_ALLOW] + counted[OSH_PROXY_AUDIT], sent);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(allowed_events_are_merged_and_a_denial_leaves_at_once_behind_them),
        RIGGED(long_target_is_cut_to_fit),
        RIGGED(slow_daemon_loses_allowed_events_first_and_is_told_how_many),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
