/* Requests with bodies, decided in the two steps that the proxy takes. */
#pragma once

#include "policy/request.h"
#include "policy_text.h"

struct post {
    const char *method;     /* POST by default */
    const char *target;     /* "/" by default */
    const char *headers[3]; /* "name:value" */
    const char *body;
    size_t size; /* the body's strlen by default */
};

/* The decision's rule is cleared, as it would not outlive the policy. */
static inline struct decision decide_post(const char *policy, struct post post)
{
    static const char *const curl[] = {"/bin/curl"};
    AUTO_POLICY file = load(policy);
    CLEANUP(request_target_clear) struct request_target target = {0};
    struct connection connection = {curl, 1, "api.test", 443, NULL};
    struct http_field fields[ARRAY_SIZE(post.headers)];
    struct http_request request = {post.method ?: "POST", &target, fields,
                                   .has_body = post.body != NULL};
    struct bytes rest = {post.body, post.size ?: strlen(post.body ?: "")}, held;
    const char *raw = post.target ?: "/";
    struct error error;

    require(request_target_parse(raw, strlen(raw), &target, &error) == 0, "%s", error.message);
    for (size_t i = 0; i < ARRAY_SIZE(fields) && post.headers[i]; i++, request.field_count++) {
        fields[i].value = bytes_of(post.headers[i]);
        assert_true(bytes_take_until(&fields[i].value, ':', &fields[i].name));
    }
    struct decision decision = policy_decide_request(file.policy, &connection, &request);
    if (decision.body_wanted) {
        assert_int_equal(decision.verdict, VERDICT_DENY);
        held = bytes_take_at_most(&rest, decision.body_wanted);
        request.body = &held;
        request.body_is_cut = rest.size > 0;
        decision = policy_decide_request(file.policy, &connection, &request);
        assert_int_equal(decision.body_wanted, 0);
    }
    decision.rule = NULL;
    return decision;
}

#define POST(policy, ...) decide_post(policy, (struct post){__VA_ARGS__})

#define assert_passes(call)                                            \
    do {                                                               \
        struct decision passed = (call);                               \
        require(passed.verdict == VERDICT_ALLOW, "%s", passed.reason); \
    } while (0)

#define assert_stopped(call, word, cause)                \
    do {                                                 \
        struct decision stopped = (call);                \
        assert_int_equal(stopped.verdict, VERDICT_DENY); \
        assert_contains(stopped.reason, cause);          \
        assert_string_equal(stopped.error, word);        \
    } while (0)

#define assert_forbidden(call, cause) assert_stopped(call, "policy_denied", cause)
