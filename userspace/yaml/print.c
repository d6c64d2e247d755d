/* A document as YAML, through libyaml's emitter. */
#include <ctype.h>
#include <strings.h>
#include <yaml.h>

#include "base/text.h"
#include "yaml/policy_file.h"

/* Whether some YAML reader could take the bare text for a number, a time, a boolean or null. */
static bool needs_quotes(const char *text)
{
    static const char *const words[] = {"true", "false", "null", "yes", "no",
                                        "on",   "off",   "y",    "n"};

    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (strcasecmp(text, words[i]) == 0)
            return true;
    }
    return !isalpha((unsigned char)*text) && *text != '/';
}

static int add_scalar(yaml_document_t *yaml, const char *text, bool is_quoted)
{
    return yaml_document_add_scalar(yaml, NULL, (const yaml_char_t *)text, -1,
                                    is_quoted ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                                              : YAML_ANY_SCALAR_STYLE);
}

/* These return the node's number, or 0. */
static int add_node(yaml_document_t *yaml, json_t *value);

static int add_mapping(yaml_document_t *yaml, json_t *object)
{
    int node = yaml_document_add_mapping(yaml, NULL, YAML_BLOCK_MAPPING_STYLE);
    const char *key;
    json_t *value;

    json_object_foreach (object, key, value) {
        int name = node ? add_scalar(yaml, key, needs_quotes(key)) : 0;
        int item = name ? add_node(yaml, value) : 0;
        if (!item || !yaml_document_append_mapping_pair(yaml, node, name, item))
            return 0;
    }
    return node;
}

static int add_sequence(yaml_document_t *yaml, json_t *array)
{
    int node = yaml_document_add_sequence(yaml, NULL, YAML_BLOCK_SEQUENCE_STYLE);

    for (size_t i = 0; node && i < json_array_size(array); i++) {
        int item = add_node(yaml, json_array_get(array, i));
        if (!item || !yaml_document_append_sequence_item(yaml, node, item))
            return 0;
    }
    return node;
}

static int add_node(yaml_document_t *yaml, json_t *value)
{
    if (json_is_object(value))
        return add_mapping(yaml, value);
    if (json_is_array(value))
        return add_sequence(yaml, value);
    if (json_is_string(value))
        return add_scalar(yaml, json_string_value(value), needs_quotes(json_string_value(value)));

    AUTO_FREE char *text = must(json_dumps(value, JSON_ENCODE_ANY));
    return add_scalar(yaml, text, false);
}

int policy_document_print(json_t *document, FILE *stream, struct error *error)
{
    CLEANUP(yaml_document_delete) yaml_document_t yaml = {0};
    CLEANUP(yaml_emitter_delete) yaml_emitter_t emitter = {0};

    if (!yaml_emitter_initialize(&emitter) ||
        !yaml_document_initialize(&yaml, NULL, NULL, NULL, true, true) ||
        !add_node(&yaml, document))
        return error_set(error, ENOMEM, "cannot turn the policy into YAML");
    yaml_emitter_set_output_file(&emitter, stream);
    yaml_emitter_set_width(&emitter, -1);
    if (!yaml_emitter_dump(&emitter, &yaml) || !yaml_emitter_flush(&emitter))
        return error_set(error, EIO, "cannot write the policy: %s", emitter.problem);
    return 0;
}
