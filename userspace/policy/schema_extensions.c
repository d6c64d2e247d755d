/* osh's own additions, under the key `osh`. */
#include <strings.h>

#include "base/text.h"
#include "policy/schema.h"

#define CPUS_MAX 65536

/* Reads a decimal such as "2" or "0.25" in thousandths, and returns what follows it, or NULL. */
static const char *take_thousandths(const char *text, uint64_t *thousandths)
{
    size_t whole = strspn(text, "0123456789");
    size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, "0123456789") : 0;

    if (whole == 0 || whole > 15 || fraction > 3)
        return NULL;
    *thousandths = 0;
    for (size_t i = 0; i < whole; i++)
        *thousandths = *thousandths * 10 + (text[i] - '0');
    for (size_t i = 0; i < 3; i++)
        *thousandths = *thousandths * 10 + (i < fraction ? text[whole + 1 + i] - '0' : 0);
    return text + whole + (fraction ? fraction + 1 : 0);
}

/* The power of two that "", "K", "Mi", "GB", "TiB" and so on stand for, or -1. */
static int unit_shift(const char *unit)
{
    static const char *const letters[] = {"k", "m", "g", "t"};

    if (!*unit)
        return 0;
    for (size_t i = 0; i < ARRAY_SIZE(letters); i++) {
        const char *rest = unit + 1 + (unit[1] == 'i');
        if (strncasecmp(unit, letters[i], 1) == 0 && (!*rest || strcasecmp(rest, "b") == 0))
            return 10 * ((int)i + 1);
    }
    return -1;
}

static int read_memory(const struct reader *reader, const struct node *node,
                       const struct type *type, void *out)
{
    const char *text = node_text(reader, node);
    uint64_t thousandths = 0;

    (void)type;
    if (!text)
        return -EINVAL;
    const char *unit = take_thousandths(text, &thousandths);
    int shift = unit ? unit_shift(unit + (*unit == ' ')) : -1;
    if (shift < 0 || thousandths > UINT64_MAX >> shift || (shift == 0 && thousandths % 1000))
        return node_refuse(reader, node, NULL, "\"%.100s\" is not a size such as 512M or 4G", text);
    *(uint64_t *)out = (thousandths << shift) / 1000;
    return 0;
}

static int read_cpus(const struct reader *reader, const struct node *node, const struct type *type,
                     void *out)
{
    const char *text = node_text(reader, node);
    uint64_t thousandths = 0;

    (void)type;
    if (!text)
        return -EINVAL;
    const char *rest = take_thousandths(text, &thousandths);
    if (!rest || *rest || thousandths / 1000 > CPUS_MAX)
        return node_refuse(reader, node, NULL,
                           "\"%.100s\" is not a number of CPUs such as 2 or 0.5", text);
    *(uint32_t *)out = thousandths;
    return 0;
}

static const struct field grant_fields[] = {
    {FIELD("binaries", struct binary_grant, binaries, &binaries_type), .is_required = true},
    {FIELD("read_only", struct binary_grant, paths.read_only, &paths_type)},
    {FIELD("read_write", struct binary_grant, paths.read_write, &writable_paths_type)},
};

static int check_grant(const struct reader *reader, const struct node *node, void *value)
{
    struct binary_grant *grant = value;

    TRY(check_path_lists(reader, node, &grant->paths));
    return compile_binaries(reader, node, &grant->binaries, &grant->binary_globs);
}

static const struct type grant_type = {RECORD(struct binary_grant, grant_fields),
                                       .check = check_grant};

#define EXTENSION(key, member, type) FIELD(key, struct extensions, member, type)

static const struct field files_fields[] = {
    {EXTENSION("deny", denied_files, &path_globs_type), .denies = true},
    {EXTENSION("by_binary", by_binary, TYPE(LIST_OF(&grant_type)))},
};

static const struct field exec_fields[] = {
    {EXTENSION("allow", exec.allow, &path_globs_type)},
    {EXTENSION("deny", exec.deny, &path_globs_type), .denies = true},
};

static const struct field limits_fields[] = {
    {EXTENSION("pids", limits.pids, &u32_type)},
    {EXTENSION("memory", limits.memory_bytes, TYPE(.read = read_memory))},
    {EXTENSION("cpu", limits.cpu_thousandths, TYPE(.read = read_cpus))},
};

static const struct field quiet_fields[] = {{EXTENSION("hosts", quiet_hosts, &host_globs_type)}};

static const char *const actions[] = {[QUARANTINE_FREEZE] = "freeze", [QUARANTINE_KILL] = "kill"};

static const struct field quarantine_fields[] = {
    {EXTENSION("paths", quarantine.paths, &path_globs_type), .denies = true},
    {EXTENSION("hosts", quarantine.hosts, &host_globs_type)},
    {EXTENSION("action", quarantine.action, TYPE(WORDS(enum quarantine_action, actions)))},
};

static const struct field extensions_fields[] = {
    {SECTION("files", TYPE(RECORD(struct extensions, files_fields)))},
    {SECTION("exec", TYPE(RECORD(struct extensions, exec_fields)))},
    {EXTENSION("sockets", sockets, &paths_type)},
    {EXTENSION("listen", listen, &ports_type)},
    {SECTION("limits", TYPE(RECORD(struct extensions, limits_fields)))},
    {SECTION("quiet", TYPE(RECORD(struct extensions, quiet_fields)))},
    {SECTION("quarantine", TYPE(RECORD(struct extensions, quarantine_fields)))},
    {EXTENSION("expires", expires, &expiries_type)},
    {EXTENSION("mcp", mcp, &tool_rules_type)},
    {EXTENSION("git", git, &git_rules_type)},
};

const struct type extensions_type = {RECORD(struct extensions, extensions_fields)};
