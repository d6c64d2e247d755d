#include "sandbox/generated.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/utsname.h>

#include "base/io.h"
#include "base/text.h"
#include "sandbox/grants.h"
#include "sandbox/java_store.h"

#define AUTHORITY_FILE GENERATED_DIRECTORY "/ca.pem"
#define GIT_FILE GENERATED_DIRECTORY "/gitconfig"
#define BUNDLE_FILE GENERATED_DIRECTORY "/ca-bundle.pem"
#define JAVA_FILE GENERATED_DIRECTORY "/cacerts"

const char *const system_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    NULL,
};

/* What the distributions' Java packages link their cacerts to. */
static const char *const java_stores[] = {
    "/etc/ssl/certs/java/cacerts",
    "/etc/pki/ca-trust/extracted/java/cacerts",
};

/* TEXT comes first, so that it wins over anything in the file REST, which may be -1. */
static int write_file(const char *path, struct bytes text, int rest)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    ssize_t copied = 0;

    if (fd < 0 || io_write_all(fd, text.data, text.size) < 0)
        return -errno;
    while (rest >= 0 && (copied = sendfile(fd, rest, NULL, 1 << 24)) > 0)
        continue;
    return copied < 0 ? -errno : 0;
}

static bool host_has_java(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(java_stores); i++)
        if (access(java_stores[i], F_OK) == 0)
            return true;
    return false;
}

struct host_trust host_trust_open(const struct sandbox_spec *spec)
{
    AUTO_FREE char *entries = xformat("%s/" JAVA_ENTRIES_FILE, spec->state_directory);

    return (struct host_trust){
        .bundle = open(spec->trust_file, O_RDONLY | O_CLOEXEC),
        .java_entries = host_has_java() ? open(entries, O_RDONLY | O_CLOEXEC) : -1,
    };
}

void host_trust_close(struct host_trust *trust)
{
    close_fd(&trust->bundle);
    close_fd(&trust->java_entries);
}

static int write_java_store(const char *authority, int host_entries)
{
    CLEANUP(buffer_free) struct buffer start = {0}, own_entry = {0};
    struct stat status;

    if (fstat(host_entries, &status) < 0)
        return -errno;
    java_store_add_entries(&own_entry, bytes_of(authority));
    java_store_add_head(&start, buffer_size(&own_entry) + status.st_size);
    buffer_add(&start, buffer_bytes(&own_entry));
    return write_file(JAVA_FILE, buffer_bytes(&start), host_entries);
}

/* Covers TARGET itself if it is a symlink, as resolv.conf often is, into the hidden /run. */
static int lay_over(const char *source, const char *target)
{
    struct stat ours, there;

    if (lstat(target, &there) < 0 || (stat(source, &ours) == 0 && ours.st_dev == there.st_dev))
        return 0;
    AUTO_CLOSE int tree = open_tree(AT_FDCWD, source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    if (tree < 0 || move_mount(tree, "", AT_FDCWD, target, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return errno == ENOENT ? 0 : -errno;
    return 0;
}

int generated_files_lay_over(struct error *error)
{
    static const char *const names[] = {"hosts", "resolv.conf", "nsswitch.conf", "passwd", "group"};
    int r = 0;

    for (size_t i = 0; r == 0 && i < ARRAY_SIZE(names); i++) {
        AUTO_FREE char *source = xformat(GENERATED_DIRECTORY "/%s", names[i]);
        AUTO_FREE char *target = xformat("/etc/%s", names[i]);
        r = lay_over(source, target);
    }
    for (size_t i = 0; r == 0 && system_bundles[i]; i++)
        r = lay_over(BUNDLE_FILE, system_bundles[i]);
    for (size_t i = 0; r == 0 && i < ARRAY_SIZE(java_stores); i++)
        r = lay_over(JAVA_FILE, java_stores[i]);
    return r < 0 ? error_system(error, r, "cannot mount the sandbox's generated files") : 0;
}

int generated_files_install(const struct sandbox_spec *spec, const struct host_trust *trust,
                            struct error *error)
{
    const struct identity *who = &spec->identity;
    struct utsname host = {0};

    uname(&host);
    AUTO_FREE char *hosts = xformat("127.0.0.1 localhost %s\n::1 localhost\n", host.nodename);
    AUTO_FREE char *user =
        xformat("%s:x:%u:%u::%s:/bin/sh\n", who->name, who->uid, who->gid, who->home);
    AUTO_FREE char *group = xformat("%s:x:%u:\n", who->name, who->gid);
    AUTO_FREE char *git = xformat("[include]\npath = /etc/gitconfig\n[user]\n%s", spec->git_user);
    AUTO_CLOSE int users = open("/etc/passwd", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int groups = open("/etc/group", O_RDONLY | O_CLOEXEC);
    const struct {
        const char *path, *text;
        int rest;
    } files[] = {
        {GENERATED_DIRECTORY "/hosts", hosts, -1},
        {GENERATED_DIRECTORY "/resolv.conf", "nameserver 127.0.0.1\n", -1},
        {GENERATED_DIRECTORY "/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n",
         -1},
        {GENERATED_DIRECTORY "/passwd", user, users},
        {GENERATED_DIRECTORY "/group", who->gid == who->uid ? group : "", groups},
        {GIT_FILE, git, -1},
        {AUTHORITY_FILE, spec->authority, -1},
        {BUNDLE_FILE, spec->authority, trust->bundle},
    };

    int r = mkdir(GENERATED_DIRECTORY, 0755) < 0 ? -errno : 0;
    for (size_t i = 0; r == 0 && i < ARRAY_SIZE(files); i++)
        r = write_file(files[i].path, bytes_of(files[i].text), files[i].rest);
    if (r == 0 && trust->java_entries >= 0)
        r = write_java_store(spec->authority, trust->java_entries);
    /* Under BPF-LSM, a new policy may need mount points in there. */
    if (r == 0 && spec->backend == OSH_BACKEND_LANDLOCK &&
        mount(NULL, "/run", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV, NULL) <
            0)
        r = -errno;
    if (r < 0)
        return error_system(error, r, "cannot write the sandbox's generated files");
    return generated_files_lay_over(error);
}

void generated_environment_set(const struct sandbox_spec *spec)
{
    const char *const variables[][2] = {
        {"PATH", "/usr/local/bin:/usr/bin:/bin"},
        {"HOME", spec->identity.home},
        {"USER", spec->identity.name},
        {"LOGNAME", spec->identity.name},
        {"PWD", spec->workdir},
        {"OSH_SANDBOX", spec->name},
        {"GIT_CONFIG_SYSTEM", GIT_FILE},
        {"npm_config_update_notifier", "false"},
        {"SSL_CERT_FILE", BUNDLE_FILE},
        {"CURL_CA_BUNDLE", BUNDLE_FILE},
        {"REQUESTS_CA_BUNDLE", BUNDLE_FILE},
        {"GIT_SSL_CAINFO", BUNDLE_FILE},
        {"NODE_EXTRA_CA_CERTS", BUNDLE_FILE},
        {"DENO_CERT", BUNDLE_FILE},
    };

    clearenv();
    for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
        setenv(variables[i][0], variables[i][1], true);
}
