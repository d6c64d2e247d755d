#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "cmd/oshd/sandbox.h"

/* All zero if it is not there yet, which leaves it to the first use. */
static struct osh_pinned_binary identify(const char *path)
{
    struct stat status;
    char start[2] = {0};

    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return (struct osh_pinned_binary){0};
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (read(fd, start, sizeof(start)) == sizeof(start) && memcmp(start, "#!", sizeof(start)) == 0)
        return (struct osh_pinned_binary){OSH_PINNED_SCRIPT, 0};
    return (struct osh_pinned_binary){
        status.st_ctim.tv_sec * 1000000000ULL + status.st_ctim.tv_nsec, status.st_size};
}

static int pin(struct sandbox *sandbox, const char *path)
{
    struct runtime *runtime = &sandbox->runtime;
    struct osh_pinned_key key = {.cgroup_id = runtime->slot->cgroup_id};
    const struct file_rule *rule = file_rules_find(&runtime->rules, path);

    /* In a private directory, the host's file of that name is not the one that will run. */
    struct osh_pinned_binary file =
        rule && rule->is_private ? (struct osh_pinned_binary){0} : identify(path);
    strncpy(key.path, path, sizeof(key.path) - 1);
    runtime->slot->has_pinned_binaries = true;
    int r = bpf_map_update_elem(sandbox->daemon->kernel.pinned_binaries, &key, &file, BPF_NOEXIST);
    return r == -EEXIST ? 0 : r;
}

int pinned_add(struct sandbox *sandbox, const struct policy *policy, struct error *error)
{
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct strings *binaries = &policy->rules[i].binaries;
        for (size_t j = 0; j < binaries->count; j++) {
            const char *path = binaries->items[j];
            if (strchr(path, '*') ||
                file_layout_access(&sandbox->runtime.layout, path) != FILE_WRITE)
                continue;
            int r = pin(sandbox, path);
            if (r < 0)
                return error_system(error, r, "cannot pin %s, which the sandbox can write", path);
        }
    }
    return 0;
}

static bool lists_binary(const struct policy *policy, const char *path)
{
    for (size_t i = 0; policy && i < policy->rule_count; i++) {
        for (size_t j = 0; j < policy->rules[i].binaries.count; j++) {
            if (streq(policy->rules[i].binaries.items[j], path))
                return true;
        }
    }
    return false;
}

void pinned_prune(struct sandbox *sandbox, const struct policy *policy)
{
    const struct osh_sandbox *slot = sandbox->runtime.slot;
    int map = sandbox->daemon->kernel.pinned_binaries;
    struct osh_pinned_key key, next;

    /* The next key is fetched first, since the iteration cannot go on from a deleted one. */
    for (bool more = slot->has_pinned_binaries && bpf_map_get_next_key(map, NULL, &next) == 0;
         more;) {
        key = next;
        more = bpf_map_get_next_key(map, &key, &next) == 0;
        if (key.cgroup_id == slot->cgroup_id && !lists_binary(policy, key.path))
            bpf_map_delete_elem(map, &key);
    }
}
