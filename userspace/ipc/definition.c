#include "ipc/definition.h"

#include <ctype.h>

#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"

json_t *definition_to_json(const struct definition *definition)
{
    const struct identity *who = &definition->identity;
    json_t *groups = json_array(), *tools = json_array();

    for (size_t i = 0; i < who->group_count; i++)
        json_array_append_new(groups, json_integer(who->groups[i]));
    for (size_t i = 0; i < definition->tools.count; i++)
        json_array_append_new(tools, json_string(definition->tools.items[i]));
    return json_pack("{s:o, s:o, s:s, s:I, s:I, s:s, s:s, s:s*, s:o*, s:o*}", "groups", groups,
                     "tools", tools, "workdir", definition->workdir, "uid", (json_int_t)who->uid,
                     "gid", (json_int_t)who->gid, "user", who->name, "home", who->home, "home_name",
                     definition->home_name, "git_worktree", json_string(definition->git_worktree),
                     "git_user", json_string(definition->git_user));
}

static char *optional_text(const json_t *json, const char *key)
{
    const char *text = json_string_value(json_object_get(json, key));
    return text ? xstrdup(text) : NULL;
}

static bool is_unprivileged_id(json_int_t id)
{
    return id > 0 && id < UINT32_MAX;
}

int definition_from_json(json_t *json, struct definition *definition, struct error *error)
{
    const char *workdir, *user, *home;
    json_int_t uid, gid;
    json_t *groups, *group, *item;
    size_t index;

    if (json_unpack(json, "{s:o, s:s, s:I, s:I, s:s, s:s}", "groups", &groups, "workdir", &workdir,
                    "uid", &uid, "gid", &gid, "user", &user, "home", &home) < 0 ||
        workdir[0] != '/' || home[0] != '/')
        return error_set(error, EINVAL, "the sandbox's definition is malformed");
    /* Both go into a line of /etc/passwd. */
    if (strpbrk(user, ":\n") || strpbrk(home, ":\n"))
        return error_set(error, EINVAL, "the user's name or home holds ':' or a line break");

    bool unprivileged = is_unprivileged_id(uid) && is_unprivileged_id(gid);
    json_array_foreach (groups, index, group)
        unprivileged &= is_unprivileged_id(json_integer_value(group));
    if (!unprivileged)
        return error_set(error, EPERM, "a sandbox never runs as root or in root's group");

    const char *home_name = json_string_value(json_object_get(json, "home_name"));
    if (home_name && sandbox_name_check(home_name, error) < 0)
        return -EINVAL;

    *definition = (struct definition){
        .home_name = optional_text(json, "home_name"),
        .git_worktree = optional_text(json, "git_worktree"),
        .git_user = optional_text(json, "git_user"),
        .workdir = path_normalize(workdir),
        .identity = {.uid = uid, .gid = gid, .name = xstrdup(user), .home = path_normalize(home)},
    };
    json_array_foreach (groups, index, group)
        *APPEND(definition->identity.groups, definition->identity.group_count) =
            json_integer_value(group);
    json_array_foreach (json_object_get(json, "tools"), index, item) {
        if (json_is_string(item))
            *APPEND(definition->tools.items, definition->tools.count) =
                path_normalize(json_string_value(item));
    }
    return 0;
}

struct places definition_places(const struct definition *definition, bool has_network)
{
    return (struct places){definition->workdir, definition->identity.home, has_network,
                           definition->tools, definition->git_worktree};
}

void definition_clear(struct definition *definition)
{
    for (size_t i = 0; i < definition->tools.count; i++)
        free(definition->tools.items[i]);
    free(definition->tools.items);
    free(definition->workdir);
    free(definition->home_name);
    free(definition->git_worktree);
    free(definition->git_user);
    identity_clear(&definition->identity);
    *definition = (struct definition){0};
}

int sandbox_name_check(const char *name, struct error *error)
{
    bool valid = isalnum((unsigned char)name[0]) && strlen(name) <= SANDBOX_NAME_MAX;

    for (const char *c = name; valid && *c; c++)
        valid = isalnum((unsigned char)*c) || strchr("._-", *c);
    if (valid)
        return 0;
    return error_set(error, EINVAL,
                     "\"%s\" is not a valid name: choose one of up to %d letters, digits, "
                     "'.', '_' and '-' that starts with a letter or digit",
                     name, SANDBOX_NAME_MAX);
}
