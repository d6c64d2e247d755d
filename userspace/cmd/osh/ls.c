#include <stdio.h>

#include "base/text.h"
#include "client/connect.h"
#include "client/options.h"
#include "cmd/osh/commands.h"

static const struct option_set option_set = {
    (const struct option[]){{"json", no_argument, NULL, 'j'}, {0}},
    "usage: osh ls [--json]\nLists the sandboxes.\n",
    EXIT_USAGE,
    false,
};

static int widest(const json_t *rows, const char *key, int width)
{
    const json_t *row;
    size_t index;

    json_array_foreach (rows, index, row) {
        int length = (int)json_string_length(json_object_get(row, key));
        width = length > width ? length : width;
    }
    return width;
}

static void print_table(const json_t *sandboxes)
{
    int name_width = widest(sandboxes, "name", 4), user_width = widest(sandboxes, "user", 4);
    const json_t *sandbox;
    size_t index;

    printf("%-*s  STATE     BACKEND   GENERATION  %-*s  WORKDIR\n", name_width, "NAME", user_width,
           "USER");
    json_array_foreach (sandboxes, index, sandbox) {
        AUTO_FREE char *user = text_printable(json_text(sandbox, "user") ?: "-");
        AUTO_FREE char *workdir = text_printable(json_text(sandbox, "workdir") ?: "-");
        printf("%-*s  %-8s  %-8s  %-10lld  %-*s  %s\n", name_width, json_text(sandbox, "name"),
               json_text(sandbox, "state"), json_text(sandbox, "backend"),
               json_number(sandbox, "generation"), user_width, user, workdir);
    }
}

int cmd_ls(int argc, char **argv)
{
    AUTO_JSON json_t *reply = NULL;
    struct error error;
    bool as_json = option_only_json(argc, argv, &option_set);

    if (daemon_call("List", json_object(), -1, &reply, &error) < 0)
        return fail(&error, EXIT_FAILURE);
    if (as_json)
        print_json(json_object_get(reply, "sandboxes"));
    else
        print_table(json_object_get(reply, "sandboxes"));
    return 0;
}
