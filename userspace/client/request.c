#include "client/request.h"

#include <sys/stat.h>

#include "client/discover.h"

int request_read_policy(const char *name, struct policy_file *file, struct error *error)
{
    int r = name ? policy_file_read(name, file, error) : policy_file_default(file, error);

    for (size_t i = 0; r == 0 && i < file->warnings.count; i++)
        complain("%s", file->warnings.items[i]);
    return r ?: policy_check_enforceable(file->policy, error);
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
    policy_document_bind(file->document, &places, &rules);
    *parameters = json_pack("{s:o, s:s*, s:O}", "definition", definition_to_json(definition),
                            "name", name, "policy", file->document);
    if (!*parameters)
        return error_set(error, EILSEQ, "the path of the work directory or the home is not UTF-8");
    return 0;
}
