#include <stdio.h>

#include "base/text.h"
#include "client/connect.h"
#include "client/options.h"
#include "cmd/osh/commands.h"

static const struct option_set option_set = {
    (const struct option[]){{"json", no_argument, NULL, 'j'}, {0}},
    "usage: osh doctor [--json]\n"
    "Says what this host enforces, as found by loading the programs and having a call denied.\n",
    EXIT_USAGE,
    false,
};

static const char *availability(const json_t *status, const char *key)
{
    return json_is_true(json_object_get(status, key)) ? "available"
                                                      : "not available (no controller)";
}

static void print_settings(const json_t *status)
{
    const json_t *proxy = json_object_get(status, "upstream_proxy");

    if (json_text(status, "ca_file"))
        printf("private CA    %s, in that bundle beside the host's\n",
               json_text(status, "ca_file"));
    if (json_is_object(proxy))
        printf("proxy         connections go through %s, %s a password\n", json_text(proxy, "url"),
               json_is_true(json_object_get(proxy, "has_password")) ? "with" : "without");
}

static void print_report(const json_t *status)
{
    const char *lsm_problem = json_text(status, "bpf_lsm_problem");

    printf("osh %s on Linux %s\n", json_text(status, "version"), json_text(status, "kernel"));
    printf("files         %s", json_text(status, "backend"));
    if (lsm_problem)
        printf(" (ABI %lld), with read-only mounts", json_number(status, "landlock_abi"));
    printf("\nnetwork       cgroup programs on %s\n", json_text(status, "cgroup"));
    printf("unix sockets  %s\n", json_is_true(json_object_get(status, "unix_sockets"))
                                     ? "the sandbox's own"
                                     : "stream pairs only: this Landlock cannot govern the others");
    printf("processes     seccomp allow list; their number is limited by %s\n",
           json_text(status, "process_limit"));
    printf("limits        memory %s, cpu %s\n", availability(status, "memory_limit"),
           availability(status, "cpu_limit"));
    printf("CA bundle     %s\n", json_text(status, "ca_bundle"));
    print_settings(status);
    printf("state         %s (oshd is process %lld)\n", json_text(status, "state_directory"),
           json_number(status, "pid"));
    if (lsm_problem)
        printf("\nBPF-LSM is not in use: %s.\nWithout it, deny globs, by_binary, exec rules, "
               "quarantined paths and live file changes are refused.\nTo get it, boot a kernel "
               "built with CONFIG_BPF_LSM, add "
               "\"bpf\" to the list in the lsm= boot\nparameter (the current one is in "
               "/sys/kernel/security/lsm), and run osh daemon stop.\n",
               lsm_problem);
}

int cmd_doctor(int argc, char **argv)
{
    AUTO_JSON json_t *status = NULL;
    struct error error;
    bool as_json = option_only_json(argc, argv, &option_set);

    if (daemon_call("Status", json_object(), -1, &status, &error) < 0)
        return fail(&error, EXIT_FAILURE);
    (as_json ? print_json : print_report)(status);
    return 0;
}
