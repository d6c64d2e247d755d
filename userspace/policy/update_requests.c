/* --add-allow and --add-deny: the one endpoint that they mean, and its rules. */
#include <strings.h>

#include "base/text.h"
#include "policy/node.h"
#include "policy/update_editor.h"

bool endpoint_takes_request_rules(const json_t *endpoint)
{
    const char *protocol = document_word(endpoint, "protocol");

    if (*protocol)
        return strcasecmp(protocol, "rest") == 0 || strcasecmp(protocol, "websocket") == 0;
    return *document_word(endpoint, "access") ||
           json_array_size(json_object_get(endpoint, "rules"));
}

struct target {
    const char *key;
    json_t *rule, *endpoint;
};

/* An earlier temporary rule counts only when it is named, or the edit would vanish with it. */
static int find_target(const struct editor *editor, const struct place *place,
                       struct target *target)
{
    json_t *rule, *endpoint;
    const char *key;
    size_t i;

    json_object_foreach (editor->rules, key, rule) {
        if (!editor_means(editor, key, rule) ||
            (json_object_get(editor->earlier_rules, key) && !editor->update->rule_name))
            continue;
        json_array_foreach (json_object_get(rule, "endpoints"), i, endpoint) {
            json_auto_t *others = endpoint_other_ports(endpoint, place);
            if (!others || !endpoint_takes_request_rules(endpoint))
                continue;
            if (target->rule == rule)
                return error_set(editor->error, EINVAL,
                                 "rule \"%s\" lists this endpoint twice; use osh policy set", key);
            if (target->rule)
                return error_set(editor->error, EINVAL,
                                 "rules \"%s\" and \"%s\" both list it; choose with --rule-name",
                                 target->key, key);
            *target = (struct target){key, rule, endpoint};
        }
    }
    if (!target->rule)
        return error_set(editor->error, ENOENT,
                         "no such rule inspects this endpoint; see --add-endpoint HOST:PORT::rest");
    return 0;
}

static json_t *copy_for_port(const json_t *endpoint, uint16_t port)
{
    json_t *copy = must(json_deep_copy(endpoint));

    json_object_del(copy, "ports");
    json_object_set_new(copy, "port", json_integer(port));
    return copy;
}

/* Splits the place's port off, so that the endpoint's other ports stay as they are. */
static json_t *isolate(const struct target *target, const struct place *place)
{
    json_auto_t *others = endpoint_other_ports(target->endpoint, place);
    if (!json_array_size(others))
        return target->endpoint;

    json_t *alone = copy_for_port(target->endpoint, place->port);
    json_object_set(target->endpoint, "ports", others);
    json_array_append_new(json_object_get(target->rule, "endpoints"), alone);
    return alone;
}

/* "access" and "rules" exclude each other. */
static void spell_out_access(json_t *endpoint)
{
    static const char *const methods[] = {"GET", "OPTIONS", "POST", "PUT", "PATCH"};
    const char *access = document_word(endpoint, "access");
    size_t count = streq(access, "read-only")    ? 2
                   : streq(access, "read-write") ? ARRAY_SIZE(methods)
                                                 : 0;

    for (size_t i = 0; i < count; i++)
        json_array_append_new(
            document_list(endpoint, "rules"),
            json_pack("{s:{s:s, s:s}}", "allow", "method", methods[i], "path", "/**"));
    if (count > 0)
        json_object_del(endpoint, "access");
}

int editor_add_allow(struct editor *editor, const struct place *place)
{
    json_auto_t *matcher = NULL;
    struct target target = {0};

    TRY(place_to_matcher(place, &matcher, editor->error) ?: find_target(editor, place, &target));
    if (streq(document_word(target.endpoint, "access"), "full"))
        return error_set(editor->error, EINVAL, "rule \"%s\" has full access already", target.key);

    json_auto_t *allow = must(json_pack("{s:O}", "allow", matcher));
    if (!editor->expiry || (editor_is_temporary(editor, target.key) &&
                            !json_object_get(editor->earlier_rules, target.key))) {
        json_t *endpoint = isolate(&target, place);
        spell_out_access(endpoint);
        document_append_once(document_list(endpoint, "rules"), allow);
        return 0;
    }
    /* A rule expires as a whole, so this gets one of its own. The target's deny rules still win. */
    AUTO_FREE char *key = xformat("%.200s_temporary", target.key);
    json_auto_t *twin = copy_for_port(target.endpoint, place->port);
    json_object_del(twin, "access");
    if (!editor_is_temporary(editor, target.key))
        json_object_del(twin, "deny_rules");
    json_object_set_new(twin, "rules", json_pack("[O]", allow));
    return editor_grant(editor, key, false, place, twin, json_object_get(target.rule, "binaries"));
}

int editor_add_deny(struct editor *editor, const struct place *place)
{
    json_auto_t *matcher = NULL;
    struct target target = {0};

    TRY(place_to_matcher(place, &matcher, editor->error) ?: find_target(editor, place, &target));
    document_append_once(document_list(isolate(&target, place), "deny_rules"), matcher);
    return 0;
}
