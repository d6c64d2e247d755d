#include "cmd/osh/one_off.h"

#include <glob.h>

#include "base/path.h"
#include "base/text.h"
#include "ipc/varlink.h"
#include "policy/update.h"

#define DEFAULT_PORT 443

static void remove_path(json_t *list, const char *path)
{
    for (size_t i = json_array_size(list); i-- > 0;) {
        if (streq(json_string_value(json_array_get(list, i)) ?: "", path))
            json_array_remove(list, i);
    }
}

static int add_path(struct policy_file *file, bool writable, const char *value, struct error *error)
{
    AUTO_FREE char *directory = getcwd(NULL, 0);
    AUTO_FREE char *path = path_join(value[0] == '/' ? "/" : directory ?: "/", value);

    if (!writable && access(path, F_OK) < 0)
        return error_system(error, errno, "%s", path);
    /* Adding the section would otherwise take away the defaults that its absence gives. */
    if (!file->policy->has_filesystem_policy) {
        CLEANUP(policy_file_clear) struct policy_file defaults = {0};
        int r = policy_file_default(&defaults, error);
        if (r < 0)
            return r;
        json_object_set(file->document, "filesystem_policy",
                        json_object_get(defaults.document, "filesystem_policy"));
    }
    json_t *section = document_section(file->document, "filesystem_policy");
    remove_path(json_object_get(section, writable ? "read_only" : "read_write"), path);
    if (json_array_append_new(document_list(section, writable ? "read_write" : "read_only"),
                              json_string(path)) < 0)
        return error_set(error, EILSEQ, "the path is not UTF-8");
    return 0;
}

static int add_host(struct policy_file *file, const char *value, struct error *error)
{
    AUTO_FREE char *copy = xstrdup(value);
    char *host = copy, *colon = strrchr(copy, ':'), *bracket = strchr(copy, ']');
    uint64_t port = DEFAULT_PORT;

    if (colon && (bracket ? colon > bracket : colon == strchr(copy, ':'))) {
        *colon = '\0';
        if (!text_to_number(colon + 1, UINT16_MAX, &port))
            return error_set(error, EINVAL, "write HOST or HOST:PORT, with no scheme or path");
    }
    if (host[0] == '[' && bracket) {
        *bracket = '\0';
        host++;
    }
    json_t *rules = document_section(file->document, "network_policies");
    AUTO_FREE char *key = xformat("--allow %s", value);
    if (json_object_set_new(rules, key,
                            json_pack("{s:[{s:s, s:i}], s:[s]}", "endpoints", "host", host, "port",
                                      (int)port, "binaries", "/**")) < 0)
        return error_set(error, EILSEQ, "the host is not UTF-8");
    return 0;
}

static int add_listener(struct policy_file *file, const char *value)
{
    json_t *section = document_section(file->document, "osh");
    uint64_t port;

    json_array_append_new(document_list(section, "listen"), text_to_number(value, UINT32_MAX, &port)
                                                                ? json_integer((json_int_t)port)
                                                                : json_printable(value));
    return 0;
}

/* The paths are those that OpenShell grants for a GPU, writable /proc among them. */
static int add_gpus(struct policy_file *file, struct error *error)
{
    static const char *const readable[] = {"/run/nvidia-persistenced", "/usr/lib/wsl"};
    CLEANUP(globfree) glob_t devices = {0};
    int r = 0;

    if (glob("/dev/{nvidiactl,nvidia-uvm,nvidia-uvm-tools,nvidia-modeset,nvidia[0-9]*,dxg}",
             GLOB_BRACE, NULL, &devices) != 0)
        return error_set(error, ENODEV, "this host has no NVIDIA or WSL GPU device");
    for (size_t i = 0; r == 0 && i < devices.gl_pathc; i++)
        r = add_path(file, true, devices.gl_pathv[i], error) ?: policy_file_refresh(file, error);
    for (size_t i = 0; r == 0 && i < ARRAY_SIZE(readable); i++)
        r = access(readable[i], F_OK) == 0 ? add_path(file, false, readable[i], error) : 0;
    return r ?: add_path(file, true, "/proc", error);
}

static int add(struct policy_file *file, enum one_off kind, const char *value, struct error *error)
{
    if (kind == ONE_OFF_GPU)
        return add_gpus(file, error);
    if (kind == ONE_OFF_LISTEN)
        return add_listener(file, value);
    return kind == ONE_OFF_ALLOW ? add_host(file, value, error)
                                 : add_path(file, kind == ONE_OFF_WRITE, value, error);
}

int one_off_add(struct policy_file *file, enum one_off kind, const char *value, struct error *error)
{
    static const char *const flags[] = {"--read", "--write", "--allow", "--listen", "--gpu"};
    struct error cause;

    int r = add(file, kind, value, &cause) ?: policy_file_refresh(file, &cause);
    return r < 0 ? error_set(error, -r, "%s%s%s: %s", flags[kind - ONE_OFF_READ], value ? " " : "",
                             value ?: "", cause.message)
                 : 0;
}
