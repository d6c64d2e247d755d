/* Brings a request target into the one form that both the rules and the server get. */
#include <ctype.h>

#include "base/text.h"
#include "policy/network.h"
#include "policy/utf8.h"

#define PATH_LENGTH_MAX 4096
#define ENCODED_SLASH "%2F"

/* Bytes that are yet to be read. Only take and take_decoded move through them. */
struct span {
    const char *bytes;
    size_t length;
};

/* Takes what precedes the first DELIMITER, or everything. The delimiter is dropped. */
static struct span take(struct span *rest, char delimiter, bool *found)
{
    const char *end = memchr(rest->bytes, delimiter, rest->length);
    struct span taken = {rest->bytes, end ? (size_t)(end - rest->bytes) : rest->length};
    size_t used = taken.length + (end ? 1 : 0);

    *rest = (struct span){rest->bytes + used, rest->length - used};
    if (found)
        *found = end;
    return taken;
}

static int hex_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    return isxdigit((unsigned char)digit) ? (digit | 0x20) - 'a' + 10 : -1;
}

/* Takes one byte or one escape from a span that is not empty. Negative for a bad escape. */
static int take_decoded(struct span *rest)
{
    size_t used = rest->bytes[0] == '%' ? 3 : 1;
    int byte = (unsigned char)rest->bytes[0];

    if (used > rest->length)
        return -1;
    if (used > 1) {
        int high = hex_value(rest->bytes[1]), low = hex_value(rest->bytes[2]);
        byte = high < 0 || low < 0 ? -1 : high << 4 | low;
    }
    *rest = (struct span){rest->bytes + used, rest->length - used};
    return byte;
}

static bool is_control(int byte)
{
    return byte < ' ' || byte == 0x7f;
}

static bool stands_for_itself(int byte)
{
    return byte < 0x80 && (isalnum(byte) || strchr("-._~!$&'()*+,=:@", byte));
}

/* Writes the segment anew, without its ";parameters". OUT has room for three times its length. */
static const char *encode_segment(struct span segment, char *out, bool *has_encoded_slash)
{
    bool in_parameters = false;

    while (segment.length > 0) {
        int byte = take_decoded(&segment);
        if (byte < 0)
            return "has a bad % escape";
        if (is_control(byte))
            return "has an encoded control character";
        *has_encoded_slash |= byte == '/';
        in_parameters |= byte == ';';
        if (in_parameters)
            continue;
        if (stands_for_itself(byte)) {
            *out++ = (char)byte;
        } else {
            *out++ = '%';
            *out++ = "0123456789ABCDEF"[byte >> 4];
            *out++ = "0123456789ABCDEF"[byte & 15];
        }
    }
    *out = '\0';
    return NULL;
}

/* A server that decodes the slashes would find a dot segment that the rules never saw. */
static bool hides_dot_segment(const char *segment)
{
    const char *slash = strstr(segment, ENCODED_SLASH);

    for (const char *part = slash ? segment : NULL; part;) {
        size_t dots = strspn(part, ".");
        if ((dots == 1 || dots == 2) && (!part[dots] || text_after(part + dots, ENCODED_SLASH)))
            return true;
        slash = strstr(part, ENCODED_SLASH);
        part = slash ? slash + strlen(ENCODED_SLASH) : NULL;
    }
    return false;
}

static const char *parse_path(struct span rest, struct request_target *target)
{
    char *path = target->path = xcalloc(3 * rest.length + 2, 1);
    size_t used = 0; /* the path so far, which ends in a slash until the last segment is added */

    path[used++] = '/';
    for (bool has_more = true; has_more;) {
        char *segment = path + used;
        const char *problem =
            encode_segment(take(&rest, '/', &has_more), segment, &target->has_encoded_slash);
        if (problem)
            return problem;
        if (hides_dot_segment(segment))
            return "has \".\" or \"..\" beside an encoded slash";
        if (streq(segment, "..")) {
            if (used == 1)
                return "climbs above the root";
            used = (char *)memrchr(path, '/', used - 1) - path + 1;
        } else if (*segment && !streq(segment, ".")) {
            used += strlen(segment);
            if (has_more)
                path[used++] = '/';
        }
    }
    path[used] = '\0';
    return NULL;
}

/* Decodes to *OUT, which it advances. */
static bool decode_query_part(struct span part, char **out, const char **start, size_t *length)
{
    *start = *out;
    while (part.length > 0) {
        bool is_space = part.bytes[0] == '+';
        int byte = take_decoded(&part);
        if (byte < 0)
            return false;
        *(*out)++ = (char)(is_space ? ' ' : byte);
    }
    *length = *out - *start;
    return text_is_utf8((struct bytes){*start, *length});
}

static const char *parse_query(struct span rest, struct request_target *target)
{
    /* One block holds the query as it came and, after that, its decoded parts. */
    target->query = xcalloc(2 * rest.length + 1, 1);
    char *decoded = (char *)mempcpy(target->query, rest.bytes, rest.length) + 1;

    while (rest.length > 0) {
        struct span value = take(&rest, '&', NULL);
        if (value.length == 0)
            continue;
        struct span name = take(&value, '=', NULL);
        struct query_parameter *parameter = APPEND(target->parameters, target->parameter_count);
        if (!decode_query_part(name, &decoded, &parameter->name, &parameter->name_length) ||
            !decode_query_part(value, &decoded, &parameter->value, &parameter->value_length))
            return "has a query with a bad % escape, or one that is not UTF-8";
    }
    return NULL;
}

static const char *parse_target(struct span rest, struct request_target *target)
{
    bool has_query;

    for (size_t i = 0; i < rest.length; i++) {
        unsigned char byte = rest.bytes[i];
        if (byte <= ' ' || byte >= 0x7f || byte == '#')
            return "has a space, a control character, a \"#\" or a byte that is not ASCII";
    }
    if (rest.length == 0 || rest.bytes[0] != '/')
        return "does not start with \"/\"";
    struct span path = take(&rest, '?', &has_query);
    if (path.length > PATH_LENGTH_MAX)
        return "has a path longer than 4096 bytes";
    return parse_path(path, target) ?: has_query ? parse_query(rest, target) : NULL;
}

int request_target_parse(const char *raw, size_t length, struct request_target *target,
                         struct error *error)
{
    struct request_target parsed = {0};
    const char *problem = parse_target((struct span){raw, length}, &parsed);

    if (problem) {
        request_target_clear(&parsed);
        return error_set(error, EINVAL, "the request target %s", problem);
    }
    *target = parsed;
    return 0;
}

void request_target_clear(struct request_target *target)
{
    free(target->path);
    free(target->query);
    free(target->parameters);
    *target = (struct request_target){0};
}
