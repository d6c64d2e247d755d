#include "sandbox/landlock.h"

#include <linux/landlock.h>
#include <sys/syscall.h>

/* Newer than Debian 12's header. */
#define ACCESS_TRUNCATE (1ULL << 14)
#define ACCESS_RESOLVE_UNIX (1ULL << 16)
#define SCOPE_ABSTRACT_UNIX_SOCKET (1ULL << 0)
#define SCOPE_SIGNAL (1ULL << 1)
#define ABI_OLDEST 2
#define ABI_TRUNCATE 3
#define ABI_SCOPES 6

#define ACCESS_UP_TO_REFER ((LANDLOCK_ACCESS_FS_REFER << 1) - 1)
#define ACCESS_READ \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define ACCESS_OF_FILES                                                                          \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | \
     ACCESS_TRUNCATE)

struct ruleset_attributes {
    uint64_t files, network, scopes;
};

int landlock_abi(void)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    return abi < 0 ? -errno : (int)abi;
}

static int grant(int ruleset, const struct place *place, uint64_t write_access)
{
    AUTO_CLOSE int opened = place->fd < 0 ? open_exactly(place->path) : -1;
    struct landlock_path_beneath_attr rule = {
        .allowed_access = place->access == FILE_WRITE  ? write_access
                          : place->access == FILE_READ ? ACCESS_READ
                                                       : 0,
        .parent_fd = place->fd < 0 ? opened : place->fd,
    };
    struct stat status;

    if (rule.parent_fd < 0 && place->kind == PLACE_INSIDE)
        return 0;
    if (fstat(rule.parent_fd, &status) < 0)
        return -errno;
    if (!S_ISDIR(status.st_mode))
        rule.allowed_access &= ACCESS_OF_FILES;
    if (place->is_socket)
        rule.allowed_access |= ACCESS_RESOLVE_UNIX;
    long r = syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    return r < 0 ? -errno : 0;
}

int landlock_ruleset(const struct view *view, struct error *error)
{
    int abi = landlock_abi();
    if (abi < ABI_OLDEST)
        return error_set(error, EOPNOTSUPP, "Landlock is off or too old; add it to lsm= at boot");

    uint64_t write_access = ACCESS_UP_TO_REFER | (abi >= ABI_TRUNCATE ? ACCESS_TRUNCATE : 0);
    struct ruleset_attributes handled = {
        /* The sandbox's own sockets need no rule. */
        .files = write_access | (abi >= LANDLOCK_ABI_UNIX_SOCKETS ? ACCESS_RESOLVE_UNIX : 0),
        .scopes = abi >= ABI_SCOPES ? SCOPE_ABSTRACT_UNIX_SOCKET | SCOPE_SIGNAL : 0,
    };
    AUTO_CLOSE int ruleset =
        (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
    if (ruleset < 0)
        return error_system(error, errno, "cannot make a Landlock ruleset");

    for (size_t i = 0; i < view->count; i++) {
        const struct place *place = &view->places[i];
        int r = place->access == FILE_NONE && !place->is_socket
                    ? 0
                    : grant(ruleset, place, write_access);
        if (r < 0)
            return error_system(error, r, "cannot grant %s under Landlock", place->path);
    }
    return TAKE_FD(ruleset);
}

int landlock_enforce(int ruleset)
{
    return syscall(SYS_landlock_restrict_self, ruleset, 0) < 0 ? -errno : 0;
}
