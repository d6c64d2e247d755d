/* Servers' lexers disagree on where some comments and strings end. Those are refused. */
#include "policy/graphql_lexer.h"

#include <ctype.h>

#include "policy/utf8.h"

#define BLOCK_QUOTE "\"\"\""

static int is_source_byte(int byte)
{
    return byte >= ' ' || byte == '\t' || byte == '\n' || byte == '\r';
}

static int is_ignored(int byte)
{
    return byte <= ' ' || byte == ',';
}

static int is_within_line(int byte)
{
    return byte != '\n' && byte != '\r';
}

static int is_name_byte(int byte)
{
    return byte < 0x80 && (isalnum(byte) || byte == '_');
}

static int is_plain_in_block(int byte)
{
    return byte != '"' && byte != '\\';
}

static int is_plain_in_string(int byte)
{
    return is_plain_in_block(byte) && is_within_line(byte);
}

static bool skip(struct bytes *rest, const char *prefix)
{
    return bytes_start_with(*rest, prefix) && bytes_skip(rest, strlen(prefix));
}

static bool skip_one_of(struct bytes *rest, const char *choices)
{
    for (; *choices; choices++)
        if (skip(rest, (char[]){*choices, '\0'}))
            return true;
    return false;
}

const char *graphql_check_characters(struct bytes document)
{
    if (!bytes_all(document, is_source_byte))
        return "has a control character";
    return text_is_utf8(document) ? NULL : "is not UTF-8";
}

static const char *skip_comment(struct bytes *rest)
{
    struct bytes comment = bytes_take_while(rest, is_within_line);

    if ((bytes_start_with(*rest, "\r") && !bytes_start_with(*rest, "\r\n")) ||
        bytes_contain(comment, bytes_of("\xc2\x85")) ||
        bytes_contain(comment, bytes_of("\u2028")) || bytes_contain(comment, bytes_of("\u2029")))
        return "has a comment with a line break other than LF or CRLF";
    return NULL;
}

static const char *skip_block_string(struct bytes *rest)
{
    for (;;) {
        bytes_take_while(rest, is_plain_in_block);
        if (skip(rest, BLOCK_QUOTE))
            return bytes_start_with(*rest, "\"") ? "has a quote right after a block string" : NULL;
        if (bytes_start_with(*rest, "\\\\" BLOCK_QUOTE))
            return "has two backslashes before a block quote";
        if (!skip(rest, "\\" BLOCK_QUOTE) && !bytes_skip(rest, 1))
            return "has a string that does not end";
    }
}

static bool skip_escape(struct bytes *rest)
{
    struct bytes digits;

    if (skip(rest, "u{"))
        return bytes_take_while(rest, isxdigit).size > 0 && skip(rest, "}");
    if (skip(rest, "u"))
        return bytes_take(rest, 4, &digits) && bytes_all(digits, isxdigit);
    return skip_one_of(rest, "\"\\/bfnrt");
}

static const char *skip_string(struct bytes *rest)
{
    for (;;) {
        bytes_take_while(rest, is_plain_in_string);
        if (skip(rest, "\""))
            return NULL;
        if (!skip(rest, "\\"))
            return "has a string that does not end";
        if (!skip_escape(rest))
            return "has a bad escape in a string";
    }
}

static bool skip_number(struct bytes *rest)
{
    skip(rest, "-");
    if (!skip(rest, "0") && bytes_take_while(rest, isdigit).size == 0)
        return false;
    if (skip(rest, ".") && bytes_take_while(rest, isdigit).size == 0)
        return false;
    if (skip_one_of(rest, "eE")) {
        skip_one_of(rest, "+-");
        if (bytes_take_while(rest, isdigit).size == 0)
            return false;
    }
    return !skip(rest, ".") && bytes_take_while(rest, is_name_byte).size == 0;
}

const char *graphql_take_token(struct bytes *rest, struct graphql_token *token)
{
    *token = (struct graphql_token){GRAPHQL_END, bytes_of("")};
    for (bytes_take_while(rest, is_ignored); skip(rest, "#"); bytes_take_while(rest, is_ignored)) {
        const char *problem = skip_comment(rest);
        if (problem)
            return problem;
    }

    struct bytes start = *rest;
    size_t first;
    if (!bytes_take_number(&start, 1, &first))
        return NULL;
    token->kind = GRAPHQL_LITERAL;
    if (skip(rest, BLOCK_QUOTE))
        return skip_block_string(rest);
    if (skip(rest, "\""))
        return skip_string(rest);
    if (first == '-' || isdigit((int)first))
        return skip_number(rest) ? NULL : "has a malformed number";

    if (is_name_byte((int)first))
        *token = (struct graphql_token){GRAPHQL_NAME, bytes_take_while(rest, is_name_byte)};
    else if (bytes_start_with(*rest, "..."))
        *token = (struct graphql_token){GRAPHQL_PUNCTUATOR, bytes_take_at_most(rest, 3)};
    else if (strchr("!$():=@[]{}", (int)first))
        *token = (struct graphql_token){GRAPHQL_PUNCTUATOR, bytes_take_at_most(rest, 1)};
    else
        return "has a character that GraphQL allows only in strings";
    return NULL;
}
