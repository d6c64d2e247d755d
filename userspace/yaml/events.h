/* libyaml's events one at a time, with its errors put into words. Private to yaml/. */
#pragma once

#include <yaml.h>

#include "base/error.h"

struct mark {
    unsigned line, column; /* from 0 */
};

struct events {
    const char *name;
    const char *text;
    size_t size, fed;
    struct error *error;
    yaml_parser_t parser;
    yaml_event_t current;
};

/* EVENTS must not move afterwards. */
void events_open(struct events *events, const char *name, const char *text, size_t size,
                 struct error *error);
void events_close(struct events *events);

/* Replaces the current event. */
int events_next(struct events *events);

/* Where the current event starts. */
struct mark events_mark(const struct events *events);

/* Sets the error, and returns -EINVAL. */
int events_refuse(const struct events *events, struct mark mark, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
