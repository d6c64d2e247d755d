#include "policy/graphql_rules.h"

#include <stdio.h>

#include "policy/graphql_document.h"

bool endpoint_speaks_graphql(const struct endpoint *endpoint)
{
    return endpoint->protocol == PROTOCOL_GRAPHQL ||
           (endpoint->protocol == PROTOCOL_WEBSOCKET &&
            (endpoint->graphql.has_rules || endpoint->graphql.allow_registered));
}

static bool preset_allows(const struct endpoint *endpoint, enum operation_type type)
{
    static const enum preset from[] = {
        [OPERATION_QUERY] = PRESET_READ_ONLY,
        [OPERATION_MUTATION] = PRESET_READ_WRITE,
        [OPERATION_SUBSCRIPTION] = PRESET_FULL,
    };

    /* A WebSocket's presets say only whether the client may send text. */
    return endpoint->access >=
           (endpoint->protocol == PROTOCOL_WEBSOCKET ? PRESET_READ_WRITE : from[type]);
}

static bool fields_match(const struct globs *globs, const struct graphql_operation *operation,
                         bool denies)
{
    /* A registered query that lists no fields could have any. */
    if (operation->field_count == 0)
        return denies;
    for (size_t i = 0; i < operation->field_count; i++) {
        struct bytes field = operation->fields[i];
        if ((globs_find(globs, field.data, field.size) != NULL) == denies)
            return denies;
    }
    return !denies;
}

static bool any_matches(const struct matchers *matchers, const struct graphql_operation *operation,
                        bool denies)
{
    for (size_t i = 0; i < matchers->count; i++) {
        const struct matcher *matcher = &matchers->items[i];
        if (matcher->operation_type == operation->type &&
            (!matcher->operation_name.text ||
             glob_matches_bytes(&matcher->operation_name, operation->name.data,
                                operation->name.size)) &&
            (matcher->fields.count == 0 || fields_match(&matcher->fields, operation, denies)))
            return true;
    }
    return false;
}

static int shown(struct bytes name)
{
    return (int)bytes_take_at_most(&name, 64).size;
}

static struct decision break_rules(const struct panel *panel, const struct endpoint *denies,
                                   const struct graphql_operation *operation)
{
    CLEANUP(buffer_free) struct buffer fields = {0};
    char what[222];

    for (size_t i = 0; i < operation->field_count && buffer_size(&fields) < sizeof(what); i++) {
        buffer_add_text(&fields, " ");
        buffer_add(&fields, (struct bytes){operation->fields[i].data, shown(operation->fields[i])});
    }
    snprintf(what, sizeof(what), "GraphQL %s %.*s%s{%.*s }", graphql_type_name(operation->type),
             shown(operation->name), operation->name.data, operation->name.size > 0 ? " " : "",
             (int)buffer_size(&fields), buffer_bytes(&fields).data);
    return decision_break_rules(panel->handler, denies, what);
}

static bool may_grant(const struct panel *panel, const struct panel_member *member)
{
    return member->may_allow && member->endpoint->protocol == panel->handler->protocol &&
           endpoint_speaks_graphql(member->endpoint);
}

static struct decision decide_operation(const struct panel *panel,
                                        const struct graphql_operation *operation)
{
    const struct endpoint *allows = NULL, *denies = NULL;

    for (size_t i = 0; i < panel->count; i++) {
        const struct endpoint *endpoint = panel->members[i].endpoint;
        if (endpoint_speaks_graphql(endpoint) && any_matches(&endpoint->deny, operation, true))
            keep_first(&denies, endpoint);
        if (may_grant(panel, &panel->members[i]) &&
            (preset_allows(endpoint, operation->type) ||
             any_matches(&endpoint->allow, operation, false)))
            keep_first(&allows, endpoint);
    }
    return allows && !denies ? decision_allow(allows) : break_rules(panel, denies, operation);
}

static int compare_id(const void *id, const void *entry)
{
    return strcmp(id, ((const struct persisted_query *)entry)->id);
}

static const struct persisted_query *find_registered(const struct graphql_options *options,
                                                     const char *id)
{
    if (!options->allow_registered || options->registry.count == 0)
        return NULL;
    return bsearch(id, options->registry.items, options->registry.count,
                   sizeof(*options->registry.items), compare_id);
}

static struct graphql_operation operation_of(const struct persisted_query *entry)
{
    struct graphql_operation operation = {.type = entry->operation_type,
                                          .name = bytes_of(entry->operation_name ?: "")};

    for (size_t i = 0; i < entry->fields.count; i++)
        *APPEND(operation.fields, operation.field_count) = bytes_of(entry->fields.items[i]);
    return operation;
}

static bool has_field(const struct graphql_operation *operation, struct bytes field)
{
    for (size_t i = 0; i < operation->field_count; i++)
        if (graphql_compare_names(operation->fields[i], field) == 0)
            return true;
    return false;
}

/* A server may store the document under the id, for any caller that the registry then trusts. */
static bool fits_entry(const struct graphql_operation *sent, const struct graphql_operation *entry)
{
    for (size_t i = 0; entry->field_count > 0 && i < sent->field_count; i++)
        if (!has_field(entry, sent->fields[i]))
            return false;
    return sent->type == entry->type && !sent->has_siblings &&
           graphql_compare_names(sent->name, entry->name) == 0;
}

static struct decision decide_entry(const struct panel *panel, const struct graphql_call *call,
                                    const struct persisted_query *entry,
                                    const struct graphql_operation *sent)
{
    CLEANUP(graphql_operation_clear) struct graphql_operation registered = operation_of(entry);

    if (call->operation_name.size > 0 &&
        graphql_compare_names(call->operation_name, registered.name) != 0)
        return decision_break_rules(panel->handler, NULL,
                                    "an operationName that is not the registered operation_name");
    if (sent && !fits_entry(sent, &registered))
        return decision_break_rules(panel->handler, NULL,
                                    "a document that differs from the query registered for its id");
    return decide_operation(panel, &registered);
}

/* Where several endpoints register one id, each account of it must pass. */
static struct decision decide_persisted(const struct panel *panel, const struct graphql_call *call,
                                        const struct graphql_operation *sent)
{
    struct decision decision =
        decision_break_rules(panel->handler, NULL, "an unregistered GraphQL persisted query");

    for (size_t i = 0; i < panel->count; i++) {
        const struct persisted_query *entry =
            find_registered(&panel->members[i].endpoint->graphql, call->id);
        if (!entry || !may_grant(panel, &panel->members[i]))
            continue;
        decision = decide_entry(panel, call, entry, sent);
        if (decision.verdict == VERDICT_DENY)
            break;
    }
    return decision;
}

struct decision graphql_decide_call(const struct panel *panel, const struct graphql_call *call)
{
    CLEANUP(graphql_operation_clear) struct graphql_operation sent = {0};

    if (!call->document)
        return decide_persisted(panel, call, NULL);
    const char *problem = graphql_parse(bytes_of(call->document), call->operation_name, &sent);
    if (problem)
        return decision_deny(panel->handler, INVALID_GRAPHQL, "the GraphQL document %s", problem);

    /* Given both a document and an id, a server may run either. */
    struct decision decision = decide_operation(panel, &sent);
    return call->id && decision.verdict == VERDICT_ALLOW ? decide_persisted(panel, call, &sent)
                                                         : decision;
}
