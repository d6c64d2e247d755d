#include "client/connect.h"
#include "client/options.h"
#include "cmd/osh/commands.h"

static const struct option_set option_set = {
    (const struct option[]){{0}},
    "usage: osh thaw NAME\nLets a sandbox that osh.quarantine froze run on, under the same "
    "policy.\n",
    EXIT_USAGE,
    false,
};

int cmd_thaw(int argc, char **argv)
{
    json_t *parameters = json_pack("{s:s}", "name", option_only_name(argc, argv, &option_set));
    struct error error;

    return daemon_call("Thaw", parameters, -1, NULL, &error) < 0 ? fail(&error, EXIT_FAILURE) : 0;
}
