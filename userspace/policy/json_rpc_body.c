#include "policy/json_rpc_body.h"

#include <ctype.h>

#include "base/text.h"

static bool refuse(struct decision *refusal, struct decision decision)
{
    *refusal = decision;
    return false;
}

/* Not the parser's own message, which quotes the body: that may hold a secret. */
static const char *describe(const json_error_t *error)
{
    switch (json_error_code(error)) {
    case json_error_duplicate_key:
        return "repeats a key";
    case json_error_null_byte_in_key:
        return "has a NUL in a key";
    case json_error_invalid_utf8:
        return "is not UTF-8";
    case json_error_stack_overflow:
        return "is nested too deeply";
    case json_error_numeric_overflow:
        return "has a number that is out of range";
    case json_error_premature_end_of_input:
        return "ends too early";
    case json_error_end_of_input_expected:
        return "goes on after its end";
    default:
        return "is malformed";
    }
}

bool json_text_read(const struct endpoint *handler, struct bytes text, const char *error_word,
                    json_t **out, struct decision *refusal)
{
    size_t flags =
        JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL;
    json_error_t error;

    /* The parser overlooks a raw NUL after a number or a literal. */
    if (text.size > 0 && memchr(text.data, 0, text.size))
        return refuse(refusal, decision_deny(handler, error_word, "the JSON has a raw NUL byte"));

    json_t *value = json_loadb(text.data ?: "", text.size, flags, &error);
    if (!value)
        return refuse(refusal, decision_deny(handler, error_word, "the JSON %s, at byte %d",
                                             describe(&error), error.position));
    *out = value;
    return true;
}

/* Parsers disagree on quoting within a media type, so every mention of a charset counts. */
static bool names_another_charset(struct bytes type)
{
    for (struct bytes rest = type, word; bytes_take(&rest, strlen("charset"), &word);
         bytes_skip(&type, 1), rest = type) {
        if (!bytes_are(word, "charset"))
            continue;
        struct bytes value = bytes_trim(bytes_take_before(&rest, ";"));
        if (!bytes_are(value, "=utf-8") && !bytes_are(value, "=\"utf-8\"") &&
            !bytes_are(value, "=utf8"))
            return true;
    }
    return false;
}

/* One body can be both JSON and a form, with a different request in each reading. */
static bool is_form(struct bytes type)
{
    struct bytes essence = bytes_trim(bytes_take_before(&type, ";, \t"));

    return bytes_are(essence, "application/x-www-form-urlencoded") ||
           bytes_are(bytes_take_before(&essence, "/"), "multipart");
}

static const char *find_fault_in_head(const struct http_request *request)
{
    struct bytes type = bytes_of("");

    if (!request->has_body)
        return "the request has no body";
    if (request_body_is_encoded(request))
        return "the body has a Content-Encoding; send it uncompressed";
    if (request_find_field(request, "content-type", &type) > 1)
        return "the request has more than one Content-Type";
    if (names_another_charset(type))
        return "the body's charset is not UTF-8";
    if (is_form(type))
        return "the body is labelled as a form or multipart; send Content-Type: application/json";
    return NULL;
}

bool json_body_read(const struct panel *panel, const struct http_request *request,
                    const char *error_word, json_t **out, struct decision *refusal)
{
    const struct endpoint *handler = panel->handler;
    const char *fault = find_fault_in_head(request);

    if (fault)
        return refuse(refusal, decision_deny(handler, error_word, "%s", fault));
    if (!request->body)
        return refuse(refusal, decision_want_body(handler, handler->max_body_bytes));
    if (request->body_is_cut || request->body->size > handler->max_body_bytes)
        return refuse(refusal, decision_deny(handler, "request_too_large",
                                             "the body is over this endpoint's limit of %u bytes",
                                             handler->max_body_bytes));
    return json_text_read(handler, *request->body, error_word, out, refusal);
}

/* Takes one character, as the ASCII letter that Go or Java would fold it to if there is one. */
static int take_folded(const char **key)
{
    static const struct {
        const char *text;
        char letter;
    } foldings[] = {{"\u017f", 's'}, {"\u212a", 'k'}, {"\u0130", 'i'}, {"\u0131", 'i'}};

    for (size_t i = 0; (unsigned char)**key >= 0x80 && i < ARRAY_SIZE(foldings); i++) {
        const char *rest = text_after(*key, foldings[i].text);
        if (rest) {
            *key = rest;
            return foldings[i].letter;
        }
    }
    return tolower((unsigned char)*(*key)++);
}

static bool folds_to(const char *key, const char *name)
{
    while (*key && *name) {
        if (take_folded(&key) != tolower((unsigned char)*name++))
            return false;
    }
    return !*key && !*name;
}

bool json_member(const json_t *object, const char *name, const json_t **value)
{
    const char *key;
    json_t *member;

    json_object_foreach ((json_t *)object, key, member) {
        if (folds_to(key, name) && !streq(key, name))
            return false;
    }
    *value = json_object_get(object, name);
    return true;
}

struct decision json_refuse_lookalike(const struct endpoint *handler, const char *error_word,
                                      const char *name)
{
    return decision_deny(handler, error_word,
                         "a key differs from \"%.100s\" only by case, and a server may read it as "
                         "that",
                         name);
}

const char *json_text(const json_t *value)
{
    const char *text = json_string_value(value);

    return text && strlen(text) == json_string_length(value) ? text : NULL;
}
