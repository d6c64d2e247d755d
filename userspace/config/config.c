#include "config/config.h"

#include <ctype.h>
#include <jansson.h>

#include "base/memory.h"
#include "base/text.h"
#include "policy/host.h"

#define CREDENTIAL_BYTES_MAX 1024

struct draft {
    struct config config;
    const json_t *upstream_proxy;
    const char *user, *password;
};

struct key {
    const char *name;
    bool (*take)(struct draft *draft, const json_t *value);
    const char *wanted;
};

static char *host_of(const char *text)
{
    AUTO_FREE char *host = host_normalize(text);

    return strchr(host, '*') || host_problem(host) ? NULL : TAKE(host);
}

static bool take_host(struct draft *draft, const json_t *value)
{
    draft->config.upstream_proxy->host = host_of(json_string_value(value) ?: "");
    return draft->config.upstream_proxy->host;
}

static bool take_port(struct draft *draft, const json_t *value)
{
    json_int_t port = json_integer_value(value);

    draft->config.upstream_proxy->port = port;
    return port > 0 && port <= UINT16_MAX;
}

static bool take_scheme(struct draft *draft, const json_t *value)
{
    const char *scheme = json_string_value(value) ?: "";

    draft->config.upstream_proxy->uses_tls = streq(scheme, "https");
    return draft->config.upstream_proxy->uses_tls || streq(scheme, "http");
}

static int is_not_control(int byte)
{
    return !iscntrl(byte);
}

static bool is_credential(const char *text)
{
    return text && strlen(text) <= CREDENTIAL_BYTES_MAX &&
           bytes_all(bytes_of(text), is_not_control);
}

static bool take_user(struct draft *draft, const json_t *value)
{
    draft->user = json_string_value(value);
    return is_credential(draft->user) && !strchr(draft->user, ':');
}

static bool take_password(struct draft *draft, const json_t *value)
{
    draft->password = json_string_value(value);
    return is_credential(draft->password);
}

static bool take_bypass(struct draft *draft, const json_t *value)
{
    struct upstream_proxy *proxy = draft->config.upstream_proxy;

    for (size_t i = 0; i < json_array_size(value); i++) {
        const char *text = json_string_value(json_array_get(value, i)) ?: "";
        struct address_range range;

        if (address_range_parse(text, &range)) {
            *APPEND(proxy->bypass_ranges, proxy->bypass_range_count) = range;
            continue;
        }
        char *domain = host_of(text);
        if (!domain)
            return false;
        *APPEND(proxy->bypass_domains, proxy->bypass_domain_count) = domain;
    }
    return json_is_array(value);
}

static bool take_upstream_proxy(struct draft *draft, const json_t *value)
{
    draft->upstream_proxy = value;
    return json_is_object(value);
}

static bool take_ca_file(struct draft *draft, const json_t *value)
{
    draft->config.ca_file = xstrdup(json_string_value(value) ?: "");
    return draft->config.ca_file[0] == '/';
}

static const struct key top_keys[] = {
    {"upstream_proxy", take_upstream_proxy, "an object"},
    {"ca_file", take_ca_file, "an absolute path"},
    {0},
};

static const struct key upstream_proxy_keys[] = {
    {"host", take_host, "a name or an address, with no scheme or port"},
    {"port", take_port, "a number from 1 to 65535"},
    {"scheme", take_scheme, "\"http\" or \"https\""},
    {"user", take_user, "up to 1024 bytes of text, with no colon or control character"},
    {"password", take_password, "up to 1024 bytes of text, with no control character"},
    {"bypass", take_bypass, "a list of domains (no wildcard or leading dot), addresses and ranges"},
    {0},
};

static int refuse_key(const char *prefix, const char *name, const struct key *keys,
                      struct error *error)
{
    CLEANUP(buffer_free) struct buffer known = {0};

    for (const struct key *key = keys; key->name; key++) {
        buffer_add_text(&known, key == keys ? "" : ", ");
        buffer_add_text(&known, key->name);
    }
    return error_set(error, EINVAL, "unknown key \"%s%.64s\"; the keys are %.*s", prefix, name,
                     (int)buffer_size(&known), buffer_bytes(&known).data);
}

static int take_object(struct draft *draft, const json_t *object, const char *prefix,
                       const struct key *keys, struct error *error)
{
    const char *name;
    json_t *value;

    json_object_foreach ((json_t *)object, name, value) {
        const struct key *key = keys;
        while (key->name && !streq(key->name, name))
            key++;
        if (!key->name)
            return refuse_key(prefix, name, keys, error);
        if (!key->take(draft, value))
            return error_set(error, EINVAL, "%s%s must be %s", prefix, name, key->wanted);
    }
    return 0;
}

static int read_upstream_proxy(struct draft *draft, struct error *error)
{
    struct upstream_proxy *proxy = draft->config.upstream_proxy = xcalloc(1, sizeof(*proxy));
    int r =
        take_object(draft, draft->upstream_proxy, "upstream_proxy.", upstream_proxy_keys, error);

    if (r < 0)
        return r;
    if (!proxy->host || !proxy->port)
        return error_set(error, EINVAL, "upstream_proxy needs a host and a port");
    if (!draft->user != !draft->password)
        return error_set(error, EINVAL, "upstream_proxy needs both user and password, or neither");
    if (draft->user)
        proxy->credentials = xformat("%s:%s", draft->user, draft->password);
    return 0;
}

int config_parse(struct bytes text, struct config *config, struct error *error)
{
    json_error_t syntax;
    json_auto_t *document = json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &syntax);
    struct draft draft = {0};

    /* The library's own message quotes the text near the fault. */
    if (!document)
        return error_set(error, EINVAL, "%s at line %d, column %d",
                         json_error_code(&syntax) == json_error_duplicate_key ? "a repeated key"
                                                                              : "invalid JSON",
                         syntax.line, syntax.column);
    if (!json_is_object(document))
        return error_set(error, EINVAL, "it must hold a JSON object");

    int r = take_object(&draft, document, "", top_keys, error);
    if (r == 0 && draft.upstream_proxy)
        r = read_upstream_proxy(&draft, error);
    if (r < 0)
        config_clear(&draft.config);
    else
        *config = draft.config;
    return r;
}

void config_clear(struct config *config)
{
    upstream_proxy_free(TAKE(config->upstream_proxy));
    free(TAKE(config->ca_file));
}
