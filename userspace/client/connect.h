#pragma once

#include "ipc/varlink.h"

/* Returns a connection to oshd. Where none runs it starts one or, without START, gives -ESRCH. */
int daemon_connect(bool start, struct error *error);

/* One call, on a connection of its own. Arguments as for varlink_call. */
int daemon_call(const char *method, json_t *parameters, int fd, json_t **reply,
                struct error *error);
