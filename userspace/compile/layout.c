#include "compile/layout.h"

#include "base/path.h"
#include "base/text.h"

void file_layout_clear(struct file_layout *layout)
{
    for (size_t i = 0; i < layout->grant_count; i++)
        free(layout->grants[i].path);
    for (size_t i = 0; i < layout->mount_count; i++) {
        free(layout->mounts[i].root);
        free(layout->mounts[i].point);
    }
    free(layout->grants);
    free(layout->mounts);
    *layout = (struct file_layout){0};
}

enum file_access file_layout_access(const struct file_layout *layout, const char *path)
{
    const struct grant *best = NULL;

    for (size_t i = 0; i < layout->grant_count; i++) {
        const struct grant *grant = &layout->grants[i];
        if (path_below(path, grant->path) && (!best || path_below(grant->path, best->path)))
            best = grant;
    }
    return best ? best->access : FILE_NONE;
}

const struct view_mount *file_layout_mount(const struct file_layout *layout, const char *path)
{
    const struct view_mount *best = NULL;

    for (size_t i = 0; i < layout->mount_count; i++) {
        const struct view_mount *mount = &layout->mounts[i];
        if (path_below(path, mount->point) && (!best || path_below(mount->point, best->point)))
            best = mount;
    }
    return best;
}
