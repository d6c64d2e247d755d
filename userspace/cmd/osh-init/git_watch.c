#include <fcntl.h>
#include <inttypes.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "cmd/osh-init/init.h"

static bool is_missing_guard(const struct file_rule *rule, const char *directory)
{
    return rule->origin == ORIGIN_BUILT_IN && rule->access == FILE_READ &&
           (streq(basename(rule->path), "hooks") || streq(basename(rule->path), "commondir")) &&
           access(directory, W_OK) == 0 &&
           faccessat(AT_FDCWD, rule->path, F_OK, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT;
}

void git_watch_start(struct git_watch *watch, const struct sandbox_spec *spec)
{
    watch->changes = -1;
    for (size_t i = 0; spec->backend == OSH_BACKEND_LANDLOCK && i < spec->rules.count; i++) {
        const struct file_rule *rule = &spec->rules.items[i];
        AUTO_FREE char *directory = path_join(rule->path, "..");
        if (!is_missing_guard(rule, directory))
            continue;
        *APPEND(watch->barred, watch->count) = rule->path;
        /* If the user has no watch to spare, the check after each command remains. */
        if (watch->changes < 0)
            watch->changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
        inotify_add_watch(watch->changes, directory, IN_CREATE | IN_MOVED_TO);
    }
}

static void set_aside(const char *path)
{
    AUTO_FREE char *directory = path_join(path, "..");
    uint64_t unforeseen = 0;
    struct stat status;

    arc4random_buf(&unforeseen, sizeof(unforeseen));
    AUTO_FREE char *aside = xformat("%s.set-aside-by-osh-%016" PRIx64, path, unforeseen);
    if (rename(path, aside) == 0 || errno != EACCES || stat(directory, &status) < 0)
        return;
    /* The sandbox has taken away our right to write there, which is its own. */
    chmod(directory, (status.st_mode & ACCESSPERMS) | S_IRWXU);
    rename(path, aside);
}

void git_watch_check(const struct git_watch *watch)
{
    char events[4096];

    if (watch->changes >= 0 && read(watch->changes, events, sizeof(events)) < 0 && errno != EAGAIN)
        complain("cannot watch the repository: %s", strerror(errno));
    for (size_t i = 0; i < watch->count; i++)
        set_aside(watch->barred[i]);
}
