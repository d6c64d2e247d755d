/* The host's own settings, from config.json. docs/proxy.md lists the keys. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "config/upstream_proxy.h"

struct config {
    struct upstream_proxy *upstream_proxy; /* NULL if there is none */
    char *ca_file;                         /* likewise */
};

/* An error never quotes a value, since the password could have been put in the wrong place. */
int config_parse(struct bytes text, struct config *config, struct error *error);
void config_clear(struct config *config);
