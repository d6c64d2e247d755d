/* `osh policy get` and `list`: what is stored, of removed sandboxes too. */
#include <stdio.h>

#include "base/text.h"
#include "client/connect.h"
#include "cmd/osh/commands.h"
#include "cmd/osh/policy_live.h"

#define LIMIT_DEFAULT 20

#define OUTPUT_OPTIONS {"json", no_argument, NULL, 'j'}, {"output", required_argument, NULL, 'o'}

static const struct option_set get_options = {
    (const struct option[]){
        {"rev", required_argument, NULL, 'n'},
        {"full", no_argument, NULL, OPTION_IGNORED},
        {"base", no_argument, NULL, OPTION_IGNORED},
        OUTPUT_OPTIONS,
        {0},
    },
    "usage: osh policy get NAME [--rev REVISION] [--json]\n"
    "Prints a sandbox's policy as it was written, in a form that loads again.\n\n"
    "  --rev REVISION  an earlier one; see osh policy list\n"
    "  --json          JSON in place of YAML; the same as -o json\n"
    "  --full, --base  accepted, and print the same\n",
    EXIT_USAGE,
    false,
};

static const struct option_set list_options = {
    (const struct option[]){{"limit", required_argument, NULL, 'n'}, OUTPUT_OPTIONS, {0}},
    "usage: osh policy list NAME [--limit COUNT] [--json]\n"
    "Lists the revisions of a sandbox's policy, newest first. Times are in UTC.\n\n"
    "  --limit COUNT  20 by default\n"
    "  --json         one array; the same as -o json\n",
    EXIT_USAGE,
    false,
};

struct query {
    const char *name;
    uint32_t number; /* 0 if none was given */
    bool as_json;
};

static struct query read_query(int argc, char **argv, const struct option_set *set)
{
    struct query query = {0};

    /* OpenShell's one short option. */
    for (int i = 1; i < argc; i++) {
        if (streq(argv[i], "-o"))
            argv[i] = "--output";
    }
    for (int option; (option = option_next(argc, argv, set)) != -1;) {
        if (option == 'n')
            query.number = live_number(set, optarg);
        else if (option != OPTION_IGNORED)
            query.as_json = option == 'j' || streq(optarg, "json");
        if (option == 'o' && !query.as_json && !streq(optarg, "yaml") && !streq(optarg, "table"))
            option_fail(set, "-o takes table, yaml or json, not", optarg);
    }
    query.name = option_only_name(argc, argv, set);
    return query;
}

int policy_get(int argc, char **argv)
{
    CLEANUP(stored_policy_clear) struct stored_policy stored = {0};
    struct query query = read_query(argc, argv, &get_options);
    struct error error;

    if (live_fetch(query.name, query.number, &stored, &error) < 0)
        return fail(&error, EXIT_FAILURE);
    if (query.as_json) {
        print_json(stored.file.document);
        return 0;
    }
    printf("# sandbox %s, revision %u\n", query.name, stored.revision);
    return policy_document_print(stored.file.document, stdout, &error) < 0
               ? fail(&error, EXIT_FAILURE)
               : 0;
}

static void print_revision(json_t *revision)
{
    AUTO_FREE char *origin = text_printable(json_text(revision, "origin"));
    const char *key, *separator = "; ";
    json_t *time;

    printf("%-8lld  %s  %-5lld  %s", json_number(revision, "revision"), json_text(revision, "time"),
           json_number(revision, "rules"), origin);
    json_object_foreach (json_object_get(revision, "expires"), key, time) {
        AUTO_FREE char *grant = xformat("%s until %s", key, json_string_value(time));
        AUTO_FREE char *printable = text_printable(grant);
        printf("%s%s", separator, printable);
        separator = ", ";
    }
    putchar('\n');
}

int policy_list(int argc, char **argv)
{
    struct query query = read_query(argc, argv, &list_options);
    json_int_t limit = query.number ?: LIMIT_DEFAULT;
    AUTO_JSON json_t *reply = NULL;
    struct error error;

    if (daemon_call("ListPolicies", json_pack("{s:s, s:I}", "name", query.name, "limit", limit), -1,
                    &reply, &error) < 0)
        return fail(&error, EXIT_FAILURE);

    const json_t *revisions = json_object_get(reply, "revisions");
    if (query.as_json) {
        print_json(revisions);
        return 0;
    }
    printf("REVISION  %-24s  RULES  ORIGIN\n", "TIME");
    for (size_t i = 0; i < json_array_size(revisions); i++)
        print_revision(json_array_get(revisions, i));
    return 0;
}
