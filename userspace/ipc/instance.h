/* An instance of osh is a state directory: its socket, database, pins and log are all in there. */
#pragma once

#include <sys/un.h>

#include "base/error.h"

#define INSTANCE_SOCKET "oshd.sock"
#define INSTANCE_PINS "pins"
#define INSTANCE_ALREADY_SERVED 3 /* how oshd exits when another one holds the directory */

/* OSH_STATE_DIR, or the default. */
const char *instance_directory(void);

/* The socket's address by way of the open DIRECTORY, so that it fits however long the path is. */
struct sockaddr_un instance_address(int directory);

/* The path of one of osh's programs, which all lie beside the running one. */
char *instance_program(const char *name);
