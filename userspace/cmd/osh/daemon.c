#include <fcntl.h>
#include <sys/file.h>

#include "base/text.h"
#include "client/connect.h"
#include "client/options.h"
#include "cmd/osh/commands.h"
#include "ipc/instance.h"

static const struct option_set option_set = {
    (const struct option[]){{0}},
    "usage: osh daemon stop\n"
    "Stops oshd, if no command is running, and takes its programs out of the kernel.\n"
    "Lasting sandboxes and the audit trail stay.\n",
    EXIT_USAGE,
    false,
};

int cmd_daemon(int argc, char **argv)
{
    struct error error;

    option_next(argc, argv, &option_set);
    if (optind != argc - 1 || !streq(argv[optind], "stop"))
        option_fail(&option_set, "the only verb is", "stop");

    /* An oshd that was killed leaves its pins, and only another one can take them out. */
    AUTO_CLOSE int directory = open(instance_directory(), O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int daemon =
        daemon_connect(faccessat(directory, INSTANCE_PINS, F_OK, 0) == 0, &error);
    if (daemon == -ESRCH)
        return 0;
    if (daemon < 0 || varlink_call(daemon, "Stop", json_object(), -1, NULL, &error) < 0)
        return fail(&error, EXIT_FAILURE);
    /* oshd holds this lock until it exits. */
    flock(directory, LOCK_SH);
    return 0;
}
