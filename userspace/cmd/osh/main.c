#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"
#include "client/options.h"
#include "cmd/osh/commands.h"

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"run", cmd_run, "run a command in a new sandbox"},
    {"exec", cmd_exec, "run a command in an existing sandbox"},
    {"attach", cmd_attach, "connect to a command that was started with --detach"},
    {"thaw", cmd_thaw, "release a sandbox from quarantine"},
    {"ls", cmd_ls, "list sandboxes"},
    {"rm", cmd_rm, "end and remove sandboxes"},
    {"logs", cmd_logs, "show what was allowed and denied"},
    {"policy", cmd_policy, "change a sandbox's policy, see its history, or check a file"},
    {"doctor", cmd_doctor, "say what this host can enforce"},
    {"daemon", cmd_daemon, "stop oshd"},
};

int fail(const struct error *error, int status)
{
    complain("%s", error->message);
    return status;
}

void print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_ENSURE_ASCII);
    putchar('\n');
}

static void print_usage(FILE *to)
{
    fputs("usage: osh COMMAND [--help] ...\n\n", to);
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        fprintf(to, "  %-8s %s\n", commands[i].name, commands[i].summary);
    fputs("\nosh-load creates a lasting sandbox from a policy, or replaces a sandbox's policy.\n",
          to);
}

static int dispatch(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";

    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        if (streq(commands[i].name, name))
            return commands[i].run(argc - 1, argv + 1);
    }
    if (streq(name, "--version")) {
        puts("osh " OSH_VERSION);
        return 0;
    }
    bool wants_help = streq(name, "--help") || streq(name, "-h") || streq(name, "help");
    if (*name && !wants_help)
        complain("unknown command \"%s\"", name);
    print_usage(wants_help ? stdout : stderr);
    return wants_help ? 0 : EXIT_USAGE;
}

int main(int argc, char **argv)
{
    standard_streams_fill();
    int status = dispatch(argc, argv);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    complain("cannot write the output: %s", strerror(errno));
    return status ?: EXIT_USAGE;
}
