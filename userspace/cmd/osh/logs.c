#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "client/connect.h"
#include "client/options.h"
#include "cmd/osh/commands.h"

static const struct option_set option_set = {
    (const struct option[]){
        {"denied", no_argument, NULL, 'd'},
        {"follow", no_argument, NULL, 'f'},
        {"since", required_argument, NULL, 's'},
        {"json", no_argument, NULL, 'j'},
        {0},
    },
    "usage: osh logs [NAME] [--denied] [--follow] [--since TIME] [--json]\n"
    "Shows the audit trail of one sandbox or of all, removed ones too. Times are in UTC.\n\n"
    "  --denied      only denials\n"
    "  --follow      wait for more\n"
    "  --since TIME  an age (30s, 5m, 2h, 7d), a day (2027-01-31), or 2027-01-31T08:00:00Z\n"
    "  --json        one object a line\n",
    EXIT_USAGE,
    false,
};

/* Milliseconds since 1970, or -1. */
static json_int_t parse_time(const char *text)
{
    static const char *const formats[] = {"%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d"};
    AUTO_FREE char *whole_seconds = xstrdup(text);
    int64_t age = duration_parse(text), now = clock_now();

    if (age >= 0)
        return age < now ? now - age : 0;
    /* Takes the times that osh itself prints, whose fraction strptime cannot read. */
    char *fraction = strchr(whole_seconds, '.');
    double part = fraction ? strtod(fraction, NULL) : 0;
    if (fraction) {
        const char *zone = fraction + 1 + strspn(fraction + 1, "0123456789");
        memmove(fraction, zone, strlen(zone) + 1);
    }
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        struct tm moment = {0};
        const char *end = strptime(whole_seconds, formats[i], &moment);
        long offset = moment.tm_gmtoff;
        if (end && !*end)
            return (timegm(&moment) - offset) * 1000 + (json_int_t)(part * 1000 + 0.5);
    }
    return -1;
}

static void print_line(const json_t *event)
{
    const char *rule = json_text(event, "rule"), *reason = json_text(event, "reason");
    const char *binary = json_text(event, "binary"), *target = json_text(event, "target");

    printf("%s %s %-5s %-4s", json_text(event, "time"), json_text(event, "sandbox") ?: "-",
           json_text(event, "action"), json_text(event, "kind"));
    if (binary)
        printf(" %s[%lld]", binary, json_number(event, "pid"));
    if (target)
        printf(" %s %s", json_text(event, "operation") ?: "", target);
    if (json_number(event, "count") > 1)
        printf(" x%lld", json_number(event, "count"));
    if (rule)
        printf(" [%s]", rule);
    if (reason)
        printf(" (%s)", reason);
    putchar('\n');
}

static int print_pages(json_t *query, bool as_json, struct error *error)
{
    AUTO_CLOSE int daemon = daemon_connect(true, error);
    if (daemon < 0)
        return daemon;

    for (size_t count = 1; count > 0 && fflush(stdout) == 0;) {
        AUTO_JSON json_t *page = NULL;
        const json_t *event;
        size_t index;

        int r = varlink_call(daemon, "Logs", json_incref(query), -1, &page, error);
        if (r < 0)
            return r;
        const json_t *events = json_object_get(page, "events");
        json_array_foreach (events, index, event) {
            (as_json ? print_json : print_line)(event);
            json_object_set(query, "after", json_object_get(event, "id"));
        }
        count = json_array_size(events);
    }
    return 0;
}

int cmd_logs(int argc, char **argv)
{
    AUTO_JSON json_t *query = json_object();
    struct error error;
    bool as_json = false;

    for (int option; (option = option_next(argc, argv, &option_set)) != -1;) {
        if (option == 'j') {
            as_json = true;
        } else if (option == 's') {
            json_int_t since = parse_time(optarg);
            if (since < 0)
                option_fail(&option_set, "--since takes a time such as 5m or 2027-01-31, not",
                            optarg);
            json_object_set_new(query, "since", json_integer(since));
        } else {
            json_object_set_new(query, option == 'd' ? "denied" : "wait", json_true());
        }
    }
    if (optind < argc - 1)
        option_fail(&option_set, "name one sandbox at most", NULL);
    if (optind < argc)
        json_object_set_new(query, "name", json_printable(argv[optind]));
    return print_pages(query, as_json, &error) < 0 ? fail(&error, EXIT_FAILURE) : 0;
}
