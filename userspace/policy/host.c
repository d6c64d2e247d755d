#include "policy/host.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/address.h"
#include "base/memory.h"
#include "base/text.h"

#define NAME_LENGTH_MAX 253
#define LABEL_LENGTH_MAX 63
#define DIGITS "0123456789"

struct label {
    const char *text;
    size_t length;
};

char *host_normalize(const char *host)
{
    size_t length = strlen(host);
    bool has_brackets = length > 2 && host[0] == '[' && host[length - 1] == ']';
    AUTO_FREE char *inner = has_brackets ? must(strndup(host + 1, length - 2)) : NULL;
    AUTO_FREE char *name = xstrdup(host);
    struct osh_address address;

    if (length > 1 && name[length - 1] == '.')
        name[length - 1] = '\0';
    if (address_parse(inner ?: name, &address))
        return xstrdup(address_format(&address).text);
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return TAKE(name);
}

/* Takes the last label off the first *LENGTH bytes of HOST. */
static struct label pop_label(const char *host, size_t *length)
{
    const char *dot = memrchr(host, '.', *length);
    const char *start = dot ? dot + 1 : host;
    struct label label = {start, host + *length - start};

    *length = dot ? (size_t)(dot - host) : 0;
    return label;
}

static bool label_is(struct label label, const char *text)
{
    return label.length == strlen(text) && memcmp(label.text, text, label.length) == 0;
}

static bool label_has_star(struct label label)
{
    return memchr(label.text, '*', label.length);
}

const char *host_problem(const char *host)
{
    size_t length = strlen(host);
    struct osh_address address;

    if (address_parse(host, &address))
        return NULL;
    if (strpbrk(host, ":/"))
        return "write the name or address alone, with no scheme, port, path or prefix length";
    if (host[strspn(host, "abcdefghijklmnopqrstuvwxyz" DIGITS "-_.*")])
        return "a name takes letters, digits, \"-\" and \"_\" (write others in their xn-- form)";
    if (length > NAME_LENGTH_MAX)
        return "it is longer than 253 bytes";
    if (length == 0 || host[0] == '.' || host[length - 1] == '.' || strstr(host, ".."))
        return "it has an empty label";

    /* Some resolvers read "127.1" or "010.0.0.1" as an address, and no domain ends in a number. */
    const char *last = pop_label(host, &(size_t){length}).text;
    if (!last[strspn(last, DIGITS)] || (strpbrk(host, DIGITS) && !host[strspn(host, DIGITS ".*")]))
        return "it is neither a name nor a well-formed address (for a range, use allowed_ips)";
    while (length > 0) {
        if (pop_label(host, &length).length > LABEL_LENGTH_MAX)
            return "it has a label longer than 63 bytes";
    }
    return NULL;
}

const char *host_wildcard_problem(const char *host)
{
    size_t label_count = 0, literal_count = 0;

    for (size_t length = strlen(host); length > 0; label_count++) {
        struct label label = pop_label(host, &length);
        if (!label_has_star(label))
            literal_count++;
        else if (label.text != host && !label_is(label, "*"))
            return "after the first label, a wildcard must be a lone \"*\"";
        else if (memmem(label.text, label.length, "**", 2) && !label_is(label, "**"))
            return "\"**\" must be the whole first label";
    }
    if (label_count < 3 || literal_count == 0)
        return "it is too wide; a wildcard needs three labels and a domain, as in *.example.org";
    return NULL;
}

bool host_wildcard_spans_domains(const char *host)
{
    size_t length = strlen(host);
    struct label top = pop_label(host, &length);

    return label_has_star(top) || label_has_star(pop_label(host, &length));
}

static bool is_wild(char c)
{
    return c == '*' || c == '?' || c == '[' || c == ']';
}

bool pattern_ends_agree(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t shorter = MIN(a_length, b_length);
    size_t head = 0, tail = 1;

    for (; head < shorter && !is_wild(a[head]) && !is_wild(b[head]); head++) {
        if (a[head] != b[head])
            return false;
    }
    if (head == shorter && a_length != b_length)
        return is_wild(a_length > b_length ? a[head] : b[head]);
    for (; tail <= shorter && !is_wild(a[a_length - tail]) && !is_wild(b[b_length - tail]);
         tail++) {
        if (a[a_length - tail] != b[b_length - tail])
            return false;
    }
    return true;
}

bool host_patterns_may_meet(const char *a, const char *b)
{
    if (!a || !b)
        return true;

    size_t a_left = strlen(a), b_left = strlen(b);
    while (a_left > 0 && b_left > 0) {
        struct label from_a = pop_label(a, &a_left), from_b = pop_label(b, &b_left);
        if (label_is(from_a, "**") || label_is(from_b, "**"))
            return true;
        if (!pattern_ends_agree(from_a.text, from_a.length, from_b.text, from_b.length))
            return false;
    }
    return a_left == b_left;
}
