/* The tokens of a GraphQL document. Private to policy/. */
#pragma once

#include "base/bytes.h"

enum graphql_token_kind {
    GRAPHQL_END,
    GRAPHQL_PUNCTUATOR,
    GRAPHQL_NAME,
    GRAPHQL_LITERAL, /* a number or a string */
};

struct graphql_token {
    enum graphql_token_kind kind;
    struct bytes text; /* of a name or a punctuator */
};

/* What is wrong with the characters of a whole document, or NULL. */
const char *graphql_check_characters(struct bytes document);

/* Takes the next token from a checked document. Returns what is wrong with it, or NULL. */
const char *graphql_take_token(struct bytes *rest, struct graphql_token *token);
