/* `osh policy explain`: its options, and the host as a sandbox started here would see it. */
#include <getopt.h>
#include <limits.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "cmd/osh/policy_verbs.h"
#include "yaml/links.h"

struct options {
    const char *policy, *url, *method, *path;
    enum file_access access;
    char **binaries;
    size_t binary_count;
    bool wants_help;
    struct pool pool;
};

static void options_clear(struct options *options)
{
    free(options->binaries);
    pool_clear(&options->pool);
}

static bool parse_options(int argc, char **argv, struct options *options)
{
    static const struct option known[] = {
        {"binary", required_argument, NULL, 'b'},
        {"url", required_argument, NULL, 'u'},
        {"method", required_argument, NULL, 'm'},
        {"read", required_argument, NULL, 'r'},
        {"write", required_argument, NULL, 'w'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    unsigned subject_count = 0;

    optind = opterr = 0;
    for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        if (option == 'b') {
            *APPEND(options->binaries, options->binary_count) = optarg;
        } else if (option == 'u') {
            options->url = optarg;
            subject_count++;
        } else if (option == 'r' || option == 'w') {
            options->path = optarg;
            options->access = option == 'r' ? FILE_READ : FILE_WRITE;
            subject_count++;
        } else if (option == 'm') {
            options->method = optarg;
        } else if (option == 'h') {
            options->wants_help = true;
        } else {
            complain("\"%s\" is not an option, or lacks its value", argv[optind - 1]);
            return false;
        }
    }
    options->policy = argv[optind];
    return options->wants_help || (optind + 1 == argc && subject_count == 1 &&
                                   options->binary_count > 0 && (options->url || !options->method));
}

/* As the kernel would know it; NULL after a complaint. */
static char *locate(struct pool *pool, const struct places *places, const char *cwd,
                    const char *path)
{
    AUTO_FREE char *expanded = places_expand(places, path);
    AUTO_FREE char *absolute = xformat("%s/%s", expanded[0] == '/' ? "" : cwd, expanded);
    char *real = path_follow_links(absolute, NULL);

    if (!real)
        complain("%s: %s", path, strerror(ELOOP));
    return real ? pool_adopt(pool, real) : NULL;
}

static char *find_home(void)
{
    const char *home = getenv("HOME");

    if (!home || home[0] != '/') {
        const struct passwd *account = getpwuid(getuid());
        home = account ? account->pw_dir : "/";
    }
    return path_follow_links(home, NULL) ?: xstrdup(home);
}

/* Where osh would refuse to work in this directory, the rest of the policy can still be asked. */
static int make_rules(const struct policy *policy, struct places *places, struct file_rules *rules,
                      struct error *error)
{
    struct error here;

    if (policy_file_rules(policy, places, rules, &here) == 0)
        return 0;
    places->workdir = "/sandbox";
    int result = policy_file_rules(policy, places, rules, error);
    if (result == 0)
        complain("warning: answering for another work directory: %s", here.message);
    return result;
}

static int ask(struct options *options, const struct question *question, const char *cwd)
{
    for (size_t i = 0; i < options->binary_count; i++) {
        char **binary = &options->binaries[i];
        if (!strchr(*binary, '/')) {
            complain("--binary takes a path, such as /usr/bin/%s", *binary);
            return POLICY_EXIT_ERROR;
        }
        *binary = locate(&options->pool, question->places, cwd, *binary);
        if (!*binary)
            return POLICY_EXIT_ERROR;
    }
    if (options->url)
        return explain_url(question, options->method ?: "GET", options->url);
    const char *path = locate(&options->pool, question->places, cwd, options->path);
    return path ? explain_path(question, path, options->access) : POLICY_EXIT_ERROR;
}

int policy_explain(int argc, char **argv)
{
    CLEANUP(options_clear) struct options options = {0};
    CLEANUP(policy_file_clear) struct policy_file file = {0};
    CLEANUP(file_rules_clear) struct file_rules rules = {0};
    CLEANUP(policy_free_pointer) struct policy *bound = NULL;
    struct error error;

    if (!parse_options(argc, argv, &options))
        return policy_misused(argv[0]);
    if (options.wants_help)
        return policy_help(argv[0]);
    if (!policy_read_aloud(options.policy, &file))
        return POLICY_EXIT_ERROR;

    AUTO_FREE char *home = find_home();
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    struct places places = {
        .workdir = cwd, .home = home, .has_network = file.policy->rule_count > 0};
    int result = cwd ? make_rules(file.policy, &places, &rules, &error)
                     : error_system(&error, errno, "cannot find the current directory");
    if (result == 0) {
        json_decref(policy_document_bind(file.document, &places, &rules));
        result = policy_from_json(file.document, &bound, &error);
    }
    if (result < 0) {
        complain("%s: %s", options.policy, error.message);
        return POLICY_EXIT_ERROR;
    }
    struct question question = {bound, &places, &rules, (const char *const *)options.binaries,
                                options.binary_count};
    return ask(&options, &question, cwd);
}

int explain_answer(bool is_allowed, const char *format, ...)
{
    char line[2 * PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    AUTO_FREE char *printable = text_printable(line);
    printf("%s\n%s\n", is_allowed ? "allow" : "deny", printable);
    return is_allowed ? POLICY_EXIT_OK : POLICY_EXIT_DENIED;
}
