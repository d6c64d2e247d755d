#include "base/path.h"

#include "base/memory.h"
#include "base/text.h"

char *path_normalize(const char *path)
{
    char *normal = xcalloc(strlen(path) + 2, 1);
    size_t used = 0;

    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        if (length == 2 && text_after(path, "..")) {
            while (used > 0 && normal[--used] != '/')
                continue;
        } else if (length != 1 || path[0] != '.') {
            normal[used++] = '/';
            memcpy(normal + used, path, length);
            used += length;
        }
        path += length;
    }
    if (used == 0)
        normal[used++] = '/';
    normal[used] = '\0';
    return normal;
}

const char *path_below(const char *path, const char *directory)
{
    if (streq(directory, "/"))
        return streq(path, "/") ? "" : path;
    const char *rest = text_after(path, directory);
    return rest && (rest[0] == '\0' || rest[0] == '/') ? rest : NULL;
}

char *path_join(const char *directory, const char *rest)
{
    AUTO_FREE char *joined = xformat("%s/%s", directory, rest);
    return path_normalize(joined);
}
