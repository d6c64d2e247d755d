#include "client/discover.h"

#include <ctype.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "yaml/links.h"

#define SMALL_FILE_BYTES (256 << 10)

/* Empty if it is no small, regular file. A sandbox may have left a FIFO there. */
static char *read_small_file(const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    char *text = NULL;
    size_t size;

    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        io_read_all(fd, SMALL_FILE_BYTES, &text, &size) < 0)
        return xstrdup("");
    return text;
}

/* The real path that a one-line file names, after PREFIX; or NULL. */
static char *read_pointer(const char *directory, const char *name, const char *prefix)
{
    AUTO_FREE char *text = read_small_file(directory, name);

    text[strcspn(text, "\r\n")] = '\0';
    const char *target = text_after(text, prefix);
    if (!target || !*target)
        return NULL;
    AUTO_FREE char *path = path_join(target[0] == '/' ? "/" : directory, target);
    return realpath(path, NULL);
}

/* A sandbox can write .git, but not the other repository, so that one has to point back here. */
static char *find_worktree(const char *workdir)
{
    AUTO_FREE char *own_part = read_pointer(workdir, ".git", "gitdir: ");
    if (!own_part || path_below(own_part, workdir))
        return NULL;

    AUTO_FREE char *back = read_pointer(own_part, "gitdir", "");
    AUTO_FREE char *expected = path_join(workdir, ".git");
    AUTO_FREE char *parent = path_join(own_part, "..");
    AUTO_FREE char *head = path_join(own_part, "../../HEAD");
    bool is_linked = back && streq(back, expected) && streq(basename(parent), "worktrees") &&
                     access(head, F_OK) == 0;
    return is_linked ? TAKE(own_part) : NULL;
}

static bool sets(const char *line, const char *key)
{
    return strncasecmp(line, key, strlen(key)) == 0 &&
           line[strlen(key) + strspn(line + strlen(key), " \t")] == '=';
}

/* The rest of git's configuration stays out, as it can hold tokens. */
static void copy_user_lines(const char *home, const char *name, char **lines)
{
    AUTO_FREE char *text = read_small_file(home, name);
    bool in_user = false;

    for (char *rest = text, *line; (line = strsep(&rest, "\r\n"));) {
        line += strspn(line, " \t");
        if (line[0] == '[') {
            in_user = strncasecmp(line, "[user]", strlen("[user]")) == 0;
        } else if (in_user && (sets(line, "name") || sets(line, "email"))) {
            AUTO_FREE char *earlier = *lines;
            *lines = xformat("%s%s\n", earlier ?: "", line);
        }
    }
}

void discover_git(struct definition *definition)
{
    definition->git_worktree = find_worktree(definition->workdir);
    copy_user_lines(definition->identity.home, ".config/git/config", &definition->git_user);
    copy_user_lines(definition->identity.home, ".gitconfig", &definition->git_user);
}

struct search {
    struct definition *definition;
    const struct file_rules *rules;
};

static bool is_granted(const struct search *search, const char *path)
{
    const struct file_rule *rule = file_rules_find(search->rules, path);
    return rule && !rule->is_private && rule->access != FILE_NONE;
}

static void add_tool(const struct search *search, const char *directory, const char *name)
{
    struct strings *tools = &search->definition->tools;
    AUTO_FREE char *path = path_join(directory, name);

    if (is_granted(search, path) || path_below(search->definition->identity.home, path) ||
        access(path, F_OK) < 0)
        return;
    for (size_t i = 0; i < tools->count; i++) {
        if (path_below(path, tools->items[i]))
            return;
    }
    *APPEND(tools->items, tools->count) = TAKE(path);
}

/* Never a whole prefix: ~/.cargo has credentials beside its bin, and ~/.local/share has keyrings.
 */
static bool add_prefix(const struct search *search, const char *bin)
{
    static const char *const parts[] = {
        "bin",
        "lib",
        "lib64",
        "libexec",
        "include",
        "share",
        "pyvenv.cfg",
        "conf",
        "pkg/tool",
        /* What the version managers keep beside their shims. */
        "shims",
        "versions",
        "version",
        "installs",
        "plugins",
        "pyenv.d",
        "rbenv.d",
    };
    const char *home = search->definition->identity.home;
    AUTO_FREE char *prefix = path_join(bin, "..");
    AUTO_FREE char *local = path_join(home, ".local");

    if ((!streq(basename(bin), "bin") && !streq(basename(bin), "shims")) ||
        path_below(home, prefix) || streq(prefix, local))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        add_tool(search, prefix, parts[i]);
    if (streq(basename(prefix), ".cargo"))
        add_tool(search, prefix, "../.rustup");
    return true;
}

/* PATH with the home spelled as the sandbox's rules spell it, where a symlink leads there. */
static char *respell_home(const struct search *search, const char *path)
{
    const char *home = search->definition->identity.home;
    struct stat wanted, status;

    if (!path_below(path, home) && !path_below(path, "/usr") && stat(home, &wanted) == 0) {
        for (const char *end = path; *end && *(end = strchrnul(end + 1, '/'));) {
            AUTO_FREE char *prefix = must(strndup(path, end - path));
            if (stat(prefix, &status) == 0 && status.st_dev == wanted.st_dev &&
                status.st_ino == wanted.st_ino)
                return path_join(home, end);
        }
    }
    return path_normalize(path);
}

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & S_IXUSR);
}

static void add_program(const struct search *search, const char *path)
{
    AUTO_FREE char *real = path_follow_links(path, search->rules);
    if (!real || !is_program(real))
        return;

    AUTO_FREE char *directory = path_join(real, "..");
    const char *packages = strstr(real, "/node_modules/");
    if (is_granted(search, real)) {
        /* Only the link may be missing. */
    } else if (packages) {
        AUTO_FREE char *above = must(strndup(real, packages - real));
        add_tool(search, above, "node_modules");
    } else if (!add_prefix(search, directory)) {
        add_tool(search, real, "");
    }
    if (path_below(path, search->definition->identity.home))
        add_tool(search, path, "");
}

void discover_tools(struct definition *definition, const char *command,
                    const struct file_rules *rules)
{
    struct search search = {definition, rules};
    AUTO_FREE char *entries = xstrdup(getenv("PATH") ?: "");

    if (command && strchr(command, '/')) {
        AUTO_FREE char *path = path_join(command[0] == '/' ? "/" : definition->workdir, command);
        AUTO_FREE char *spelled = respell_home(&search, path);
        add_program(&search, spelled);
        command = NULL;
    }
    for (char *rest = entries, *entry; (entry = strsep(&rest, ":"));) {
        if (entry[0] != '/')
            continue;
        AUTO_FREE char *directory = respell_home(&search, entry);
        if (path_below(directory, definition->identity.home) && !is_granted(&search, directory))
            add_prefix(&search, directory);

        AUTO_FREE char *candidate = command ? path_join(directory, command) : NULL;
        if (candidate && is_program(candidate)) {
            add_program(&search, candidate);
            command = NULL;
        }
    }
}
