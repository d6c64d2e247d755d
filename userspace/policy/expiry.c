#include "policy/expiry.h"

#include <time.h>

#include "base/text.h"
#include "policy/endpoint.h"
#include "policy/host.h"
#include "policy/schema.h"

#define WHOLE_SECONDS "%Y-%m-%dT%H:%M:%S"

bool expiry_parse(const char *text, int64_t *time)
{
    struct tm moment = {0};
    const char *rest = strptime(text, WHOLE_SECONDS, &moment);
    int day = moment.tm_mday;
    long fraction = 0;

    if (rest && *rest == '.' && strspn(rest + 1, "0123456789") == 3) {
        fraction = strtol(rest + 1, NULL, 10);
        rest += 4;
    }
    if (!rest || !streq(rest, "Z"))
        return false;
    *time = timegm(&moment) * 1000 + fraction;
    return *time > 0 && moment.tm_mday == day; /* timegm turns 31 February into March */
}

char *expiry_format(int64_t time)
{
    char whole[64];
    struct tm moment;

    strftime(whole, sizeof(whole), WHOLE_SECONDS, gmtime_r(&(time_t){time / 1000}, &moment));
    return xformat("%s.%03dZ", whole, (int)(time % 1000));
}

json_t *document_expiries(const json_t *document)
{
    return json_object_get(json_object_get(document, "osh"), "expires");
}

static void remove_if_empty(json_t *object, const char *key)
{
    if (json_object_size(json_object_get(object, key)) == 0)
        json_object_del(object, key);
}

void document_remove_rule(json_t *document, const char *key)
{
    json_object_del(document_expiries(document), key);
    json_object_del(json_object_get(document, "network_policies"), key);
    remove_if_empty(json_object_get(document, "osh"), "expires");
    remove_if_empty(document, "osh");
    remove_if_empty(document, "network_policies");
}

static int read_expiry(const struct reader *reader, const struct node *node,
                       const struct type *type, void *out)
{
    const char *text = node_text(reader, node);

    (void)type;
    if (!text)
        return -EINVAL;
    if (!expiry_parse(text, &((struct expiry *)out)->time))
        return node_refuse(reader, node, NULL,
                           "\"%.100s\" is not a time in UTC such as 2027-01-31T08:00:00Z", text);
    return 0;
}

const struct type expiries_type = {
    MAP_OF(TYPE(.read = read_expiry, .size = sizeof(struct expiry)))};

static bool may_meet(const struct endpoint *a, const struct endpoint *b)
{
    for (size_t i = 0; i < a->port_count; i++) {
        if (endpoint_has_port(b, a->ports[i]))
            return host_patterns_may_meet(a->host, b->host);
    }
    return false;
}

/* What GOING holds STAYING to. Binaries do not matter: through ancestors, any two can meet. */
static const char *restraint(const struct endpoint *going, const struct endpoint *staying)
{
    if (!endpoint_asks_for_inspection(going))
        return NULL;
    if (going->deny.count > 0)
        return "deny rules";
    if (!endpoint_asks_for_inspection(staying) || going->protocol != staying->protocol)
        return "inspection";
    if (staying->enforcement == ENFORCEMENT_AUDIT)
        return "enforcement";
    if (staying->allow_encoded_slash && !going->allow_encoded_slash)
        return "refusal of encoded slashes";
    return NULL;
}

static int check_only_grants(const struct reader *reader, const struct node *expiries,
                             const struct policy *policy, const struct endpoint *going)
{
    for (size_t i = 0; i < policy->index.count; i++) {
        const struct endpoint *staying = policy->index.items[i];
        bool outlasts = !staying->rule->expires || staying->rule->expires > going->rule->expires;
        const char *lost = outlasts ? restraint(going, staying) : NULL;
        if (lost && may_meet(going, staying))
            return node_refuse(reader, expiries, going->rule->key,
                               "rule \"%s\" cannot expire: without its %s, rule \"%s\" could "
                               "allow more on %s",
                               going->rule->key, lost, staying->rule->key,
                               going->host ?: "its addresses");
    }
    return 0;
}

static int compare_with_rule(const void *key, const void *rule)
{
    return strcmp(key, ((const struct rule *)rule)->key);
}

int check_expiries(const struct reader *reader, const struct node *document, struct policy *policy)
{
    struct node osh = node_member(document, "osh"), expiries = node_member(&osh, "expires");

    if (policy->osh.expires.count > TEMPORARY_RULES_MAX)
        return node_refuse(reader, &expiries, NULL, "more than %d rules expire",
                           TEMPORARY_RULES_MAX);
    for (size_t i = 0; i < policy->osh.expires.count; i++) {
        const struct expiry *expiry = &policy->osh.expires.items[i];
        struct rule *rule = policy->rules ? bsearch(expiry->key, policy->rules, policy->rule_count,
                                                    sizeof(*rule), compare_with_rule)
                                          : NULL;
        if (!rule)
            return node_refuse(reader, &expiries, expiry->key,
                               "network_policies has no rule \"%.100s\"", expiry->key);
        rule->expires = expiry->time;
    }
    for (size_t i = 0; i < policy->index.count; i++) {
        if (policy->index.items[i]->rule->expires)
            TRY(check_only_grants(reader, &expiries, policy, policy->index.items[i]));
    }
    return 0;
}
