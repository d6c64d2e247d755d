/*
 * Endpoints that one connection or request could both match must agree on how it is handled.
 *
 * Two hosts can meet only if the literal ending of one is an ending of the other. Sorted by those
 * endings, read backwards, each host is followed at once by all that it could meet. Endpoints that
 * are alike form one group, so only a few pairs are ever compared.
 */
#include <sys/param.h>

#include "base/text.h"
#include "policy/endpoint.h"
#include "policy/host.h"
#include "policy/schema.h"

/* For a policy built to defeat the sorting. It is spent in a fraction of a second. */
#define EFFORT_MAX 2000000

/* One endpoint on one of its ports. */
struct claim {
    struct endpoint *endpoint;
    size_t port_index;
    uint16_t port;
    const char *ending; /* the host after its last '*' */
    size_t ending_length;
    size_t specificity;
};

/* Claims that differ in nothing but their rules and the text of their paths. */
struct group {
    const struct claim *claims;
    size_t count;
    const struct endpoint *inspected_twin; /* overlaps this group, under other address bounds */
};

struct checker {
    const struct reader *reader;
    const struct node *document;
    size_t effort;
};

/* The nodes from the document down to an endpoint. */
struct trail {
    struct node rules, rule, endpoints, endpoint;
};

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Returns the order if it is not zero, and says what it came from. */
#define ORDER_BY(what, order)  \
    do {                       \
        int found = (order);   \
        if (found) {           \
            *setting = (what); \
            return found;      \
        }                      \
    } while (0)

static int compare_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) : COMPARE(!b, !a);
}

static int compare_transport(const struct endpoint *a, const struct endpoint *b,
                             const char **setting)
{
    ORDER_BY("protocol: tcp", COMPARE(a->protocol == PROTOCOL_TCP, b->protocol == PROTOCOL_TCP));
    ORDER_BY("tls: skip", COMPARE(a->tls, b->tls));
    ORDER_BY("allowed_ips", COMPARE(a->allowed_ip_count, b->allowed_ip_count));
    if (a->allowed_ip_count > 0)
        ORDER_BY("allowed_ips", memcmp(a->allowed_ips, b->allowed_ips,
                                       a->allowed_ip_count * sizeof(*a->allowed_ips)));
    return 0;
}

static int compare_handling(const struct endpoint *a, const struct endpoint *b,
                            const char **setting)
{
    const struct credential_options *of_a = &a->credentials, *of_b = &b->credentials;

    ORDER_BY("protocol", COMPARE(a->protocol, b->protocol));
    ORDER_BY("enforcement", COMPARE(a->enforcement, b->enforcement));
    ORDER_BY("allow_encoded_slash", COMPARE(a->allow_encoded_slash, b->allow_encoded_slash));
    ORDER_BY("request_body_credential_rewrite",
             COMPARE(of_a->rewrite_request_body, of_b->rewrite_request_body));
    ORDER_BY("websocket_credential_rewrite",
             COMPARE(of_a->rewrite_websocket, of_b->rewrite_websocket));
    ORDER_BY("credential_signing", COMPARE(of_a->signing, of_b->signing));
    ORDER_BY("signing_service", compare_text(of_a->signing_service, of_b->signing_service));
    ORDER_BY("signing_region", compare_text(of_a->signing_region, of_b->signing_region));
    ORDER_BY("credential_binding", compare_text(of_a->provider, of_b->provider));
    ORDER_BY("max_body_bytes", COMPARE(a->max_body_bytes, b->max_body_bytes));
    ORDER_BY("strict_tool_names", COMPARE(a->mcp.strict_tool_names, b->mcp.strict_tool_names));
    if (a->protocol == PROTOCOL_WEBSOCKET)
        ORDER_BY("operation_type", COMPARE(a->graphql.has_rules, b->graphql.has_rules));
    return 0;
}

