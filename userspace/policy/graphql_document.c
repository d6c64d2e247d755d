#include "policy/graphql_document.h"

#include "policy/graphql_lexer.h"

/* A field at the root of a definition, or a fragment's spread at any depth. */
struct selection {
    struct bytes name;
    bool is_spread, is_at_root;
};

struct definition {
    enum operation_type type; /* OPERATION_NONE for a fragment */
    struct bytes name;
    size_t first_selection, end_selection;
    bool is_being_checked, is_checked, is_expanded;
};

/* After the first problem every token is GRAPHQL_END, which stops each loop below. */
struct parser {
    struct bytes rest;
    struct graphql_token token;
    size_t token_count, depth;
    const char *problem;

    struct definition *definitions;
    size_t definition_count;
    struct selection *selections;
    size_t selection_count;
};

const char *graphql_type_name(enum operation_type type)
{
    static const char *const names[] = {
        [OPERATION_NONE] = "fragment",
        [OPERATION_QUERY] = "query",
        [OPERATION_MUTATION] = "mutation",
        [OPERATION_SUBSCRIPTION] = "subscription",
    };

    return names[type];
}

int graphql_compare_names(struct bytes one, struct bytes other)
{
    if (one.size != other.size)
        return one.size < other.size ? -1 : 1;
    return one.size > 0 ? memcmp(one.data, other.data, one.size) : 0;
}

static void parser_clear(struct parser *parser)
{
    free(parser->definitions);
    free(parser->selections);
}

static void fail(struct parser *parser, const char *problem)
{
    parser->problem = parser->problem ?: problem;
    parser->token = (struct graphql_token){GRAPHQL_END, bytes_of("")};
}

static void advance(struct parser *parser)
{
    const char *problem = parser->problem ?: graphql_take_token(&parser->rest, &parser->token);

    if (problem)
        fail(parser, problem);
    else if (parser->token.kind != GRAPHQL_END && ++parser->token_count > GRAPHQL_TOKENS_MAX)
        fail(parser, "has more than 20000 tokens");
}

static bool is_at(const struct parser *parser, const char *text)
{
    return graphql_compare_names(parser->token.text, bytes_of(text)) == 0;
}

static bool take(struct parser *parser, const char *text)
{
    if (!is_at(parser, text))
        return false;
    advance(parser);
    return true;
}

static void expect(struct parser *parser, const char *text, const char *problem)
{
    if (!take(parser, text))
        fail(parser, problem);
}

static struct bytes expect_name(struct parser *parser)
{
    struct bytes name = parser->token.text;

    if (parser->token.kind != GRAPHQL_NAME)
        fail(parser, parser->token.kind == GRAPHQL_END ? "ends too early" : "lacks a name");
    advance(parser);
    return name;
}

/* Every recursion of the grammar passes through here. */
static bool enter(struct parser *parser, const char *bracket)
{
    if (!take(parser, bracket))
        return false;
    if (++parser->depth > GRAPHQL_NESTING_MAX)
        fail(parser, "nests more than 128 deep");
    return !parser->problem;
}

static bool leave(struct parser *parser, const char *bracket)
{
    if (!parser->problem && !take(parser, bracket))
        return false;
    parser->depth--;
    return true;
}

static void parse_value(struct parser *parser);

static void parse_named_value(struct parser *parser)
{
    expect_name(parser);
    expect(parser, ":", "lacks a \":\" before a value");
    parse_value(parser);
}

static void parse_value(struct parser *parser)
{
    if (enter(parser, "[")) {
        while (!leave(parser, "]"))
            parse_value(parser);
    } else if (enter(parser, "{")) {
        while (!leave(parser, "}"))
            parse_named_value(parser);
    } else if (take(parser, "$")) {
        expect_name(parser);
    } else if (parser->token.kind == GRAPHQL_NAME || parser->token.kind == GRAPHQL_LITERAL) {
        advance(parser);
    } else {
        fail(parser, "lacks a value");
    }
}

static void parse_parenthesized(struct parser *parser, void (*parse_item)(struct parser *))
{
    if (!enter(parser, "("))
        return;
    do
        parse_item(parser);
    while (!leave(parser, ")"));
}

static void parse_directives(struct parser *parser)
{
    while (take(parser, "@")) {
        expect_name(parser);
        parse_parenthesized(parser, parse_named_value);
    }
}

static void parse_type(struct parser *parser)
{
    if (enter(parser, "[")) {
        parse_type(parser);
        if (!leave(parser, "]"))
            fail(parser, "lacks a \"]\" after a type");
    } else {
        expect_name(parser);
    }
    take(parser, "!");
}

static void parse_variable(struct parser *parser)
{
    expect(parser, "$", "lacks a \"$\" before a variable");
    expect_name(parser);
    expect(parser, ":", "lacks a \":\" before a type");
    parse_type(parser);
    if (take(parser, "="))
        parse_value(parser);
    parse_directives(parser);
}

static void parse_selections(struct parser *parser, bool is_at_root);

static void parse_field(struct parser *parser, bool is_at_root)
{
    struct bytes name = expect_name(parser);

    if (take(parser, ":"))
        name = expect_name(parser);
    if (is_at_root)
        *APPEND(parser->selections, parser->selection_count) =
            (struct selection){name, .is_at_root = true};
    parse_parenthesized(parser, parse_named_value);
    parse_directives(parser);
    if (is_at(parser, "{"))
        parse_selections(parser, false);
}

static void parse_spread(struct parser *parser, bool is_at_root)
{
    bool is_inline = parser->token.kind != GRAPHQL_NAME || is_at(parser, "on");

    if (!is_inline)
        *APPEND(parser->selections, parser->selection_count) =
            (struct selection){expect_name(parser), true, is_at_root};
    else if (take(parser, "on"))
        expect_name(parser);
    parse_directives(parser);
    if (is_inline)
        parse_selections(parser, is_at_root);
}

