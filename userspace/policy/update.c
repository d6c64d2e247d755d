/* An edit gives exactly what it names. Where a rule could not take it so, it is refused. */
#include "policy/update.h"
#include "policy/git.h"

#include "base/text.h"
#include "policy/expiry.h"
#include "policy/host.h"
#include "policy/network.h"
#include "policy/node.h"
#include "policy/update_editor.h"

static json_t *member(json_t *object, const char *key, json_type type, json_t *(*make)(void))
{
    const json_t *value = json_object_get(object, key);

    if (!value || json_typeof(value) != type)
        json_object_set_new(object, key, must(make()));
    return json_object_get(object, key);
}

json_t *document_section(json_t *object, const char *key)
{
    return member(object, key, JSON_OBJECT, json_object);
}

json_t *document_list(json_t *object, const char *key)
{
    return member(object, key, JSON_ARRAY, json_array);
}

const char *document_word(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

void document_append_once(json_t *list, json_t *item)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (json_equal(json_array_get(list, i), item))
            return;
    }
    json_array_append(list, item);
}

static json_t *path_set(const json_t *binaries)
{
    json_t *binary, *set = must(json_object());
    size_t i;

    json_array_foreach (binaries, i, binary)
        json_object_set(set, json_string_value(binary) ?: document_word(binary, "path"),
                        json_true());
    return set;
}

static bool has_binaries(const json_t *rule, const json_t *binaries)
{
    json_auto_t *listed = path_set(json_object_get(rule, "binaries")), *wanted = path_set(binaries);

    return json_equal(listed, wanted);
}

bool editor_means(const struct editor *editor, const char *key, const json_t *rule)
{
    return (!editor->update->rule_name || streq(key, editor->update->rule_name)) &&
           (!json_array_size(editor->binaries) || has_binaries(rule, editor->binaries));
}

static bool is_port(const json_t *value, uint16_t port)
{
    uint64_t number = json_integer_value(value);

    if (json_is_string(value))
        text_to_number(json_string_value(value), UINT16_MAX, &number);
    return number == port;
}

json_t *endpoint_other_ports(const json_t *endpoint, const struct place *place)
{
    AUTO_FREE char *host = host_normalize(document_word(endpoint, "host"));
    json_t *port, *ports = json_object_get(endpoint, "ports");
    json_auto_t *others = must(json_array());
    bool is_listed =
        !json_array_size(ports) && is_port(json_object_get(endpoint, "port"), place->port);
    size_t i;

    json_array_foreach (ports, i, port) {
        if (is_port(port, place->port))
            is_listed = true;
        else
            json_array_append(others, port);
    }
    return is_listed && streq(host, place->host) ? TAKE(others) : NULL;
}

static int remove_rule(struct editor *editor, const char *key)
{
    if (!json_object_get(editor->rules, key))
        return error_set(editor->error, ENOENT, "there is no such rule");
    document_remove_rule(editor->document, key);
    return 0;
}

static int remove_endpoint(struct editor *editor, const struct place *place)
{
    bool found = false;
    const char *key;
    json_t *rule;
    void *next;

    if (place->rest)
        return error_set(editor->error, EINVAL, "write HOST:PORT alone");
    json_object_foreach_safe(editor->rules, next, key, rule)
    {
        json_t *endpoints = json_object_get(rule, "endpoints");
        size_t count = editor_means(editor, key, rule) ? json_array_size(endpoints) : 0;
        for (size_t i = count; i-- > 0;) {
            json_auto_t *others = endpoint_other_ports(json_array_get(endpoints, i), place);
            found |= others != NULL;
            if (json_array_size(others))
                json_object_set(json_array_get(endpoints, i), "ports", others);
            else if (others)
                json_array_remove(endpoints, i);
        }
        if (count > 0 && json_array_size(endpoints) == 0)
            document_remove_rule(editor->document, key);
    }
    return found ? 0 : error_set(editor->error, ENOENT, "no such rule lists this endpoint");
}

bool editor_is_temporary(const struct editor *editor, const char *key)
{
    return json_object_get(document_expiries(editor->document), key);
}

/* Why the rule under KEY cannot take the endpoint, or NULL. */
static const char *obstacle(const struct editor *editor, const char *key, const struct place *place,
                            const json_t *endpoint, const json_t *binaries)
{
    const json_t *listed, *rule = json_object_get(editor->rules, key);
    const json_t *endpoints = json_object_get(rule, "endpoints");
    size_t i;

    if (!rule)
        return NULL;
    if (!has_binaries(rule, binaries))
        return "has other binaries, and all of a rule's binaries get all of its endpoints";
    if (editor_is_temporary(editor, key) != (editor->expiry != NULL))
        return editor->expiry ? "is permanent, and a rule expires as a whole" : "is temporary";
    json_array_foreach (endpoints, i, listed) {
        json_auto_t *others = endpoint_other_ports(listed, place);
        if (json_equal(listed, endpoint))
            continue;
        if (others)
            return "lists this endpoint with other settings; remove it in the same update";
        if (json_object_get(editor->earlier_rules, key))
            return "has other endpoints, whose time would change too";
    }
    return NULL;
}

