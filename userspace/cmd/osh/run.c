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
        {"home", required_argument, NULL, 'h'},
        {"detach", no_argument, NULL, 'b'},
        {"trace", no_argument, NULL, 't'},
        {"env", required_argument, NULL, 'e'},
        {"read", required_argument, NULL, ONE_OFF_READ},
        {"write", required_argument, NULL, ONE_OFF_WRITE},
        {"allow", required_argument, NULL, ONE_OFF_ALLOW},
        {"listen", required_argument, NULL, ONE_OFF_LISTEN},
        {"gpu", no_argument, NULL, ONE_OFF_GPU},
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
    "  --home NAME          a private home that is kept between runs\n"
    "  --detach             print the sandbox's name and return; see osh attach\n"
    "  --trace              record every allowed open too\n"
    "  --read PATH          also allow reading PATH\n"
    "  --write PATH         also allow writing PATH\n"
    "  --allow HOST[:PORT]  also let every binary connect there (default port 443)\n"
    "  --gpu                also allow the NVIDIA or WSL GPU devices\n"
    "  --listen PORT        also let the host's loopback reach this TCP port\n",
    OSH_FAILURE_STATUS,
    true,
};

struct choices {
    const char *policy, *name;
    struct wishes wishes;
    bool traces;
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
            choices->wishes.workdir = optarg;
            break;
        case 'u':
            choices->wishes.user = optarg;
            break;
        case 'h':
            choices->wishes.home = optarg;
            break;
        case 'b':
            choices->command.detaches = true;
            break;
        case 't':
            choices->traces = true;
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
    choices->wishes.command = argv[optind];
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
    r = r ?: request_define(&choices.wishes, file.policy, &definition, &error)
          ?: request_parameters(choices.name, &definition, &file, &parameters, &error);
    if (r < 0)
        return fail(&error, OSH_FAILURE_STATUS);
    json_object_set_new(parameters, "trace", json_boolean(choices.traces));
    json_object_set_new(parameters, "detach", json_boolean(choices.command.detaches));
    return session_run("Run", parameters, &choices.command);
}
