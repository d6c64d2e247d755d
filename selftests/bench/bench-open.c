/*
 * bench-open read|write RULE|- DIRECTORY...
 *
 * Prints the nanoseconds of one open and close: first of a pair that fails before any file is
 * looked at, then of the file "file" in each directory. With a RULE, under a Landlock ruleset that
 * grants that tree.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "measure.h"

/* A batch is far shorter than a timer tick, so the cheapest batch has no interrupt in it. */
enum {
    BATCHES = 31,
    BATCH_SIZE = 50
};

/* All that the kernel can govern, as in any real sandbox. Older headers lack the later names. */
static uint64_t landlock_rights(void)
{
    long abi = require(
        syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION), "Landlock");
    int count = 13 + (abi >= 2) + (abi >= 3) + (abi >= 5);
    return (UINT64_C(1) << count) - 1;
}

static void restrict_to(const char *tree, bool writable)
{
    const uint64_t reading =
        LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
    struct landlock_ruleset_attr handled = {.handled_access_fs = landlock_rights()};
    struct landlock_path_beneath_attr rule = {
        .allowed_access = writable ? handled.handled_access_fs : reading,
        .parent_fd = (int)require(open(tree, O_PATH), tree),
    };
    long ruleset =
        require(syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0), "ruleset");
    require(syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0), "rule");
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "no_new_privs");
    require(syscall(SYS_landlock_restrict_self, ruleset, 0), "restrict");
}

/* Opening from the parent keeps the lookup, which differs between views, out of the figure. */
static double open_and_close(long directory, const char *name, int flags)
{
    double least = INFINITY;
    for (size_t batch = 0; batch < BATCHES; batch++) {
        /* At the edge of a slab every open takes the allocator's slow path; this moves us off it.
         */
        require(open("/usr", O_PATH), "/usr");
        double start = nanoseconds();
        for (size_t i = 0; i < BATCH_SIZE; i++) {
            long fd = syscall(SYS_openat, directory, name, flags, 0);
            syscall(SYS_close, name[0] ? require(fd, name) : fd);
        }
        double each = (nanoseconds() - start) / BATCH_SIZE;
        least = each < least ? each : least;
    }
    return least;
}

int main(int argc, char **argv)
{
    if (argc < 4)
        errx(EXIT_FAILURE, "usage: bench-open read|write RULE|- DIRECTORY...");
    bool writable = strcmp(argv[1], "write") == 0;
    int flags = writable ? O_RDWR : O_RDONLY;
    if (strcmp(argv[2], "-") != 0)
        restrict_to(argv[2], writable);

    printf("%f\n", open_and_close(AT_FDCWD, "", flags));
    for (int i = 3; i < argc; i++)
        printf("%f\n", open_and_close(require(open(argv[i], O_PATH), argv[i]), "file", flags));
    return 0;
}
