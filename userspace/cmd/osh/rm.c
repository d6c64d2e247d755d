#include "client/connect.h"
#include "client/options.h"
#include "cmd/osh/commands.h"

static const struct option_set option_set = {
    (const struct option[]){{0}},
    "usage: osh rm NAME...\n"
    "Kills what runs in each sandbox, and removes it with its private home and /tmp.\n"
    "Its work directory and its audit trail stay.\n",
    EXIT_USAGE,
    false,
};

int cmd_rm(int argc, char **argv)
{
    struct error error;
    int status = 0;

    option_next(argc, argv, &option_set);
    if (optind == argc)
        option_fail(&option_set, "name a sandbox", NULL);
    for (int i = optind; i < argc; i++) {
        if (daemon_call("Remove", json_pack("{s:s}", "name", argv[i]), -1, NULL, &error) < 0)
            status = fail(&error, EXIT_FAILURE);
    }
    return status;
}
