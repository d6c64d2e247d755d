#include "cmd/oshd/settings.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/memory.h"
#include "ipc/varlink.h"

#define FILE_BYTES_MAX (1UL << 20)

DEFINE_CLEANUP(X509 *, X509_free)
DEFINE_CLEANUP(BIO *, BIO_free)

struct trusted_file {
    char *text;
    size_t size;
    bool others_can_read;
};

static void trusted_file_clear(struct trusted_file *file)
{
    if (file->text)
        explicit_bzero(file->text, file->size);
    free(file->text);
}

/* Whoever can write one of these files can read every sandbox's traffic. */
static int trusted_file_read(const char *path, struct trusted_file *file, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return error_system(error, errno, "cannot read %s", path);
    if (!S_ISREG(status.st_mode) || status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)))
        return error_set(error, EPERM, "%s must be a file of root's, writable by root alone", path);
    file->others_can_read = status.st_mode & (S_IRGRP | S_IROTH);
    int r = io_read_all(fd, FILE_BYTES_MAX, &file->text, &file->size);
    return r < 0 ? error_system(error, r, "cannot read %s", path) : 0;
}

/* Written anew, because sandboxes get a copy and the file may hold the CA's key as well. */
static int load_certificates(const char *path, char **certificates, struct error *error)
{
    CLEANUP(trusted_file_clear) struct trusted_file file = {0};
    int r = trusted_file_read(path, &file, error);

    if (r < 0)
        return r;
    CLEANUP(BIO_free_pointer) BIO *in = must(BIO_new_mem_buf(file.text, (int)file.size));
    CLEANUP(BIO_free_pointer) BIO *out = must(BIO_new(BIO_s_mem()));
    for (bool copied = true; copied;) {
        CLEANUP(X509_free_pointer) X509 *certificate = PEM_read_bio_X509(in, NULL, NULL, "");
        copied = certificate && PEM_write_bio_X509(out, certificate);
    }
    bool reached_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    char *data;
    long size = BIO_get_mem_data(out, &data);

    ERR_clear_error();
    if (!reached_end || size == 0)
        return error_set(error, EINVAL, "ca_file %s must hold valid PEM certificates", path);
    *certificates = must(strndup(data, size));
    return 0;
}

int settings_load(const char *directory, struct settings *settings, struct error *error)
{
    AUTO_FREE char *path = xformat("%s/config.json", directory);
    CLEANUP(trusted_file_clear) struct trusted_file file = {0};
    const struct config *config = &settings->config;
    struct error fault;

    /* A link that leads nowhere is a setting that cannot be read. */
    if (lstat(path, &(struct stat){0}) < 0 && errno == ENOENT) {
        settings->text = xstrdup("{}");
        return 0;
    }
    int r = trusted_file_read(path, &file, error);
    if (r < 0)
        return r;
    if (config_parse((struct bytes){file.text, file.size}, &settings->config, &fault) < 0)
        return error_set(error, EINVAL, "%s: %s", path, fault.message);
    if (config->upstream_proxy && config->upstream_proxy->credentials && file.others_can_read)
        return error_set(error, EPERM, "%s holds a password, but others can read it; chmod 600 it",
                         path);
    settings->text = TAKE(file.text);
    return config->ca_file ? load_certificates(config->ca_file, &settings->certificates, error) : 0;
}

static json_t *describe_upstream_proxy(const struct upstream_proxy *proxy)
{
    AUTO_FREE char *url = xformat(strchr(proxy->host, ':') ? "%s://[%s]:%u" : "%s://%s:%u",
                                  proxy->uses_tls ? "https" : "http", proxy->host, proxy->port);

    return json_pack("{s:s, s:b}", "url", url, "has_password", proxy->credentials != NULL);
}

json_t *settings_describe(const struct settings *settings, json_t *status)
{
    const struct config *config = &settings->config;

    json_object_set_new(status, "upstream_proxy",
                        config->upstream_proxy ? describe_upstream_proxy(config->upstream_proxy)
                                               : json_null());
    json_object_set_new(status, "ca_file",
                        config->ca_file ? json_printable(config->ca_file) : json_null());
    return status;
}
