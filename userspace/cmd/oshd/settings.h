/* config.json in the state directory, as it was when oshd started. */
#pragma once

#include <jansson.h>

#include "config/config.h"

struct settings {
    struct config config;
    char *text;         /* for each osh-proxy to parse in turn; it holds the password */
    char *certificates; /* those of ca_file as PEM, or NULL */
};

/* No file means no settings. Any other failure must stop oshd, or traffic could go direct. */
int settings_load(const char *directory, struct settings *settings, struct error *error);

/* Adds them to oshd's status, without the credentials. Returns STATUS. */
json_t *settings_describe(const struct settings *settings, json_t *status);
