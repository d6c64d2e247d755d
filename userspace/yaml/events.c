#include "yaml/events.h"

#include <stdarg.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/text.h"

#define TAG_DIRECTIVES_MAX 16

/* Advice for the slips that are common in policies, by a phrase of libyaml's. */
static const struct {
    const char *phrase, *advice;
} slips[] = {
    {"while scanning an alias", "; put a value that starts with * in quotes"},
    {"cannot start any token", "; indent with spaces, not tabs, and start no value with `, @ or %"},
    {"mapping values", "; check the indentation, and that a plain space follows the colon above"},
    {"while parsing a flow", "; inside [] or {}, quote a value that holds brackets or commas"},
    {"while parsing a block", "; check the indentation"},
    {"UTF-8", "; save the file as UTF-8"},
    {"control characters", "; save the file as UTF-8 text"},
};

/*
 * libyaml compares each %TAG directive with all the earlier ones before it hands over any event,
 * so a flood of them can be stopped only here.
 */
static int feed(void *context, unsigned char *buffer, size_t room, size_t *given)
{
    struct events *events = context;

    *given = MIN(room, events->size - events->fed);
    memcpy(buffer, events->text + events->fed, *given);
    events->fed += *given;
    return events->parser.tag_directives.top - events->parser.tag_directives.start <=
           TAG_DIRECTIVES_MAX;
}

void events_open(struct events *events, const char *name, const char *text, size_t size,
                 struct error *error)
{
    *events = (struct events){.name = name, .text = text, .size = size, .error = error};
    must(yaml_parser_initialize(&events->parser) ? events : NULL);
    yaml_parser_set_input(&events->parser, feed, events);
}

void events_close(struct events *events)
{
    yaml_event_delete(&events->current);
    yaml_parser_delete(&events->parser);
}

static struct mark to_mark(yaml_mark_t mark)
{
    return (struct mark){mark.line, mark.column};
}

struct mark events_mark(const struct events *events)
{
    return to_mark(events->current.start_mark);
}

/* For bytes that are not text, libyaml gives only an offset. */
static struct mark mark_at(const struct events *events, size_t offset)
{
    struct mark mark = {0};

    for (size_t i = 0; i < MIN(offset, events->size); i++)
        mark = events->text[i] == '\n' ? (struct mark){mark.line + 1, 0}
                                       : (struct mark){mark.line, mark.column + 1};
    return mark;
}

int events_next(struct events *events)
{
    const yaml_parser_t *parser = &events->parser;
    const char *advice = "";

    yaml_event_delete(&events->current);
    if (yaml_parser_parse(&events->parser, &events->current))
        return 0;

    const char *problem = parser->problem ?: "out of memory", *context = parser->context ?: "";
    if (streq(problem, "input error"))
        problem = "there are too many %TAG directives";
    for (size_t i = 0; i < ARRAY_SIZE(slips) && !*advice; i++) {
        if (strstr(problem, slips[i].phrase) || strstr(context, slips[i].phrase))
            advice = slips[i].advice;
    }
    struct mark mark = parser->error == YAML_READER_ERROR ? mark_at(events, parser->problem_offset)
                                                          : to_mark(parser->problem_mark);
    return events_refuse(events, mark, "bad YAML: %s%s%s%s", problem, *context ? " " : "", context,
                         advice);
}

int events_refuse(const struct events *events, struct mark mark, const char *format, ...)
{
    char cause[sizeof(events->error->message)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(cause, sizeof(cause), format, arguments);
    va_end(arguments);
    return error_set(events->error, EINVAL, "%s:%u:%u: %s", events->name, mark.line + 1,
                     mark.column + 1, cause);
}
