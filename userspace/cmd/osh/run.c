#include "client/options.h"
#include "client/request.h"
#include "client/session.h"
#include "cmd/osh/commands.h"
#include "cmd/osh/one_off.h"
#include "osh/init.h"

static const struct option_set option_set = {
    (const struct option[]){
        {"policy", required_argument, NULL, 'p'},
        {"name", required_argument, NULL, 'n'},
        {"workdir", required_argument, NULL, 'd'},
        {"user", required_argument, NULL, 'u'},
        {"env", required_argument, NULL, 'e'},
        {"read", required_argument, NULL, ONE_OFF_READ},
        {"write", required_argument, NULL, ONE_OFF_WRITE},
        {"allow", required_argument, NULL, ONE_OFF_ALLOW},
        {"listen", required_argument, NULL, ONE_OFF_LISTEN},
        {0},
    },
    "usage: osh run [OPTION]... -- COMMAND...\n"
    "Runs COMMAND in a new sandbox, which is removed when it ends.\n"
    "Exits with the command's status, or 125 if osh itself fails.\n\n"
    "  --policy POLICY      a file, or the name of a policy that ships with osh\n"
    "  --name NAME          for osh-load, osh exec and osh logs\n"
    "  --workdir DIR        default: the current directory\n"
    "  --user USER[:GROUP]  who the command runs as; never root\n"
    "  --env NAME[=VALUE]   pass a variable in\n"
    "  --read PATH          also allow reading PATH\n"
    "  --write PATH         also allow writing PATH\n"
    "  --allow HOST[:PORT]  also let every binary connect there (default port 443)\n"
    "  --listen PORT        also let the host's loopback reach this TCP port\n",
    OSH_FAILURE_STATUS,
    true,
};

struct choices {
    const char *policy, *name, *workdir, *user;
    struct {
        enum one_off kind;
        const char *value;
    } *one_offs;
    size_t one_off_count;
    struct command command;
};

static void choices_clear(struct choices *choices)
{
    free(choices->one_offs);
    command_clear(&choices->command);
}

static int parse(int argc, char **argv, struct choices *choices, struct error *error)
{
    int r = 0;

    for (int option; r == 0 && (option = option_next(argc, argv, &option_set)) != -1;) {
        switch (option) {
        case 'p':
            choices->policy = optarg;
            break;
        case 'n':
            choices->name = optarg;
            break;
        case 'd':
            choices->workdir = optarg;
            break;
        case 'u':
            choices->user = optarg;
            break;
        case 'e':
            r = command_add_variable(&choices->command, optarg, error);
            break;
        default:
            APPEND(choices->one_offs, choices->one_off_count)->kind = option;
            choices->one_offs[choices->one_off_count - 1].value = optarg;
        }
    }
    if (r == 0 && optind == argc)
        option_fail(&option_set, "name a command to run", NULL);
    choices->command.arguments = argv + optind;
    return r;
}

int cmd_run(int argc, char **argv)
{
    CLEANUP(choices_clear) struct choices choices = {0};
    CLEANUP(policy_file_clear) struct policy_file file = {0};
    CLEANUP(definition_clear) struct definition definition = {0};
    json_t *parameters = NULL;
    struct error error;

    int r =
        parse(argc, argv, &choices, &error) ?: request_read_policy(choices.policy, &file, &error);
    for (size_t i = 0; r == 0 && i < choices.one_off_count; i++)
        r = one_off_add(&file, choices.one_offs[i].kind, choices.one_offs[i].value, &error);
    r = r ?: request_define(choices.workdir, choices.user, file.policy, &definition, &error)
          ?: request_parameters(choices.name, &definition, &file, &parameters, &error);
    return r < 0 ? fail(&error, OSH_FAILURE_STATUS)
                 : session_run("Run", parameters, &choices.command);
}
