#include "policy/update_words.h"

#include <ctype.h>

#include "base/text.h"
#include "policy/host.h"
#include "policy/node.h"
#include "policy/update.h"

int place_parse(const char *text, struct place *place, struct error *error)
{
    json_auto_t *as_json = json_string(text);
    const char *colon = strchr(text[0] == '[' ? strchrnul(text, ']') : text, ':');
    const char *end = colon ? strchrnul(colon + 1, ':') : NULL;
    AUTO_FREE char *digits = colon ? must(strndup(colon + 1, end - colon - 1)) : NULL;
    uint64_t port;

    if (!as_json)
        return error_set(error, EILSEQ, "this is not UTF-8");
    if (!digits || colon == text || !text_to_number(digits, UINT16_MAX, &port) || port == 0)
        return error_set(error, EINVAL, "start with HOST:PORT, with no scheme or path");
    AUTO_FREE char *host = must(strndup(text, colon - text));
    *place = (struct place){host_normalize(host), port, *end ? end + 1 : NULL};
    return 0;
}

void place_clear(struct place *place)
{
    free(place->host);
}

static int add_option(json_t *endpoint, const char *option, struct error *error)
{
    static const struct {
        const char *option, *key;
    } switches[] = {
        {"allow-uninspected-credentials", "allow_uninspected_credentials"},
        {"websocket-credential-rewrite", "websocket_credential_rewrite"},
        {"request-body-credential-rewrite", "request_body_credential_rewrite"},
    };
    const char *range = text_after(option, "allowed-ip=");

    if (range)
        return json_array_append_new(document_list(endpoint, "allowed_ips"), json_string(range));
    for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
        if (streq(option, switches[i].option))
            return json_object_set_new(endpoint, switches[i].key, json_true());
    }
    return error_set(error, EINVAL,
                     "unknown option \"%s\"; there are allowed-ip=CIDR, %s, %s and %s", option,
                     switches[0].option, switches[1].option, switches[2].option);
}

int place_to_endpoint(const struct place *place, json_t **endpoint, struct error *error)
{
    static const char *const keys[] = {"access", "protocol", "enforcement"};
    json_auto_t *made = must(json_pack("{s:s, s:i}", "host", place->host, "port", place->port));
    AUTO_FREE char *copy = xstrdup(place->rest ?: "");
    char *rest = copy;

    for (size_t i = 0; rest && i < ARRAY_SIZE(keys); i++) {
        const char *word = strsep(&rest, ":");
        if (*word)
            json_object_set_new(made, keys[i], json_string(word));
    }
    while (rest && *rest)
        TRY(add_option(made, strsep(&rest, ","), error));
    *endpoint = TAKE(made);
    return 0;
}

int place_to_matcher(const struct place *place, json_t **matcher, struct error *error)
{
    const char *colon = place->rest ? strchr(place->rest, ':') : NULL;

    if (!colon || colon == place->rest || (colon[1] != '/' && !streq(colon + 1, "**")))
        return error_set(error, EINVAL, "write HOST:PORT:METHOD:/PATH");
    *matcher = must(json_pack("{s:s%, s:s}", "method", place->rest, (size_t)(colon - place->rest),
                              "path", colon + 1));
    return 0;
}

char *place_rule_name(const struct place *place)
{
    char *name = xformat("allow_%.200s_%u", place->host, place->port);

    for (char *at = name; *at; at++) {
        if (!isalnum((unsigned char)*at))
            *at = '_';
    }
    return name;
}