int editor_grant(struct editor *editor, const char *key, bool is_chosen, const struct place *place,
                 json_t *endpoint, json_t *binaries)
{
    AUTO_FREE char *name = xstrdup(key);
    const char *problem;

    for (unsigned number = 2; (problem = obstacle(editor, name, place, endpoint, binaries));
         number++) {
        if (is_chosen)
            return error_set(editor->error, EEXIST, "rule \"%s\" %s", key, problem);
        free(name);
        name = xformat("%s_%u", key, number);
    }
    json_t *rule = document_section(editor->rules, name);
    if (!rule)
        return error_set(editor->error, EILSEQ, "the rule's name is not UTF-8");
    document_append_once(document_list(rule, "endpoints"), endpoint);
    if (!json_object_get(rule, "binaries"))
        json_object_set_new(rule, "binaries", json_deep_copy(binaries));
    if (editor->expiry)
        json_object_set(document_section(document_section(editor->document, "osh"), "expires"),
                        name, editor->expiry);
    json_object_del(editor->earlier_rules, name);
    return 0;
}

static int add_endpoint(struct editor *editor, const struct place *place)
{
    const char *chosen = editor->update->rule_name;
    json_t *named = chosen ? json_object_get(editor->rules, chosen) : NULL;
    json_t *binaries =
        json_array_size(editor->binaries) ? editor->binaries : json_object_get(named, "binaries");
    AUTO_FREE char *usual = place_rule_name(place);
    json_auto_t *endpoint = NULL;

    if (!json_array_size(binaries))
        return error_set(editor->error, EINVAL,
                         "say who may connect, with --binary PATH ('/**' means any)");
    TRY(place_to_endpoint(place, &endpoint, editor->error));
    return editor_grant(editor, chosen ?: usual, chosen, place, endpoint, binaries);
}

/* Asks the finished policy, since other rules and the fixed bounds have their say. */
static int check_reachable(struct editor *editor, const struct place *place)
{
    const struct strings *binaries = &editor->update->binaries;
    json_auto_t *endpoint = NULL;

    TRY(place_to_endpoint(place, &endpoint, editor->error));
    bool limits_requests =
        endpoint_takes_request_rules(endpoint) &&
        (*document_word(endpoint, "protocol") || !streq(document_word(endpoint, "access"), "full"));
    for (size_t i = 0; i < binaries->count && !strchr(place->host, '*'); i++) {
        const char *binary = binaries->items[i];
        struct decision decision = policy_decide_connection(
            editor->result, &(struct connection){&binary, 1, place->host, place->port, NULL});
        if (decision.verdict == VERDICT_DENY && !strchr(binary, '*'))
            return error_set(editor->error, EINVAL, "it would allow nothing: %s", decision.reason);
        if (decision.verdict == VERDICT_INSPECT && !limits_requests &&
            !editor->result->middlewares.count && !git_rules_cover(editor->result, place->host))
            return error_set(editor->error, EINVAL,
                             "it would allow nothing: another rule limits the requests of %s "
                             "there; use --add-allow",
                             binary);
    }
    return 0;
}

static int blame(const struct editor *editor, int code, const char *flag, const char *value)
{
    struct error cause = *editor->error;

    return error_set(editor->error, -code, "%s %s: %s", flag, value, cause.message);
}

static int for_each_place(struct editor *editor, const char *flag, const struct strings *values,
                          int (*edit)(struct editor *, const struct place *))
{
    for (size_t i = 0; i < values->count; i++) {
        CLEANUP(place_clear) struct place place = {0};
        int r = place_parse(values->items[i], &place, editor->error) ?: edit(editor, &place);
        if (r < 0)
            return blame(editor, r, flag, values->items[i]);
    }
    return 0;
}

int policy_update(json_t *document, const struct update *update, struct error *error)
{
    CLEANUP(policy_free_pointer) struct policy *result = NULL;
    AUTO_FREE char *time = update->expires ? expiry_format(update->expires) : NULL;
    json_auto_t *binaries = must(json_array()), *expiry = json_string(time);
    json_auto_t *rules = json_incref(document_section(document, "network_policies"));
    json_auto_t *earlier_rules = json_copy(document_expiries(document));
    struct editor editor = {document, rules, update, binaries, expiry, earlier_rules, NULL, error};

    if (expiry &&
        update->remove_rules.count + update->remove_endpoints.count + update->add_denies.count)
        return error_set(
            error, EINVAL,
            "--for cannot go with --add-deny or a removal: their end would widen access");
    for (size_t i = 0; i < update->binaries.count; i++) {
        if (json_array_append_new(binaries, json_pack("{s:s}", "path", update->binaries.items[i])) <
            0)
            return error_set(error, EILSEQ, "a binary's path is not UTF-8");
    }
    for (size_t i = 0; i < update->remove_rules.count; i++) {
        int r = remove_rule(&editor, update->remove_rules.items[i]);
        if (r < 0)
            return blame(&editor, r, "--remove-rule", update->remove_rules.items[i]);
    }
    TRY(for_each_place(&editor, "--remove-endpoint", &update->remove_endpoints, remove_endpoint));
    /* The section went with its last rule. */
    if (update->add_endpoints.count > 0)
        json_object_set(document, "network_policies", rules);
    TRY(for_each_place(&editor, "--add-endpoint", &update->add_endpoints, add_endpoint));
    TRY(for_each_place(&editor, "--add-allow", &update->add_allows, editor_add_allow));
    TRY(for_each_place(&editor, "--add-deny", &update->add_denies, editor_add_deny));
    TRY(policy_from_json(document, &result, error));
    editor.result = result;
    return for_each_place(&editor, "--add-endpoint", &update->add_endpoints, check_reachable);
}
