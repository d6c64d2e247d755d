#include <stdio.h>

#include "base/text.h"
#include "client/request.h"
#include "cmd/osh/commands.h"
#include "cmd/osh/policy_verbs.h"

static const struct verb {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *arguments;
    const char *help; /* NULL where the verb's options carry it */
} verbs[] = {
    {"set", policy_set, "NAME --policy POLICY", NULL},
    {"update", policy_update_verb, "NAME OPTION...", NULL},
    {"get", policy_get, "NAME [--rev REVISION] [--json]", NULL},
    {"list", policy_list, "NAME [--limit COUNT] [--json]", NULL},
    {"rollback", policy_rollback, "NAME [--rev REVISION]", NULL},
    {"lint", policy_lint, "POLICY",
     "Checks a policy file, or a shipped policy by its name.\n"
     "Exits 0 if it is valid, with warnings or without, and 2 if it is not.\n"},
    {"explain", policy_explain,
     "POLICY --binary PATH (--url URL [--method METHOD] | --read PATH | --write PATH)",
     "Prints \"allow\" or \"deny\", and then the rule that decided. It runs nothing and looks up\n"
     "no name. The current directory stands for the work directory.\n"
     "Exits 0 for allow, 1 for deny, and 2 on an error.\n"
     "\n"
     "  --binary PATH    the program that asks; repeat it to add its scripts and ancestors\n"
     "  --url URL        such as https://example.org/a?b=c, or tcp://db.example.org:5432\n"
     "  --method METHOD  GET by default\n"
     "  --read PATH      read, list or execute\n"
     "  --write PATH     create, change or remove\n"},
};

static const struct verb *find_verb(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
        if (streq(verbs[i].name, name))
            return &verbs[i];
    }
    return NULL;
}

/* Of one verb, or of all if ONLY is NULL. */
static void print_usage(FILE *stream, const struct verb *only)
{
    for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
        if (!only || only == &verbs[i])
            fprintf(stream, "%s osh policy %s %s\n", only || i == 0 ? "usage:" : "      ",
                    verbs[i].name, verbs[i].arguments);
    }
}

int policy_help(const char *name)
{
    const struct verb *verb = find_verb(name);

    print_usage(stdout, verb);
    printf("\n%s",
           verb ? verb->help : "Each takes --help. lint and explain need no root or daemon.\n");
    return POLICY_EXIT_OK;
}

int policy_misused(const char *name)
{
    print_usage(stderr, find_verb(name));
    return POLICY_EXIT_ERROR;
}

bool policy_read_aloud(const char *name, struct policy_file *file)
{
    struct error error;

    if (policy_file_read(name, file, &error) < 0 || request_drop_expired(file, &error) < 0) {
        complain("%s", error.message);
        return false;
    }
    for (size_t i = 0; i < file->warnings.count; i++)
        complain("%s", file->warnings.items[i]);
    if (policy_check_enforceable(file->policy, &error) < 0)
        complain("%s: warning: it will be refused at load: %s", name, error.message);
    return true;
}

int cmd_policy(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    const struct verb *verb = find_verb(name);

    if (verb)
        return verb->run(argc - 1, argv + 1);
    if (streq(name, "--help") || streq(name, "-h"))
        return policy_help(name);
    if (*name)
        complain("unknown verb \"%s\"", name);
    return policy_misused(name);
}
