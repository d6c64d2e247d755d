/* Hosts, ports and address ranges. */
#include "base/text.h"
#include "policy/endpoint.h"
#include "policy/host.h"
#include "policy/schema.h"

static int check_host(const struct reader *reader, const struct node *node, void *value)
{
    char **written = value;
    char *host = pool_adopt(reader->pool, host_normalize(*written));
    bool is_wildcard = strchr(host, '*');
    const char *problem = host_problem(host);

    if (!problem && is_wildcard)
        problem = host_wildcard_problem(host);
    if (problem)
        return node_refuse(reader, node, NULL, "bad host \"%.300s\": %s", *written, problem);
    if (is_wildcard && host_wildcard_spans_domains(host))
        node_warn(reader, node, NULL, "anyone can register a domain that \"%s\" matches", host);
    *written = host;
    return 0;
}

const struct type host_type = {TEXT, .check = check_host};

static int read_host_glob(const struct reader *reader, const struct node *node,
                          const struct type *type, void *out)
{
    const char *text = node_text(reader, node);

    (void)type;
    if (!text)
        return -EINVAL;
    char *host = pool_adopt(reader->pool, host_normalize(text));
    const char *problem = host_problem(host);
    if (problem)
        return node_refuse(reader, node, NULL, "bad host \"%.300s\": %s", text, problem);
    return node_compile_glob(reader, node, host, GLOB_HOST, out);
}

const struct type host_globs_type = {
    LIST_OF(TYPE(.read = read_host_glob, .size = sizeof(struct glob)))};

static int compare_ports(const void *a, const void *b)
{
    return *(const uint16_t *)a - *(const uint16_t *)b;
}

static int sort_ports(const struct reader *reader, const struct node *node, void *value)
{
    (void)reader, (void)node;
    list_make_set(value, sizeof(uint16_t), compare_ports);
    return 0;
}

const struct type ports_type = {LIST_OF(TYPE(INTEGER(uint16_t, 1, UINT16_MAX))),
                                .check = sort_ports};

/* "port" is stored as a list of one, unless it is zero or "ports" is there too. */
static int read_single_port(const struct reader *reader, const struct node *node,
                            const struct type *type, void *out)
{
    uint16_t *port = pool_alloc(reader->pool, 1, sizeof(*port));

    TRY(read_value(reader, node, type->item, port));
    if (*port && node_has(node->parent, "ports"))
        node_warn(reader, node, NULL, "\"port\" is ignored, because \"ports\" is there too");
    else if (*port)
        memcpy(out, &(struct list){port, 1}, sizeof(struct list));
    return 0;
}

const struct type single_port_type = {.read = read_single_port,
                                      .item = TYPE(INTEGER(uint16_t, 0, UINT16_MAX))};

static int read_range(const struct reader *reader, const struct node *node, const struct type *type,
                      void *out)
{
    const char *text = node_text(reader, node);
    struct address_range *range = out;

    (void)type;
    if (!text)
        return -EINVAL;
    if (!address_range_parse(text, range))
        return node_refuse(reader, node, NULL,
                           "\"%.100s\" is not an address, or a range such as 10.1.0.0/16", text);
    if (range_meets_blocked(range))
        return node_refuse(reader, node, NULL,
                           "\"%s\" takes in loopback, link-local or unspecified addresses, which "
                           "are always blocked",
                           text);
    if (range->prefix < (address_is_ipv4(&range->base) ? 96 + 16 : 16))
        node_warn(reader, node, NULL, "\"%s\" is wider than a /16", text);
    return 0;
}

static int compare_ranges(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct address_range));
}

static int sort_ranges(const struct reader *reader, const struct node *node, void *value)
{
    (void)reader, (void)node;
    list_make_set(value, sizeof(struct address_range), compare_ranges);
    return 0;
}

const struct type allowed_ips_type = {
    LIST_OF(TYPE(.read = read_range, .size = sizeof(struct address_range))), .check = sort_ranges};
