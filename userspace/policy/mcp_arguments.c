/* The rules of osh.mcp, on the arguments of a tool. */
#include <ctype.h>

#include "base/text.h"
#include "policy/json_rpc_body.h"
#include "policy/mcp.h"

/* Below this, a double holds every integer. */
#define EXACT_INTEGER_LIMIT 0x1p53

enum finding {
    PASSES,
    IS_MISSING,
    HAS_WRONG_TYPE,
    HAS_LOOKALIKE,
    CLIMBS,
    IS_UNLISTED,
    IS_DENIED,
};

static const char *const findings[] = {
    [IS_MISSING] = "is missing, and osh.mcp does not list it as optional",
    [HAS_WRONG_TYPE] = "is not of a type that osh.mcp lists for it",
    [HAS_LOOKALIKE] = "is also spelled in another way, which a server may read instead",
    [CLIMBS] = "has a \"..\" segment, which could lead past what osh.mcp lists",
    [IS_UNLISTED] = "has a value that osh.mcp does not allow",
    [IS_DENIED] = "has a value that osh.mcp denies",
};

struct check {
    const struct argument_values *values;
    bool denies;
    bool is_optional;
};

/* TEXT as the most lenient reader of paths and URLs would see it. Allocated. */
static char *unescape(const char *text)
{
    struct bytes rest = bytes_of(text), digits;
    char *plain = xcalloc(rest.size + 1, 1), hex[3];

    for (size_t byte, length = 0; bytes_take_number(&rest, 1, &byte);) {
        struct bytes after = rest;
        if (byte == '%' && bytes_take(&after, 2, &digits) && bytes_all(digits, isxdigit) &&
            bytes_to_text(digits, hex, sizeof(hex))) {
            byte = strtoul(hex, NULL, 16);
            rest = after;
        }
        if (byte >= ' ')
            plain[length++] = (char)(byte == '\\' ? '/' : byte);
    }
    return plain;
}

/* Adds TEXT to PATH, from a "/" and without its empty and "." segments. Fails on a "..". */
static bool simplify(const char *text, struct buffer *path)
{
    AUTO_FREE char *plain = unescape(text);
    struct bytes rest = bytes_of(plain);

    do {
        struct bytes segment = bytes_take_before(&rest, "/"), name = segment;
        if (bytes_are(bytes_trim(bytes_take_before(&name, ";?#")), ".."))
            return false;
        if (segment.size == 0 || bytes_are(segment, "."))
            continue;
        buffer_add_text(path, "/");
        buffer_add(path, segment);
    } while (bytes_skip(&rest, 1));
    if (buffer_size(path) == 0)
        buffer_add_text(path, "/");
    return true;
}

static enum finding judge_allowed_text(const struct globs *globs, const char *text)
{
    CLEANUP(buffer_free) struct buffer path = {0};
    bool climbs = !simplify(text, &path);
    enum finding finding = IS_UNLISTED;

    for (size_t i = 0; i < globs->count; i++) {
        const struct glob *glob = &globs->items[i];
        if (!glob_matches(glob, text))
            continue;
        if (!climbs || glob_is_literal(glob) || streq(glob->text, "**"))
            return PASSES;
        finding = CLIMBS;
    }
    return finding;
}

static enum finding judge_denied_text(const struct globs *globs, const char *text)
{
    CLEANUP(buffer_free) struct buffer path = {0};
    bool climbs = !simplify(text, &path);
    struct bytes rooted = buffer_bytes(&path), relative = rooted;

    /* Only the server knows where a path starts, so it counts both ways. */
    bytes_skip(&relative, 1);
    for (size_t i = 0; i < globs->count; i++) {
        const struct glob *glob = &globs->items[i];
        if (glob_matches(glob, text))
            return IS_DENIED;
        if (!strchr(glob->text, '/'))
            continue;
        if (climbs)
            return CLIMBS;
        if (glob_matches_bytes(glob, rooted.data, rooted.size) ||
            glob_matches_bytes(glob, relative.data, relative.size))
            return IS_DENIED;
    }
    return PASSES;
}

static enum finding judge_listing(const struct check *check, bool is_listed)
{
    if (check->denies)
        return is_listed ? IS_DENIED : PASSES;
    return is_listed ? PASSES : IS_UNLISTED;
}

