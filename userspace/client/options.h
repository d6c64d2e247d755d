#pragma once

#include <getopt.h>
#include <stdbool.h>

#define EXIT_USAGE 2

/*
 * getopt_long, for long options alone. It prints USAGE and exits for --help, and exits with
 * FAILURE after naming a wrong option. With STOP_AT_OPERAND, options end where a command starts.
 */
struct option_set {
    const struct option *options;
    const char *usage;
    int failure;
    bool stop_at_operand;
};

int option_next(int argc, char **argv, const struct option_set *set);

/* For a command whose only argument is --json. */
bool option_only_json(int argc, char **argv, const struct option_set *set);

/* For a command whose only argument is a sandbox. */
const char *option_only_name(int argc, char **argv, const struct option_set *set);

/* Complains, points at --help, and exits. */
_Noreturn void option_fail(const struct option_set *set, const char *problem, const char *subject);

/* With 0, 1 or 2 closed, one of our own descriptors would take its place. */
void standard_streams_fill(void);
