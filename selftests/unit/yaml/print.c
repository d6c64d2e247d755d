#include "policy/files.h"
#include "policy_text.h"

TEST(printed_policy_is_plain_ascii_and_reads_back_the_same)
{
    AUTO_POLICY file = load(RULES(RULE_FOR("'<<'", "/**", "host: '*.a.test', port: '443'") RULE_FOR(
        "'true'", "/a: #b",
        API "allow_encoded_slash: false") "  \"caf\\xe9\\u202e\\x9b\": {name: 'null', binaries: "
                                          "[], endpoints: }\n"));
    AUTO_FREE char *text = NULL;
    struct error error;
    size_t size;
    FILE *stream = must(open_memstream(&text, &size));

    assert_int_equal(policy_document_print(file.document, stream, &error), 0);
    fclose(stream);
    for (size_t i = 0; i < size; i++)
        assert_true(text[i] == '\n' || (text[i] >= ' ' && text[i] <= '~'));
    AUTO_POLICY again = load(text);
    assert_true(json_equal(file.document, again.document));
}

TEST(unbinding_gives_back_what_was_written)
{
    AUTO_POLICY file = load(RULES(RULE_FOR("a", "/sandbox/tool", API) RULE_FOR(
        "b", "/none/tool",
        API)) "osh: {files: {by_binary: [{binaries: [~/tool], read_only: [/none]}]}}");
    json_auto_t *written = json_deep_copy(file.document);
    json_auto_t *unbound = policy_document_bind(
        file.document, &(struct places){.workdir = "/none/work", .home = "/none/home"}, NULL);

    assert_false(json_equal(file.document, written));
    assert_int_equal(json_object_size(json_object_get(unbound, "network_policies")), 1);
    policy_document_unbind(file.document, unbound);
    assert_true(json_equal(file.document, written));
}
