#include "client/options.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"

_Noreturn void option_fail(const struct option_set *set, const char *problem, const char *subject)
{
    complain("%s%s%s", problem, subject ? " " : "", subject ?: "");
    fprintf(stderr, "%.*s\n", (int)strcspn(set->usage, "\n"), set->usage);
    exit(set->failure);
}

int option_next(int argc, char **argv, const struct option_set *set)
{
    opterr = 0;
    int option = getopt_long(argc, argv, set->stop_at_operand ? "+:" : ":", set->options, NULL);
    char letter[] = {'-', (char)optopt, '\0'};
    const char *word =
        option == '?' && optopt && !text_after(argv[optind - 1], "--") ? letter : argv[optind - 1];

    if (option == '?' && (streq(word, "--help") || streq(word, "-h"))) {
        fputs(set->usage, stdout);
        exit(0);
    }
    if (option == '?' || option == ':')
        option_fail(set, option == '?' ? "unknown option" : "a value must follow", word);
    return option;
}

bool option_only_json(int argc, char **argv, const struct option_set *set)
{
    bool as_json = false;

    while (option_next(argc, argv, set) != -1)
        as_json = true;
    if (optind < argc)
        option_fail(set, "unexpected argument", argv[optind]);
    return as_json;
}

const char *option_only_name(int argc, char **argv, const struct option_set *set)
{
    option_next(argc, argv, set);
    if (optind != argc - 1)
        option_fail(set, "name one sandbox", NULL);
    return argv[optind];
}

void standard_streams_fill(void)
{
    for (int stream = 0; stream < 3; stream++) {
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) != stream)
            exit(EXIT_FAILURE);
    }
}
