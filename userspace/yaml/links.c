#include "yaml/links.h"

#include <limits.h>

#include "base/path.h"
#include "base/text.h"

#define LINKS_MAX 40 /* as in the kernel */

static bool writes_host(const struct file_rule *rule)
{
    return rule && rule->access == FILE_WRITE && !rule->is_private;
}

static bool sandbox_can_replace(const struct file_rules *rules, const char *directory,
                                const char *link)
{
    if (writes_host(file_rules_find(rules, directory)) || writes_host(file_rules_find(rules, link)))
        return true;

    /* A writable path may itself lead here through a link. */
    for (size_t i = 0; i < rules->count; i++) {
        const struct file_rule *rule = &rules->items[i];
        AUTO_FREE char *real = writes_host(rule) ? path_follow_links(rule->path, NULL) : NULL;
        if (real && !streq(real, rule->path) && path_below(link, real))
            return true;
    }
    return false;
}

char *path_follow_links(const char *path, const struct file_rules *rules)
{
    AUTO_FREE char *resolved = xstrdup("/");
    AUTO_FREE char *pending = xstrdup(path);
    char *rest = pending;
    unsigned link_count = 0;

    while (rest) {
        AUTO_FREE char *directory = TAKE(resolved);
        char target[PATH_MAX];

        resolved = path_join(directory, strsep(&rest, "/"));
        ssize_t length = readlink(resolved, target, sizeof(target));
        if (length <= 0)
            continue;
        if (++link_count > LINKS_MAX || (rules && sandbox_can_replace(rules, directory, resolved)))
            return NULL;

        AUTO_FREE char *replaced = pending;
        rest = pending = xformat("%.*s/%s", (int)length, target, rest ?: "");
        free(resolved);
        resolved = xstrdup(target[0] == '/' ? "/" : directory);
    }
    return TAKE(resolved);
}
