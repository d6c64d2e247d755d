#include "base/memory.h"
#include "client/options.h"
#include "client/session.h"
#include "cmd/osh/commands.h"
#include "osh/init.h"

static const struct option_set option_set = {
    (const struct option[]){{"env", required_argument, NULL, 'e'}, {0}},
    "usage: osh exec NAME [--env NAME[=VALUE]]... -- COMMAND...\n"
    "Runs COMMAND in the sandbox NAME, in its work directory.\n"
    "Exits with the command's status, or 125 if osh itself fails.\n",
    OSH_FAILURE_STATUS,
    true,
};

static int take_options(int argc, char **argv, struct command *command, struct error *error)
{
    int r = 0;

    optind = 0;
    while (r == 0 && option_next(argc, argv, &option_set) != -1)
        r = command_add_variable(command, optarg, error);
    return r;
}

int cmd_exec(int argc, char **argv)
{
    CLEANUP(command_clear) struct command command = {0};
    struct error error;

    /* Options may stand on either side of the name. */
    int r = take_options(argc, argv, &command, &error);
    char **named = argv + optind;
    int left = argc - optind;
    if (r < 0 || (left > 0 && take_options(left, named, &command, &error) < 0))
        return fail(&error, OSH_FAILURE_STATUS);
    if (left == 0 || optind >= left)
        option_fail(&option_set, "name a sandbox, then a command", NULL);
    command.arguments = named + optind;
    return session_run("Exec", json_pack("{s:s}", "name", named[0]), &command);
}
