#include "base/text.h"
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
static int define(struct load *load, struct wishes wishes, const struct policy *policy,
                  struct error *error)
{
    CLEANUP(definition_clear) struct definition wanted = {0};
    struct definition *definition = &load->definition;

    int r = request_find(load, false, error);
    if (r < 0 || !load->id)
        return r ?: request_define(&wishes, policy, definition, error);
    if (!wishes.workdir && !wishes.user)
        return 0;
    wishes.workdir = wishes.workdir ?: definition->workdir;
    r = request_define(&wishes, policy, &wanted, error);
    if (r == 0 && (!streq(wanted.workdir, definition->workdir) ||
                   (wishes.user && (wanted.identity.uid != definition->identity.uid ||
                                    wanted.identity.gid != definition->identity.gid))))
        return error_set(error, EEXIST,
                         "sandbox %s has another work directory or user; remove it first",
                         load->name);
    return r;
}

int main(int argc, char **argv)
{
    CLEANUP(policy_file_clear) struct policy_file file = {0};
    CLEANUP(load_clear) struct load load = {0};
    const char *name = NULL;
    struct wishes wishes = {0};
    struct error error;

    standard_streams_fill();
    for (int option; (option = option_next(argc, argv, &option_set)) != -1;)
        *(option == 'n' ? &name : option == 'd' ? &wishes.workdir : &wishes.user) = optarg;
    if (optind != argc - 1)
        option_fail(&option_set, "name one policy", NULL);
    AUTO_FREE char *stem = stem_of(argv[optind]);
    load.name = name ?: stem;

    if (request_read_policy(argv[optind], &file, &error) < 0 ||
        define(&load, wishes, file.policy, &error) < 0 || request_load(&load, &file, &error) < 0) {
        complain("%s", error.message);
        return EXIT_FAILURE;
    }
    exit(0); /* freeing a large policy piece by piece would only keep the caller waiting */
}