/* How many bytes the two endings share, from the end. */
static size_t shared_ending(const struct claim *a, const struct claim *b)
{
    size_t shared = 0, most = MIN(a->ending_length, b->ending_length);

    while (shared < most &&
           a->ending[a->ending_length - shared - 1] == b->ending[b->ending_length - shared - 1])
        shared++;
    return shared;
}

static int compare_endings(const struct claim *a, const struct claim *b)
{
    size_t shared = shared_ending(a, b);
    size_t a_left = a->ending_length - shared, b_left = b->ending_length - shared;

    return a_left && b_left ? COMPARE(a->ending[a_left - 1], b->ending[b_left - 1])
                            : COMPARE(a_left, b_left);
}

static int compare_claims(const void *first, const void *second)
{
    const struct claim *a = first, *b = second;
    const char *setting;
    int order = COMPARE(a->port, b->port) ?: compare_endings(a, b);

    order = order ?: endpoint_is_exact(a->endpoint) - endpoint_is_exact(b->endpoint);
    order = order ?: compare_text(a->endpoint->host, b->endpoint->host);
    order = order ?: compare_transport(a->endpoint, b->endpoint, &setting);
    order = order ?: compare_handling(a->endpoint, b->endpoint, &setting);
    return order ?: COMPARE(a->specificity, b->specificity);
}

static struct claim *list_claims(struct policy *policy, size_t *count)
{
    struct claim *claims = NULL;

    for (size_t i = 0; i < policy->rule_count; i++) {
        for (size_t j = 0; j < policy->rules[i].endpoint_count; j++) {
            struct endpoint *endpoint = &policy->rules[i].endpoints[j];
            const char *host = endpoint->host ?: "", *star = strrchr(host, '*');
            struct claim claim = {.endpoint = endpoint, .ending = star ? star + 1 : host};
            claim.ending_length = strlen(claim.ending);
            claim.specificity = endpoint_specificity(endpoint);
            for (; claim.port_index < endpoint->port_count; claim.port_index++) {
                claim.port = endpoint->ports[claim.port_index];
                *APPEND(claims, *count) = claim;
            }
        }
    }
    return claims;
}

static const struct node *find_node(const struct checker *checker, const struct endpoint *endpoint,
                                    struct trail *trail)
{
    trail->rules = node_member(checker->document, "network_policies");
    trail->rule = node_member(&trail->rules, endpoint->rule->key);
    trail->endpoints = node_member(&trail->rule, "endpoints");
    trail->endpoint = node_item(&trail->endpoints, endpoint - endpoint->rule->endpoints);
    return &trail->endpoint;
}

static int refuse_pair(const struct checker *checker, const struct claim *a, const struct claim *b,
                       const char *setting)
{
    struct trail trail;
    AUTO_FREE char *other = node_locate(checker->reader, find_node(checker, a->endpoint, &trail));

    return node_refuse(checker->reader, find_node(checker, b->endpoint, &trail), NULL,
                       "this endpoint overlaps %s:%u of rule \"%s\" (%s), but differs in \"%s\"; "
                       "make them agree",
                       a->endpoint->host ?: "*", a->port, a->endpoint->rule->key, other, setting);
}

/* Counts one comparison of two patterns, either of which may be NULL. */
static int spend(struct checker *checker, const char *a, const char *b)
{
    checker->effort += 1 + (a && b ? strlen(a) * strlen(b) / 256 : 0);
    if (checker->effort > EFFORT_MAX)
        return node_refuse(checker->reader, checker->document, "network_policies",
                           "too many endpoints overlap to check them all; merge those that share "
                           "a host");
    return 0;
}

static bool paths_may_meet(const struct glob *a, const struct glob *b)
{
    if (!a->text || !b->text)
        return true;
    if (glob_is_literal(a) || glob_is_literal(b))
        return glob_is_literal(a) ? glob_matches(b, a->text) : glob_matches(a, b->text);
    return pattern_ends_agree(a->text, strlen(a->text), b->text, strlen(b->text));
}

