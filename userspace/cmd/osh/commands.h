/* Each takes its own name as argv[0], and returns the exit status. */
#pragma once

#include <jansson.h>

#include "base/error.h"

int cmd_run(int argc, char **argv);
int cmd_exec(int argc, char **argv);
int cmd_attach(int argc, char **argv);
int cmd_thaw(int argc, char **argv);
int cmd_ls(int argc, char **argv);
int cmd_rm(int argc, char **argv);
int cmd_logs(int argc, char **argv);
int cmd_policy(int argc, char **argv);
int cmd_doctor(int argc, char **argv);
int cmd_daemon(int argc, char **argv);

/* Prints the error, and returns STATUS. */
int fail(const struct error *error, int status);

/* On one line, in ASCII, so that no string in it can steer a terminal. */
void print_json(const json_t *value);
