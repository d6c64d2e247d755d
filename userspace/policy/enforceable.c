/* What the format allows but this build cannot enforce. Such a policy is refused, never trimmed. */
#include <stddef.h>

#include "base/text.h"
#include "policy/middleware.h"

/* A feature is in use when the member that it is read into is not all zero. */
struct feature {
    const char *name;
    size_t offset, size;
};

#define FEATURE(name, record, member) \
    {name, offsetof(record, member), sizeof(((record *)0)->member)}

static const struct feature unenforced_credentials[] = {
    FEATURE("credential_binding", struct credential_options, provider),
    FEATURE("credential_signing", struct credential_options, signing),
    FEATURE("request_body_credential_rewrite", struct credential_options, rewrite_request_body),
    FEATURE("websocket_credential_rewrite", struct credential_options, rewrite_websocket),
};

static const struct feature unenforced_extensions[] = {
    FEATURE("osh.quiet", struct extensions, quiet_hosts),
};

static const struct feature lsm_extensions[] = {
    FEATURE("osh.files.deny", struct extensions, denied_files),
    FEATURE("osh.files.by_binary", struct extensions, by_binary),
    FEATURE("osh.exec", struct extensions, exec),
    FEATURE("osh.quarantine.paths", struct extensions, quarantine.paths),
};

#define CANNOT_ENFORCE "which this version of osh cannot enforce"

static const char *first_in_use(const void *record, const struct feature *features, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < features[i].size; j++) {
            if (((const unsigned char *)record)[features[i].offset + j])
                return features[i].name;
        }
    }
    return NULL;
}

static int check_endpoint_enforceable(const struct endpoint *endpoint, struct error *error)
{
    const char *key = endpoint->rule->key;
    const char *feature = first_in_use(&endpoint->credentials, unenforced_credentials,
                                       ARRAY_SIZE(unenforced_credentials));

    if (feature)
        return error_set(error, ENOTSUP, "rule \"%s\" uses \"%s\", " CANNOT_ENFORCE, key, feature);
    return 0;
}

int policy_check_enforceable(const struct policy *policy, struct error *error)
{
    const char *feature =
        first_in_use(&policy->osh, unenforced_extensions, ARRAY_SIZE(unenforced_extensions));

    for (size_t i = 0; i < policy->index.count; i++) {
        int result = check_endpoint_enforceable(policy->index.items[i], error);
        if (result < 0)
            return result;
    }
    for (size_t i = 0; i < policy->middlewares.count; i++) {
        const struct middleware *middleware = &policy->middlewares.items[i];
        if (!streq(middleware->implementation, MIDDLEWARE_REDACTOR))
            return error_set(error, ENOTSUP,
                             "\"%.200s\" is an external middleware, " CANNOT_ENFORCE,
                             middleware->key);
    }
    if (feature)
        return error_set(error, ENOTSUP, "the policy uses \"%s\", " CANNOT_ENFORCE, feature);
    return 0;
}

const char *policy_needs_lsm_for(const struct policy *policy)
{
    return first_in_use(&policy->osh, lsm_extensions, ARRAY_SIZE(lsm_extensions));
}
