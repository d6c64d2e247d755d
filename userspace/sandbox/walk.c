#include "sandbox/walk.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"

#define LINKS_MAX 40 /* as in the kernel */

bool lies_in_any(const char *path, const struct strings *directories)
{
    for (size_t i = 0; i < directories->count; i++) {
        const char *rest = path_below(path, directories->items[i]);
        if (rest && *rest)
            return true;
    }
    return false;
}

/* Replaces the link at the walk's end by its target, and returns all that is then left to walk. */
static char *follow(struct walk *walk, const char *rest, const struct strings *writable)
{
    AUTO_FREE char *link = TAKE(walk->real);
    char target[PATH_MAX];
    ssize_t size = readlink(link, target, sizeof(target));

    if (size <= 0)
        walk->failure = errno;
    if (!walk->planted && lies_in_any(link, writable))
        walk->planted = xstrdup(link);
    walk->real = size > 0 && target[0] == '/' ? xstrdup("/") : path_join(link, "..");
    return xformat("%.*s%s%s", size > 0 ? (int)size : 0, target, rest ? "/" : "", rest ?: "");
}

struct walk walk_path(const char *path, const struct strings *writable,
                      bool (*stops_at)(const char *))
{
    struct walk walk = {.real = xstrdup("/")};
    AUTO_FREE char *pending = xstrdup(path);
    unsigned links = 0;

    for (char *rest = pending; rest;) {
        AUTO_FREE char *directory = TAKE(walk.real);
        struct stat status;

        walk.real = path_join(directory, strsep(&rest, "/"));
        if (walk.failure || streq(walk.real, directory) || stops_at(walk.real))
            continue;
        if (lstat(walk.real, &status) < 0) {
            walk.failure = errno;
        } else if (S_ISLNK(status.st_mode) && ++links > LINKS_MAX) {
            walk.failure = ELOOP;
        } else if (S_ISLNK(status.st_mode)) {
            AUTO_FREE char *earlier = pending;
            rest = pending = follow(&walk, rest, writable);
        } else if (rest && *rest && !S_ISDIR(status.st_mode)) {
            walk.failure = ENOTDIR;
            walk.obstacle = xstrdup(walk.real);
        }
    }
    return walk;
}

void walk_clear(struct walk *walk)
{
    free(walk->real);
    free(walk->planted);
    free(walk->obstacle);
}
