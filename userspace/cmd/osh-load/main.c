#include <stdio.h>

#include "base/text.h"
#include "client/connect.h"
#include "client/options.h"
#include "client/request.h"

static const struct option_set option_set = {
    (const struct option[]){
        {"name", required_argument, NULL, 'n'},
        {"workdir", required_argument, NULL, 'd'},
        {"user", required_argument, NULL, 'u'},
        {0},
    },
    "usage: osh-load POLICY [--name NAME] [--workdir DIR] [--user USER[:GROUP]]\n"
    "Creates a sandbox that lasts until `osh rm`, or replaces a sandbox's policy.\n"
    "It returns once the kernel enforces it. If it fails, the old policy stays.\n\n"
    "  POLICY     a file, or the name of a policy that ships with osh\n"
    "  --name     the sandbox (default: the file's name without its extension)\n"
    "  --workdir  a new sandbox's work directory (default: the current one)\n"
    "  --user     who a new sandbox runs as\n",
    EXIT_USAGE,
    false,
};

static char *stem_of(const char *path)
{
    const char *name = basename(path);
    const char *dot = strrchr(name, '.');

    return must(strndup(name, dot ? (size_t)(dot - name) : strlen(name)));
}

/* An existing sandbox keeps its work directory and identity, so asking for others is an error. */
static int define(const char *name, struct wishes wishes, const struct policy *policy,
                  struct definition *definition, struct error *error)
{
    CLEANUP(definition_clear) struct definition wanted = {0};
    AUTO_JSON json_t *described = NULL;

    int r = daemon_call("Describe", json_pack("{s:s}", "name", name), -1, &described, error);
    json_t *existing = json_object_get(described, "definition");
    if (r < 0 || !existing)
        return r ?: request_define(&wishes, policy, definition, error);

    r = definition_from_json(existing, definition, error);
    if (r < 0 || (!wishes.workdir && !wishes.user))
        return r;
    wishes.workdir = wishes.workdir ?: definition->workdir;
    r = request_define(&wishes, policy, &wanted, error);
    if (r == 0 && (!streq(wanted.workdir, definition->workdir) ||
                   (wishes.user && (wanted.identity.uid != definition->identity.uid ||
                                    wanted.identity.gid != definition->identity.gid))))
        return error_set(error, EEXIST,
                         "sandbox %s has another work directory or user; remove it first", name);
    return r;
}

int main(int argc, char **argv)
{
    CLEANUP(policy_file_clear) struct policy_file file = {0};
    CLEANUP(definition_clear) struct definition definition = {0};
    AUTO_JSON json_t *loaded = NULL;
    const char *name = NULL;
    struct wishes wishes = {0};
    json_t *parameters = NULL;
    struct error error;

    standard_streams_fill();
    for (int option; (option = option_next(argc, argv, &option_set)) != -1;)
        *(option == 'n' ? &name : option == 'd' ? &wishes.workdir : &wishes.user) = optarg;
    if (optind != argc - 1)
        option_fail(&option_set, "name one policy", NULL);
    AUTO_FREE char *stem = stem_of(argv[optind]);
    name = name ?: stem;

    if (request_read_policy(argv[optind], &file, &error) < 0 ||
        sandbox_name_check(name, &error) < 0 ||
        define(name, wishes, file.policy, &definition, &error) < 0 ||
        request_parameters(name, &definition, &file, &parameters, &error) < 0 ||
        daemon_call("Load", parameters, -1, &loaded, &error) < 0) {
        complain("%s", error.message);
        return EXIT_FAILURE;
    }
    fprintf(stderr, "sandbox %s enforces generation %lld (%s)\n", name,
            json_number(loaded, "generation"), json_text(loaded, "backend"));
    return 0;
}
