#include "sandbox/mount_table.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"

#define MOUNT_TABLE_BYTES_MAX (16 << 20)
#define KERNEL_MINOR_BITS 20

/* mountinfo writes space, tab, newline and backslash as \ooo. */
static char *unescape(const char *field)
{
    char *text = xstrdup(field), *out = text;

    while (*field) {
        if (field[0] == '\\' && strspn(field + 1, "01234567") >= 3) {
            *out++ = (char)((field[1] - '0') << 6 | (field[2] - '0') << 3 | (field[3] - '0'));
            field += 4;
        } else {
            *out++ = *field++;
        }
    }
    *out = '\0';
    return text;
}

static bool is_visible(const char *point, uint64_t id)
{
    struct statx status;
    int flags = AT_NO_AUTOMOUNT | AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC;

    /* With an empty mask even another user's FUSE mount answers, and the id comes regardless. */
    return statx(AT_FDCWD, point, flags, 0, &status) == 0 && status.stx_mnt_id == id;
}

static void add_line(struct file_layout *layout, struct file_layout *covered, char *line)
{
    enum {
        ID,
        PARENT,
        MAJOR,
        MINOR,
        ROOT,
        POINT,
        FIELDS
    };
    char *fields[FIELDS];
    uint64_t id, major, minor;

    for (int i = 0; i < FIELDS; i++)
        fields[i] = strsep(&line, i == MAJOR ? ":" : " ");
    if (!fields[POINT] || !text_to_number(fields[ID], UINT32_MAX, &id) ||
        !text_to_number(fields[MAJOR], UINT32_MAX, &major) ||
        !text_to_number(fields[MINOR], UINT32_MAX, &minor))
        return;

    struct view_mount mount = {id, major << KERNEL_MINOR_BITS | minor, unescape(fields[ROOT]),
                               unescape(fields[POINT])};
    struct file_layout *list = is_visible(mount.point, id) ? layout : covered;
    *APPEND(list->mounts, list->mount_count) = mount;
}

/* A process can still stand in a mount that a later one covers with the very same files. */
static bool shows_the_same(const struct file_layout *layout, const struct view_mount *covered)
{
    const struct view_mount *cover = file_layout_mount(layout, covered->point);
    AUTO_FREE char *root =
        cover ? path_join(cover->root, path_below(covered->point, cover->point)) : NULL;

    return cover && cover->device == covered->device && streq(root, covered->root);
}

int mount_table_read(int proc_self, struct file_layout *layout, struct error *error)
{
    CLEANUP(file_layout_clear) struct file_layout covered = {0};
    AUTO_FREE char *table = NULL;
    size_t size;

    int r = io_read_file(proc_self, "mountinfo", MOUNT_TABLE_BYTES_MAX, &table, &size);
    if (r < 0)
        return error_system(error, r, "cannot read the sandbox's mounts");
    for (char *rest = table; rest;)
        add_line(layout, &covered, strsep(&rest, "\n"));
    for (struct view_mount *mount = covered.mounts; mount < covered.mounts + covered.mount_count;
         mount++) {
        if (shows_the_same(layout, mount)) {
            *APPEND(layout->mounts, layout->mount_count) = *mount;
            *mount = (struct view_mount){0};
        }
    }
    return 0;
}
