#include "ipc/definition.h"

#include <ctype.h>

#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"

json_t *definition_to_json(const struct definition *definition)
{
    const struct identity *who = &definition->identity;
    json_t *groups = json_array();

    for (size_t i = 0; i < who->group_count; i++)
        json_array_append_new(groups, json_integer(who->groups[i]));
    return json_pack("{s:o, s:s, s:I, s:I, s:s, s:s}", "groups", groups, "workdir",
                     definition->workdir, "uid", (json_int_t)who->uid, "gid", (json_int_t)who->gid,
                     "user", who->name, "home", who->home);
}

static bool is_unprivileged_id(json_int_t id)
{
    return id > 0 && id < UINT32_MAX;
}

int definition_from_json(json_t *json, struct definition *definition, struct error *error)
{
    const char *workdir, *user, *home;
    json_int_t uid, gid;
    json_t *groups, *group;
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

    *definition = (struct definition){
        .workdir = path_normalize(workdir),
        .identity = {.uid = uid, .gid = gid, .name = xstrdup(user), .home = path_normalize(home)},
    };
    json_array_foreach (groups, index, group)
        *APPEND(definition->identity.groups, definition->identity.group_count) =
            json_integer_value(group);
    return 0;
}

void definition_clear(struct definition *definition)
{
    free(TAKE(definition->workdir));
    identity_clear(&definition->identity);
}

int sandbox_name_check(const char *name, struct error *error)
{
    bool valid = isalnum((unsigned char)name[0]) && strlen(name) <= SANDBOX_NAME_MAX;

    for (const char *c = name; valid && *c; c++)
        valid = isalnum((unsigned char)*c) || strchr("._-", *c);
    if (valid)
        return 0;
    return error_set(error, EINVAL,
                     "\"%s\" cannot name a sandbox: choose a --name of up to %d letters, digits, "
                     "'.', '_' and '-' that starts with a letter or digit",
                     name, SANDBOX_NAME_MAX);
}