static void parse_selections(struct parser *parser, bool is_at_root)
{
    if (!enter(parser, "{")) {
        fail(parser, "lacks a \"{\" before its fields");
        return;
    }
    do {
        if (take(parser, "..."))
            parse_spread(parser, is_at_root);
        else
            parse_field(parser, is_at_root);
    } while (!leave(parser, "}"));
}

static void parse_heading(struct parser *parser, struct definition *definition)
{
    if (take(parser, "fragment")) {
        if (is_at(parser, "on"))
            fail(parser, "has a fragment with no name");
        definition->name = expect_name(parser);
        expect(parser, "on", "has a fragment with no \"on\"");
        expect_name(parser);
        return;
    }
    for (enum operation_type type = OPERATION_QUERY; type <= OPERATION_SUBSCRIPTION; type++) {
        if (!take(parser, graphql_type_name(type)))
            continue;
        definition->type = type;
        if (parser->token.kind == GRAPHQL_NAME)
            definition->name = expect_name(parser);
        parse_parenthesized(parser, parse_variable);
        return;
    }
    fail(parser, "holds something other than operations and fragments");
}

static void parse_definition(struct parser *parser)
{
    struct definition definition = {.name = bytes_of(""),
                                    .first_selection = parser->selection_count};

    if (is_at(parser, "{"))
        definition.type = OPERATION_QUERY;
    else
        parse_heading(parser, &definition);
    parse_directives(parser);
    parse_selections(parser, true);
    definition.end_selection = parser->selection_count;
    *APPEND(parser->definitions, parser->definition_count) = definition;
}

/* Operations have one space of names, and fragments another. */
static int compare_definitions(const void *left, const void *right)
{
    const struct definition *one = left, *other = right;

    return (one->type == OPERATION_NONE) - (other->type == OPERATION_NONE)
               ?: graphql_compare_names(one->name, other->name);
}

static struct definition *find_fragment(const struct parser *parser, struct bytes name)
{
    return bsearch(&(struct definition){.name = name}, parser->definitions,
                   parser->definition_count, sizeof(struct definition), compare_definitions);
}

/* Visits each definition once. The limit on tokens keeps a chain of spreads below 2,500. */
static void check_spreads(struct parser *parser, struct definition *definition)
{
    if (definition->is_being_checked)
        fail(parser, "has a fragment that includes itself");
    if (definition->is_checked || parser->problem)
        return;
    definition->is_being_checked = true;
    for (size_t i = definition->first_selection; i < definition->end_selection; i++) {
        if (!parser->selections[i].is_spread)
            continue;
        struct definition *fragment = find_fragment(parser, parser->selections[i].name);
        if (fragment)
            check_spreads(parser, fragment);
        else
            fail(parser, "uses a fragment that it does not define");
    }
    definition->is_being_checked = false;
    definition->is_checked = true;
}

static void check_definitions(struct parser *parser)
{
    struct definition *definitions = parser->definitions;

    qsort(definitions, parser->definition_count, sizeof(*definitions), compare_definitions);
    for (size_t i = 0; i < parser->definition_count; i++) {
        if (i > 0 && compare_definitions(&definitions[i - 1], &definitions[i]) == 0)
            fail(parser, "gives two operations, or two fragments, the same name");
        check_spreads(parser, &definitions[i]);
    }
}

/* A second spread of one fragment adds no field, so the work is linear. */
static void expand(const struct parser *parser, struct definition *definition,
                   struct graphql_operation *operation)
{
    if (definition->is_expanded)
        return;
    definition->is_expanded = true;
    for (size_t i = definition->first_selection; i < definition->end_selection; i++) {
        const struct selection *selection = &parser->selections[i];
        if (!selection->is_spread)
            *APPEND(operation->fields, operation->field_count) = selection->name;
        else if (selection->is_at_root)
            expand(parser, find_fragment(parser, selection->name), operation);
    }
}

static const char *pick(const struct parser *parser, struct bytes name,
                        struct graphql_operation *operation)
{
    struct definition *picked = NULL;
    size_t count = 0;
    bool has_unnamed = false;

    for (size_t i = 0; i < parser->definition_count; i++) {
        struct definition *definition = &parser->definitions[i];
        if (definition->type == OPERATION_NONE)
            continue;
        count++;
        has_unnamed |= definition->name.size == 0;
        if (name.size == 0 || graphql_compare_names(name, definition->name) == 0)
            picked = definition;
    }
    if (count > 1 && (has_unnamed || name.size == 0))
        return "has several operations, so each needs a name, and operationName must pick one";
    if (!picked)
        return count > 0 ? "has no operation that operationName names" : "has no operation";
    *operation = (struct graphql_operation){picked->type, picked->name, .has_siblings = count > 1};
    expand(parser, picked, operation);
    return NULL;
}

const char *graphql_parse(struct bytes document, struct bytes name,
                          struct graphql_operation *operation)
{
    CLEANUP(parser_clear) struct parser parser = {.rest = document};

    parser.problem = graphql_check_characters(document);
    if (bytes_start_with(document, "\ufeff"))
        bytes_skip(&parser.rest, strlen("\ufeff"));
    advance(&parser);
    if (parser.token.kind == GRAPHQL_END)
        fail(&parser, "is empty");
    do
        parse_definition(&parser);
    while (parser.token.kind != GRAPHQL_END);
    if (!parser.problem)
        check_definitions(&parser);
    return parser.problem ?: pick(&parser, name, operation);
}

void graphql_operation_clear(struct graphql_operation *operation)
{
    free(operation->fields);
    *operation = (struct graphql_operation){0};
}
