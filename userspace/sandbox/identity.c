#include "sandbox/identity.h"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"

#define GROUPS_USUALLY 64
#define ID_MAX (UINT32_MAX - 1)

static int parse_user(const char *text, uint64_t *uid, uint64_t *gid, struct error *error)
{
    AUTO_FREE char *user = xstrdup(text);
    char *group = strchr(user, ':');

    if (group)
        *group++ = '\0';
    if (!text_to_number(user, ID_MAX, uid)) {
        const struct passwd *account = getpwnam(user);
        if (!account)
            return error_set(error, EINVAL, "--user: there is no user \"%s\"", user);
        *uid = account->pw_uid;
    }
    if (group && !text_to_number(group, ID_MAX, gid)) {
        const struct group *entry = getgrnam(group);
        if (!entry)
            return error_set(error, EINVAL, "--user: there is no group \"%s\"", group);
        *gid = entry->gr_gid;
    }
    if (*uid == 0 || (group && *gid == 0))
        return error_set(error, EPERM, "--user: a sandbox never runs as root");
    return 0;
}

static void add_groups(struct identity *identity)
{
    AUTO_FREE gid_t *groups = NULL;
    int count = GROUPS_USUALLY;

    /* It says how many there are when they do not fit, and each try may ask a directory service. */
    do
        groups = must(reallocarray(groups, count, sizeof(*groups)));
    while (getgrouplist(identity->name, identity->gid, groups, &count) < 0);
    for (int i = 0; i < count; i++) {
        if (groups[i] != 0)
            *APPEND(identity->groups, identity->group_count) = groups[i];
    }
}

/* System accounts have homes such as /usr/sbin, which a private one must not cover. */
static char *home_of(const struct passwd *account)
{
    struct stat status;

    if (!account || stat(account->pw_dir, &status) < 0 || !S_ISDIR(status.st_mode) ||
        status.st_uid != account->pw_uid)
        return NULL;
    return realpath(account->pw_dir, NULL);
}

int identity_choose(const struct identity_wishes *wishes, struct identity *identity,
                    struct error *error)
{
    uint64_t uid = wishes->run_as_user, gid = wishes->run_as_group;
    struct stat workdir;

    if (stat(wishes->workdir, &workdir) < 0)
        return error_system(error, errno, "work directory %s", wishes->workdir);
    if (wishes->user) {
        int r = parse_user(wishes->user, &uid, &gid, error);
        if (r < 0)
            return r;
    }
    if (!uid && wishes->sudo_uid)
        text_to_number(wishes->sudo_uid, ID_MAX, &uid);
    uid = uid ?: workdir.st_uid ?: IDENTITY_DEDICATED_ID;

    const struct passwd *account = uid == IDENTITY_DEDICATED_ID ? NULL : getpwuid(uid);
    if (!gid && account)
        gid = account->pw_gid;
    if (!gid && workdir.st_uid == uid)
        gid = workdir.st_gid;
    *identity = (struct identity){
        .uid = uid,
        .gid = gid ?: uid,
        .name = xstrdup(account ? account->pw_name : "sandbox"),
        .home = home_of(account),
    };
    if (account)
        add_groups(identity);
    if (!identity->home)
        identity->home = home_of(getpwuid(getuid())) ?: xstrdup("/root");
    return 0;
}

void identity_clear(struct identity *identity)
{
    free(identity->groups);
    free(identity->name);
    free(identity->home);
    *identity = (struct identity){0};
}