static int check_paths_apart(struct checker *checker, const struct group *a, const struct group *b,
                             const char *setting)
{
    for (size_t i = 0; i < a->count; i++) {
        for (size_t j = 0; j < b->count; j++) {
            const struct glob *of_a = &a->claims[i].endpoint->path;
            const struct glob *of_b = &b->claims[j].endpoint->path;
            TRY(spend(checker, of_a->text, of_b->text));
            if (paths_may_meet(of_a, of_b))
                return refuse_pair(checker, &a->claims[i], &b->claims[j], setting);
        }
    }
    return 0;
}

static bool has_handling(const struct endpoint *endpoint)
{
    return protocol_has_requests(endpoint->protocol) || endpoint->allowed_ip_count > 0 ||
           endpoint->tls == TLS_MODE_SKIP || endpoint->credentials.provider;
}

/* FIRST sorts before SECOND, so if either host is a wildcard, FIRST's is. */
static int check_pair(struct checker *checker, struct group *first, struct group *second)
{
    const struct endpoint *a = first->claims->endpoint, *b = second->claims->endpoint;
    bool mixes_kinds = endpoint_is_exact(a) != endpoint_is_exact(b);
    const char *setting = NULL;

    TRY(spend(checker, mixes_kinds ? a->host : NULL, b->host));
    if (!(mixes_kinds ? endpoint_matches_host(a, b->host)
                      : host_patterns_may_meet(a->host, b->host)))
        return 0;
    if (compare_transport(a, b, &setting))
        return refuse_pair(checker, first->claims, second->claims, setting);
    if (mixes_kinds && endpoint_asks_for_inspection(a) && !endpoint_asks_for_inspection(b))
        second->inspected_twin = a;
    if (mixes_kinds && endpoint_asks_for_inspection(b) && !endpoint_asks_for_inspection(a))
        first->inspected_twin = b;
    if (has_handling(a) && has_handling(b) &&
        first->claims->specificity == second->claims->specificity &&
        compare_handling(a, b, &setting))
        return check_paths_apart(checker, first, second, setting);
    return 0;
}

static void share_bounds(const struct checker *checker, const struct group *group)
{
    for (size_t i = 0; i < group->count; i++) {
        struct endpoint *endpoint = group->claims[i].endpoint;
        struct trail trail;
        if (!endpoint->shares_bounds)
            endpoint->shares_bounds =
                pool_alloc(checker->reader->pool, endpoint->port_count, sizeof(bool));
        endpoint->shares_bounds[group->claims[i].port_index] = true;
        if (endpoint_is_exact(endpoint) && endpoint->allowed_ip_count == 0)
            node_warn(checker->reader, find_node(checker, endpoint, &trail), NULL,
                      "rule \"%s\" inspects this host through a wildcard, so this endpoint cannot "
                      "reach a private address either, unless both give allowed_ips",
                      group->inspected_twin->rule->key);
    }
}

static bool is_within_reach(const struct claim *from, const struct claim *later)
{
    return from->port == later->port && shared_ending(from, later) == from->ending_length &&
           (!endpoint_is_exact(from->endpoint) || from->ending_length == later->ending_length);
}

int check_overlaps(const struct reader *reader, const struct node *document, struct policy *policy)
{
    struct checker checker = {reader, document, 0};
    size_t claim_count = 0, count = 0;
    AUTO_FREE struct claim *claims = list_claims(policy, &claim_count);

    if (claim_count < 2)
        return 0;
    qsort(claims, claim_count, sizeof(*claims), compare_claims);
    AUTO_FREE struct group *groups = xcalloc(claim_count, sizeof(*groups));
    for (size_t i = 0; i < claim_count; i++) {
        if (i == 0 || compare_claims(&claims[i - 1], &claims[i]) != 0)
            groups[count++].claims = &claims[i];
        groups[count - 1].count++;
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t j = i + 1; j < count && is_within_reach(groups[i].claims, groups[j].claims);
             j++)
            TRY(check_pair(&checker, &groups[i], &groups[j]));
        if (groups[i].inspected_twin)
            share_bounds(&checker, &groups[i]);
    }
    return 0;
}