static enum finding judge_number(const struct check *check, double number)
{
    bool is_listed = false;

    if (number <= -EXACT_INTEGER_LIMIT || number >= EXACT_INTEGER_LIMIT ||
        (double)(int64_t)number != number)
        return HAS_WRONG_TYPE;
    for (size_t i = 0; i < check->values->numbers.count; i++)
        is_listed |= check->values->numbers.items[i] == (int64_t)number;
    return judge_listing(check, is_listed);
}

/* A server may coerce "true" or 1 to true, so a value of a type that is not listed never passes. */
static enum finding judge_scalar(const struct check *check, const json_t *value)
{
    const struct argument_values *values = check->values;
    const char *text = json_text(value);

    if (text && values->strings.count > 0)
        return (check->denies ? judge_denied_text : judge_allowed_text)(&values->strings, text);
    if (json_is_number(value) && values->numbers.count > 0)
        return judge_number(check, json_number_value(value));
    if (json_is_boolean(value) && (values->booleans[false] || values->booleans[true]))
        return judge_listing(check, values->booleans[json_is_true(value)]);
    return HAS_WRONG_TYPE;
}

static enum finding judge_value(const struct check *check, const json_t *value, const char *path);

static enum finding judge_member(const struct check *check, const json_t *object, const char *path)
{
    const char *dot = strchr(path, '.');
    AUTO_FREE char *name = must(strndup(path, strcspn(path, ".")));
    const json_t *member, *flat = NULL;

    if (object && !json_is_object(object))
        return HAS_WRONG_TYPE;
    if (!json_member(object, name, &member) || (dot && !json_member(object, path, &flat)) || flat)
        return HAS_LOOKALIKE;
    return judge_value(check, member, dot ? dot + 1 : NULL);
}

/* PATH is what remains of the argument's name, or NULL. Each item of a list must pass. */
static enum finding judge_value(const struct check *check, const json_t *value, const char *path)
{
    bool is_list = json_is_array(value);
    size_t count = is_list ? json_array_size(value) : value != NULL;
    enum finding finding = count > 0 || check->is_optional ? PASSES : IS_MISSING;

    for (size_t i = 0; i < count && finding == PASSES; i++) {
        const json_t *item = is_list ? json_array_get(value, i) : value;
        finding = path ? judge_member(check, item, path) : judge_scalar(check, item);
    }
    return finding;
}

static bool is_optional(const struct tool_rule *rule, const char *name)
{
    for (size_t i = 0; i < rule->optional.count; i++) {
        if (streq(rule->optional.items[i], name))
            return true;
    }
    return false;
}

/* Sets *NAME to the argument that fails. */
static enum finding judge_rule(const struct tool_rule *rule, const struct rpc_call *call,
                               const char **name)
{
    const struct argument_list *lists[] = {&rule->deny, &rule->allow};

    if (!globs_find(&rule->tools, call->tool, strlen(call->tool)))
        return PASSES;
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        for (size_t j = 0; j < lists[i]->count; j++) {
            const struct argument_values *values = &lists[i]->items[j];
            struct check check = {values, lists[i] == &rule->deny, is_optional(rule, values->name)};
            enum finding finding = judge_member(&check, call->arguments, values->name);
            *name = values->name;
            if (finding != PASSES)
                return finding;
        }
    }
    return PASSES;
}

struct decision mcp_judge_arguments(const struct panel *panel, const struct endpoint *allows,
                                    const struct rpc_call *call)
{
    for (size_t i = 0; i < panel->count; i++) {
        const struct mcp_options *options = &panel->members[i].endpoint->mcp;
        for (size_t j = 0; j < options->tool_rules.count; j++) {
            const char *name = NULL;
            enum finding finding = judge_rule(options->tool_rules.items[j], call, &name);
            if (finding == PASSES)
                continue;
            /* The value stays out of the reason, which is logged: it may be a secret. */
            AUTO_FREE char *tool = text_printable(call->tool);
            struct decision refusal =
                decision_deny(allows, POLICY_DENIED, TOOLS_CALL " %.80s: argument \"%.80s\" %s",
                              tool, name, findings[finding]);
            refusal.breaks_rules = true;
            return refusal;
        }
    }
    return decision_allow(allows);
}
