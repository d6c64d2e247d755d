#include "base/clock.h"
#include "base/text.h"
#include "cmd/osh/policy_live.h"
#include "policy/update.h"

static const struct option_set option_set = {
    (const struct option[]){
        {"add-endpoint", required_argument, NULL, 'e'},
        {"remove-endpoint", required_argument, NULL, 'E'},
        {"add-allow", required_argument, NULL, 'a'},
        {"add-deny", required_argument, NULL, 'd'},
        {"remove-rule", required_argument, NULL, 'R'},
        {"binary", required_argument, NULL, 'b'},
        {"rule-name", required_argument, NULL, 'r'},
        {"for", required_argument, NULL, 'f'},
        {"dry-run", no_argument, NULL, 'n'},
        WAIT_OPTIONS,
        {0},
    },
    "usage: osh policy update NAME OPTION...\n"
    "Edits a sandbox's network rules in one step, and returns once the kernel enforces them.\n\n"
    "  --add-endpoint HOST:PORT[:ACCESS[:PROTOCOL[:ENFORCEMENT[:OPTIONS]]]]\n"
    "  --remove-endpoint HOST:PORT\n"
    "  --add-allow HOST:PORT:METHOD:PATH  on an endpoint that is inspected\n"
    "  --add-deny HOST:PORT:METHOD:PATH\n"
    "  --remove-rule KEY\n"
    "  --binary PATH     who gets a new endpoint, or whose rule to edit; repeat it for more\n"
    "  --rule-name KEY   the rule to make or to edit\n"
    "  --for DURATION    what is added expires by itself after 30s, 10m, 2h or 7d\n"
    "  --dry-run         print the result, and change nothing\n",
    EXIT_USAGE,
    false,
};

static int64_t duration_in_ms(const char *text)
{
    int64_t duration = duration_parse(text);

    if (duration <= 0)
        option_fail(&option_set, "--for takes a duration such as 30s, 10m, 2h or 7d, not", text);
    return duration;
}

static struct strings *list_for(struct update *update, int option)
{
    switch (option) {
    case 'e':
        return &update->add_endpoints;
    case 'E':
        return &update->remove_endpoints;
    case 'a':
        return &update->add_allows;
    case 'd':
        return &update->add_denies;
    case 'R':
        return &update->remove_rules;
    default:
        return &update->binaries;
    }
}

static void update_clear(struct update *update)
{
    for (const char *option = "eEadRb"; *option; option++)
        free(list_for(update, *option)->items);
}

/* A mistyped path would make a rule that nothing matches. */
static int check_binary(const struct load *load, const char *binary, struct error *error)
{
    struct places places = definition_places(&load->definition, true);
    AUTO_FREE char *path = places_expand(&places, binary);

    if (path[0] != '/')
        return error_set(error, EINVAL, "--binary %s: give the program's whole path", binary);
    if (!strchr(path, '*') && access(path, F_OK) < 0)
        return error_system(error, errno, "--binary %s", binary);
    return 0;
}

static int edit(void *context, const struct load *load, json_t *document, char **origin,
                struct error *error)
{
    const struct update *update = context;
    int r = 0;

    for (size_t i = 0; r == 0 && update->add_endpoints.count > 0 && i < update->binaries.count; i++)
        r = check_binary(load, update->binaries.items[i], error);
    *origin = xstrdup("update");
    return r ?: policy_update(document, update, error);
}

int policy_update_verb(int argc, char **argv)
{
    CLEANUP(update_clear) struct update update = {0};
    struct live_change change = {.edit = edit, .context = &update};
    bool has_edit = false;

    for (int option; (option = option_next(argc, argv, &option_set)) != -1;) {
        if (option == 'r') {
            update.rule_name = optarg;
        } else if (option == 'f') {
            update.expires = clock_now() + duration_in_ms(optarg);
        } else if (option == 'n') {
            change.is_dry_run = true;
        } else if (option != OPTION_IGNORED) {
            struct strings *list = list_for(&update, option);
            *APPEND(list->items, list->count) = optarg;
            has_edit |= list != &update.binaries;
        }
    }
    change.name = option_only_name(argc, argv, &option_set);
    if (!has_edit)
        option_fail(&option_set, "say what to add or remove", NULL);
    return live_apply(&change);
}
