#include "cmd/oshd/mirrors.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/io.h"
#include "base/memory.h"

#define SOURCE_BYTES_MAX (64UL << 20)

static struct mirror *next_mirror(struct mirrors *mirrors)
{
    assert(mirrors->count < ARRAY_SIZE(mirrors->files));
    return &mirrors->files[mirrors->count++];
}

const char *mirrors_add(struct mirrors *mirrors, const char *source, const char *name,
                        const char *appendix)
{
    struct mirror *mirror = next_mirror(mirrors);

    *mirror = (struct mirror){
        .source = source, .copy = xformat("%s/%s", mirrors->directory, name), .appendix = appendix};
    return mirror->copy;
}

void mirrors_add_converted(struct mirrors *mirrors, const char *source, char *path,
                           void (*convert)(struct buffer *copy, struct bytes source))
{
    struct mirror *mirror = next_mirror(mirrors);

    *mirror = (struct mirror){.source = source, .appendix = "", .convert = convert};
    mirror->copy = path;
}

void mirrors_init(struct mirrors *mirrors, const char *state_directory)
{
    mirrors->directory = xformat("%s/etc", state_directory);
    mirrors_add(mirrors, "/etc/hosts", "hosts", "");
    mirrors_add(mirrors, "/etc/resolv.conf", "resolv.conf", "");
}

static bool is_unchanged(const struct stat *then, const struct stat *now)
{
    return then->st_dev == now->st_dev && then->st_ino == now->st_ino &&
           then->st_size == now->st_size && then->st_ctim.tv_sec == now->st_ctim.tv_sec &&
           then->st_ctim.tv_nsec == now->st_ctim.tv_nsec;
}

/* By a rename, so that no reader sees half a file. */
static int copy(const struct mirror *mirror, const char *directory)
{
    AUTO_FREE char *draft = xformat("%s.new", mirror->copy), *text = NULL;
    size_t size;
    int r = io_read_file(AT_FDCWD, mirror->source, SOURCE_BYTES_MAX, &text, &size);

    if (r < 0 && r != -ENOENT)
        return r;
    if ((mkdir(directory, 0) < 0 && errno != EEXIST) || chmod(directory, 0755) < 0)
        return -errno;
    AUTO_FREE char *whole = xformat("%s\n%s", text ?: "", mirror->appendix);
    CLEANUP(buffer_free) struct buffer converted = {0};
    struct bytes content = bytes_of(whole);
    if (mirror->convert) {
        mirror->convert(&converted, content);
        content = buffer_bytes(&converted);
    }
    r = io_write_file(AT_FDCWD, draft, 0600, content.data, content.size);
    if (r < 0)
        return r;
    return chmod(draft, 0644) < 0 || rename(draft, mirror->copy) < 0 ? -errno : 0;
}

int mirrors_refresh(struct mirrors *mirrors, struct error *error)
{
    int result = 0;

    for (struct mirror *it = mirrors->files; it < mirrors->files + mirrors->count; it++) {
        struct stat now;

        if (stat(it->source, &now) < 0)
            now = (struct stat){0};
        if (it->is_current && is_unchanged(&it->copied, &now))
            continue;
        int r = copy(it, mirrors->directory);
        it->copied = now;
        it->is_current = r == 0;
        if (r < 0)
            result = error_system(error, r, "cannot copy %s to %s", it->source, it->copy);
    }
    return result;
}

void mirrors_keep_up(struct mirrors *mirrors)
{
    struct error error;
    bool failing = mirrors_refresh(mirrors, &error) < 0;

    if (failing && !mirrors->is_failing)
        complain("%s", error.message);
    mirrors->is_failing = failing;
}
