#include "client/options.h"
#include "client/session.h"
#include "cmd/osh/commands.h"
#include "osh/init.h"

static const struct option_set option_set = {
    (const struct option[]){{0}},
    "usage: osh attach NAME\n"
    "Connects to the terminal of a command that `osh run --detach` started, and shows what it "
    "wrote\n"
    "meanwhile. Ctrl-] detaches again. If the command ends, this exits with its status.\n",
    OSH_FAILURE_STATUS,
    false,
};

int cmd_attach(int argc, char **argv)
{
    return session_run("Attach",
                       json_pack("{s:s}", "name", option_only_name(argc, argv, &option_set)), NULL);
}
