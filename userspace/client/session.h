/* Runs one command in a sandbox. It talks to the sandbox's init, so it outlives a restart of oshd.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"

struct command {
    char **arguments; /* NULL-terminated */
    char **variables; /* "NAME=value", on top of the few that are always passed */
    size_t variable_count;
    bool detaches;
};

/* For --env: takes NAME=value, or NAME for the caller's value. */
int command_add_variable(struct command *command, const char *text, struct error *error);
void command_clear(struct command *command);

/*
 * Calls METHOD, whose PARAMETERS it takes, and returns the status that osh should exit with.
 * With no COMMAND, it attaches to a detached one.
 */
int session_run(const char *method, json_t *parameters, const struct command *command);
