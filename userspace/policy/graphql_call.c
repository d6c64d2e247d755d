/* Servers differ in which keys they read, and in which wins. So only one reading may be left. */
#include "policy/graphql_call.h"

#include <ctype.h>

#include "base/text.h"
#include "policy/graphql_document.h"
#include "policy/json_rpc_body.h"

#define PERSISTED_QUERY "persistedQuery"

static const char *const call_keys[] = {
    "query", "operationName", "variables", "extensions", "id", "documentId", "queryId", NULL,
};
static const char *const id_keys[] = {"id", "documentId", "queryId", NULL};
static const char *const persisted_keys[] = {"version", "sha256Hash", NULL};

/* With which some server or other picks what to run. */
static const char *const selecting_keys[] = {
    "query",      "operationName", "extensions",    "id",         "documentId", "queryId", "docId",
    "operations", "operationId",   PERSISTED_QUERY, "sha256Hash", NULL,
};

static bool is_one_of(struct bytes key, const char *const *names)
{
    while (*names && graphql_compare_names(key, bytes_of(*names)) != 0)
        names++;
    return *names;
}

/* Frameworks fold case, drop punctuation and read "a[b]" as a member of "a". */
static bool could_select(struct bytes key)
{
    CLEANUP(buffer_free) struct buffer letters = {0};

    for (size_t byte; bytes_take_number(&key, 1, &byte);) {
        if (byte >= 0x80 || byte == 0)
            return true;
        if (isalnum((int)byte))
            buffer_add_number(&letters, 1, byte);
        else if (byte != '_' && byte != '-' && buffer_size(&letters) > 0)
            break;
    }
    for (const char *const *name = selecting_keys; *name; name++)
        if (bytes_are(buffer_bytes(&letters), *name))
            return true;
    return false;
}

static bool has_only(const json_t *object, const char *const *names)
{
    const char *key;
    json_t *value;

    json_object_foreach ((json_t *)object, key, value) {
        if (!is_one_of(bytes_of(key), names))
            return false;
    }
    return json_is_object(object);
}

/* Clients write null for what they leave out. */
static const json_t *given(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);

    return json_is_null(value) ? NULL : value;
}

static bool read_text(const json_t *object, const char *key, const char **text)
{
    const json_t *value = given(object, key);

    *text = json_text(value);
    return !value || *text;
}

static const char *add_id(const json_t *value, struct graphql_call *call)
{
    const char *id = json_text(value);

    if (!id)
        return "a persisted query's hash or id must be a string";
    if (call->id && !streq(call->id, id))
        return "the request names two different persisted queries";
    call->id = id;
    return NULL;
}

static const char *read_extensions(const json_t *extensions, struct graphql_call *call)
{
    const json_t *persisted = given(extensions, PERSISTED_QUERY);
    const char *key;
    json_t *value;

    if (extensions && !json_is_object(extensions))
        return "\"extensions\" must be an object";
    json_object_foreach ((json_t *)extensions, key, value) {
        if (!streq(key, PERSISTED_QUERY) && could_select(bytes_of(key)))
            return "\"extensions\" has a key with which a server may pick another operation";
    }
    if (!persisted)
        return NULL;
    if (!has_only(persisted, persisted_keys))
        return "\"" PERSISTED_QUERY "\" must hold only \"version\" and \"sha256Hash\"";
    return add_id(given(persisted, "sha256Hash"), call);
}

const char *graphql_call_read(const json_t *object, struct graphql_call *call)
{
    const char *name, *problem;

    *call = (struct graphql_call){0};
    if (!has_only(object, call_keys))
        return "a GraphQL request is an object with no keys but query, operationName, variables, "
               "extensions, id, documentId and queryId";
    if (!read_text(object, "query", &call->document) || !read_text(object, "operationName", &name))
        return "\"query\" and \"operationName\" must be strings with no NUL";
    call->operation_name = bytes_of(name ?: "");
    problem = read_extensions(given(object, "extensions"), call);
    for (const char *const *key = id_keys; *key && !problem; key++)
        if (given(object, *key))
            problem = add_id(given(object, *key), call);
    if (call->id && call->document && !*call->document)
        call->document = NULL;
    if (!problem && !call->document && !call->id)
        return "the request has neither a query nor a persisted query's hash or id";
    return problem;
}

const char *graphql_url_read(const struct endpoint *handler, const struct request_target *target,
                             json_t *object)
{
    if (target->query && strchr(target->query, ';'))
        return "the URL's query has a \";\", at which some servers split it; write %3B";
    for (size_t i = 0; i < target->parameter_count; i++) {
        const struct query_parameter *parameter = &target->parameters[i];
        struct bytes name = {parameter->name, parameter->name_length};
        struct bytes text = {parameter->value, parameter->value_length};
        struct decision refusal;
        json_t *value;

        if (!is_one_of(name, call_keys)) {
            if (could_select(name))
                return "the URL has a parameter with which a server may pick another operation";
            continue;
        }
        if (json_object_getn(object, name.data, name.size))
            return "the URL repeats a GraphQL parameter";
        if (!bytes_are(name, "extensions"))
            value = must(json_stringn_nocheck(text.data, text.size));
        else if (!json_text_read(handler, text, INVALID_GRAPHQL, &value, &refusal))
            return "the URL's \"extensions\" is not JSON, or repeats a key";
        if (json_object_setn_new(object, name.data, name.size, value) < 0)
            must(NULL);
    }
    return NULL;
}
