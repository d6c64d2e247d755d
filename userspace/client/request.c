#include "client/request.h"

#include <sys/stat.h>
#include <time.h>

#include "base/clock.h"
#include "client/connect.h"
#include "client/discover.h"
#include "policy/expiry.h"

int request_drop_expired(struct policy_file *file, struct error *error)
{
    const struct extensions *osh = &file->policy->osh;
    bool dropped = false;

    for (size_t i = 0; i < osh->expires.count; i++) {
        if (osh->expires.items[i].time > clock_now())
            continue;
        complain("rule \"%s\" has expired, and is left out", osh->expires.items[i].key);
        document_remove_rule(file->document, osh->expires.items[i].key);
        dropped = true;
    }
    return dropped ? policy_file_refresh(file, error) : 0;
}

int request_read_policy(const char *name, struct policy_file *file, struct error *error)
{
    int r = name ? policy_file_read(name, file, error) : policy_file_default(file, error);

    for (size_t i = 0; r == 0 && i < file->warnings.count; i++)
        complain("%s", file->warnings.items[i]);
    return r ?: request_drop_expired(file, error) ?: policy_check_enforceable(file->policy, error);
}

int request_define(const struct wishes *wishes, const struct policy *policy,
                   struct definition *definition, struct error *error)
{
    CLEANUP(file_rules_clear) struct file_rules rules = {0};
    const char *workdir = wishes->workdir;
    AUTO_FREE char *real = realpath(workdir ?: ".", NULL);
    struct stat status;

    if (!real || stat(real, &status) < 0)
        return error_system(error, errno, "work directory %s", workdir ?: ".");
    if (!S_ISDIR(status.st_mode))
        return error_system(error, ENOTDIR, "work directory %s", real);

    struct identity_wishes who = {wishes->user, policy->run_as_user, policy->run_as_group,
                                  getenv("SUDO_UID"), real};
    int r = (wishes->home ? sandbox_name_check(wishes->home, error) : 0)
                ?: identity_choose(&who, &definition->identity, error);
    if (r < 0)
        return r;
    definition->workdir = TAKE(real);
    definition->home_name = wishes->home ? xstrdup(wishes->home) : NULL;
    discover_git(definition);

    struct places places = definition_places(definition, policy->rule_count > 0);
    r = policy_file_rules(policy, &places, &rules, error);
    if (r == 0)
        discover_tools(definition, wishes->command, &rules);
    return r;
}

int request_parameters(const char *name, const struct definition *definition,
                       struct policy_file *file, json_t **parameters, struct error *error)
{
    CLEANUP(file_rules_clear) struct file_rules rules = {0};
    struct places places = definition_places(definition, file->policy->rule_count > 0);

    int r = (name ? sandbox_name_check(name, error) : 0)
                ?: policy_file_rules(file->policy, &places, &rules, error);
    if (r < 0)
        return r;
    json_t *unbound = policy_document_bind(file->document, &places, &rules);
    *parameters = json_pack("{s:o, s:s*, s:O, s:o}", "definition", definition_to_json(definition),
                            "name", name, "policy", file->document, "unbound", unbound);
    if (!*parameters)
        return error_set(error, EILSEQ, "the path of the work directory or the home is not UTF-8");
    return 0;
}

void load_clear(struct load *load)
{
    definition_clear(&load->definition);
}

int request_find(struct load *load, bool must_exist, struct error *error)
{
    AUTO_JSON json_t *described = NULL;

    int r = sandbox_name_check(load->name, error)
                ?: daemon_call("Describe", json_pack("{s:s}", "name", load->name), -1, &described,
                               error);
    if (r < 0)
        return r;
    load->id = json_number(described, "id");
    load->revision = json_number(described, "revision");
    if (load->id)
        return definition_from_json(json_object_get(described, "definition"), &load->definition,
                                    error);
    return must_exist
               ? error_set(error, ENOENT, "there is no sandbox \"%s\"; see osh ls", load->name)
               : 0;
}

int request_load(const struct load *load, struct policy_file *file, struct error *error)
{
    AUTO_JSON json_t *loaded = NULL;
    json_t *parameters = NULL;

    int r = request_parameters(load->name, &load->definition, file, &parameters, error);
    if (r < 0)
        return r;
    json_object_update_new(parameters,
                           json_pack("{s:I, s:I, s:s*}", "id", (json_int_t)load->id, "replaces",
                                     (json_int_t)load->replaces, "origin", load->origin));
    r = daemon_call("Load", parameters, -1, &loaded, error);
    if (r < 0)
        return r;
    if (json_object_get(loaded, "conflict"))
        return error_set(error, EAGAIN, "the policy of sandbox %s keeps changing; try again",
                         load->name);
    fprintf(stderr, "sandbox %s enforces generation %lld (%s)\n", load->name,
            json_number(loaded, "generation"), json_text(loaded, "backend"));
    return 0;
}
