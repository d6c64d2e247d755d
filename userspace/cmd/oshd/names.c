#include "cmd/oshd/names.h"

#include <arpa/inet.h>

#include "base/text.h"
#include "kernel/generations.h"
#include "policy/network.h"

#define FIRST_STAND_IN (OSH_STAND_IN_NET + OSH_NAMES_MAX)

static int set_address(void *context, const struct address_range *range, uint16_t port,
                       const struct osh_destination *value)
{
    const struct network_target *target = context;
    struct osh_destination_key key = {OSH_DESTINATION_FIXED_BITS + range->prefix,
                                      target->generation_id, port, range->base};

    return generation_set_destination(target->kernel, &key, value);
}

static int set_server_name(void *context, const char *name, uint16_t port,
                           const struct osh_destination *value)
{
    const struct network_target *target = context;
    struct osh_server_name_key key = {.generation = target->generation_id, .port = port};

    strncpy(key.name, name, sizeof(key.name) - 1);
    return generation_set_server_name(target->kernel, &key, value);
}

#define SINK(target) (&(struct destination_sink){set_address, set_server_name, (void *)(target)})

static size_t first_binding(const struct names *names, const struct osh_address *address)
{
    size_t low = 0, high = names->binding_count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        if (memcmp(&names->bindings[middle].address, address, sizeof(*address)) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct binding *names_of_address(const struct names *names, const struct osh_address *address,
                                       size_t *count)
{
    size_t first = first_binding(names, address);

    *count = 0;
    while (first + *count < names->binding_count &&
           address_equal(&names->bindings[first + *count].address, address))
        ++*count;
    return *count ? &names->bindings[first] : NULL;
}

static int write_address(const struct names *names, const struct network_target *target,
                         const struct osh_address *address, const char *departed)
{
    size_t count;
    const struct binding *bindings = names_of_address(names, address, &count);
    AUTO_FREE const char **texts = xcalloc(count, sizeof(*texts));

    for (size_t i = 0; i < count; i++)
        texts[i] = bindings[i].name;
    return destinations_of_address(&target->source, address, texts, count, departed, SINK(target));
}

int names_write_all(const struct names *names, const struct network_target *target)
{
    int r = destinations_of_policy(&target->source, SINK(target));

    for (size_t i = 0; r == 0 && i < names->known_count; i++)
        r = destinations_of_name(&target->source, names->known[i].text, true, SINK(target));
    for (size_t i = 0; r == 0 && i < names->binding_count; i++) {
        const struct osh_address *address = &names->bindings[i].address;
        if (i == 0 || !address_equal(address, &names->bindings[i - 1].address))
            r = write_address(names, target, address, NULL);
    }
    return r;
}

static void unbind_oldest(struct names *names, const struct network_target *target,
                          struct known_name *name)
{
    struct osh_address address = name->addresses[0];
    struct binding *binding = &names->bindings[first_binding(names, &address)];

    while (binding->name != name->text)
        binding++;
    memmove(binding, binding + 1,
            (names->bindings + --names->binding_count - binding) * sizeof(*binding));
    memmove(name->addresses, name->addresses + 1, --name->count * sizeof(address));
    write_address(names, target, &address, name->text);
}

static void add_binding(struct names *names, struct known_name *name,
                        const struct osh_address *address)
{
    size_t at = first_binding(names, address);

    *APPEND(name->addresses, name->count) = *address;
    (void)APPEND(names->bindings, names->binding_count);
    memmove(&names->bindings[at + 1], &names->bindings[at],
            (names->binding_count - 1 - at) * sizeof(*names->bindings));
    names->bindings[at] = (struct binding){*address, name->text};
}

static int bind_address(struct names *names, const struct network_target *target,
                        struct known_name *name, const struct osh_address *address)
{
    for (size_t i = 0; i < name->count; i++) {
        if (!address_equal(&name->addresses[i], address))
            continue;
        memmove(&name->addresses[i], &name->addresses[i + 1],
                (name->count - i - 1) * sizeof(*address));
        name->addresses[name->count - 1] = *address;
        return 0;
    }
    if (name->count == OSH_NAME_BINDINGS_MAX)
        unbind_oldest(names, target, name);
    add_binding(names, name, address);
    names->has_unsaved_bindings = true;
    return write_address(names, target, address, NULL);
}

static struct known_name take_known(struct names *names, size_t index)
{
    struct known_name name = names->known[index];

    memmove(&names->known[index], &names->known[index + 1],
            (--names->known_count - index) * sizeof(name));
    return name;
}

static void forget_oldest(struct names *names, const struct network_target *target)
{
    struct known_name name = take_known(names, 0);

    while (name.count > 0)
        unbind_oldest(names, target, &name);
    destinations_of_name(&target->source, name.text, false, SINK(target));
    free(name.addresses);
    free(name.text);
}

static struct known_name *find_known(const struct names *names, const char *text)
{
    for (size_t i = names->known_count; i-- > 0;) {
        if (streq(names->known[i].text, text))
            return &names->known[i];
    }
    return NULL;
}

/* Addresses outlive their TTL, as clients' caches do; only the quota ends them. */
static int learn(struct names *names, const struct network_target *target,
                 const struct osh_proxy_name *record)
{
    const struct known_name *known = find_known(names, record->name);
    struct known_name name =
        known ? take_known(names, known - names->known) : (struct known_name){0};
    int r = 0;

    while (names->known_count >= OSH_NAMES_MAX || names->binding_count >= OSH_BINDINGS_MAX)
        forget_oldest(names, target);
    if (!name.text) {
        name.text = xstrdup(record->name);
        r = destinations_of_name(&target->source, name.text, true, SINK(target));
    }
    for (size_t i = 0; r == 0 && i < record->count; i++)
        r = bind_address(names, target, &name, &record->addresses[i]);
    *APPEND(names->known, names->known_count) = name;
    return r;
}

static size_t stand_in_count(const struct names *names)
{
    return names->stand_ins_given < OSH_NAMES_MAX ? names->stand_ins_given : OSH_NAMES_MAX;
}

static struct osh_address give_stand_in(struct names *names, const struct osh_proxy_name *record,
                                        const struct osh_address *out_of_bounds)
{
    const char *name = record->name;
    size_t count = stand_in_count(names), index = 0;

    while (index < count && !streq(names->stand_ins[index].name, name))
        index++;
    if (index == count) {
        if (count < OSH_NAMES_MAX)
            (void)APPEND(names->stand_ins, count);
        index = names->stand_ins_given++ % OSH_NAMES_MAX;
        free(names->stand_ins[index].name);
        names->stand_ins[index].name = xstrdup(name);
    }
    names->stand_ins[index].resolved_out_of_bounds = out_of_bounds;
    names->stand_ins[index].is_rebound =
        out_of_bounds && record->rebound >> (out_of_bounds - record->addresses) & 1;
    if (out_of_bounds)
        names->stand_ins[index].real = *out_of_bounds;
    return address_from_ipv4(FIRST_STAND_IN + index);
}

const struct stand_in *names_stand_in(const struct names *names, const struct osh_address *address)
{
    uint32_t index = ntohl(address->words[3]) - FIRST_STAND_IN;
    return address_is_ipv4(address) && index < stand_in_count(names) ? &names->stand_ins[index]
                                                                     : NULL;
}

/* An address that is this name's alone, so that a connection to it needs no other sign of its name.
 */
static struct osh_address give_unresolved(struct names *names, const char *name)
{
    _Static_assert(OSH_UNRESOLVED_COUNT > OSH_BINDINGS_MAX + OSH_NAME_ADDRESSES_MAX + 1,
                   "one is free");
    const struct known_name *known = find_known(names, name);
    struct osh_address address;
    size_t holders;

    for (size_t i = 0; known && i < known->count; i++) {
        if (address_is_unresolved(&known->addresses[i]))
            return known->addresses[i];
    }
    do {
        address = address_from_ipv4(OSH_UNRESOLVED_NET + 1 +
                                    names->unresolved_given++ % (OSH_UNRESOLVED_COUNT - 1));
    } while (names_of_address(names, &address, &holders));
    return address;
}

/* One address out of bounds taints the whole answer. */
static const struct osh_address *find_out_of_bounds(const struct destination_source *source,
                                                    const struct osh_proxy_name *record)
{
    /* A nameserver could answer with another name's stand-in. */
    bool may_be_unresolved =
        record->count == 1 && upstream_proxy_carries(source->upstream_proxy, record->name, NULL);

    for (size_t i = 0; i < record->count; i++) {
        const struct osh_address *address = &record->addresses[i];
        if ((address_is_unresolved(address) && !may_be_unresolved) ||
            !name_admits_address(source->policy, record->name, address, record->rebound >> i & 1))
            return address;
    }
    return NULL;
}

static bool is_host_name(const char *name)
{
    struct osh_address literal;

    return *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789._-")] &&
           !address_parse(name, &literal);
}

void names_answer(struct names *names, const struct network_target *target,
                  struct osh_proxy_name *record)
{
    record->header.type = OSH_PROXY_ANSWER;
    record->name[sizeof(record->name) - 1] = '\0';
    if (!is_host_name(record->name) || record->count > OSH_NAME_ADDRESSES_MAX) {
        record->count = 0;
        return;
    }
    if (name_is_host_loopback(record->name)) {
        record->addresses[0] = address_from_ipv4(OSH_HOST_LOOPBACK);
        record->count = 1;
    }
    const struct osh_address *out_of_bounds = find_out_of_bounds(&target->source, record);
    if (record->count == 0 || out_of_bounds) {
        record->addresses[0] = give_stand_in(names, record, out_of_bounds);
        record->count = 1;
        return;
    }
    if (address_is_unresolved(&record->addresses[0]))
        record->addresses[0] = give_unresolved(names, record->name);
    if (learn(names, target, record) < 0)
        record->count = 0;
}

json_t *names_to_json(const struct names *names)
{
    json_t *object = json_object();

    for (size_t i = 0; i < names->known_count; i++) {
        const struct known_name *name = &names->known[i];
        json_t *addresses = json_array();
        for (size_t a = 0; a < name->count; a++)
            json_array_append_new(addresses, json_string(address_format(&name->addresses[a]).text));
        json_object_set_new(object, name->text, addresses);
    }
    return object;
}

void names_from_json(struct names *names, json_t *json)
{
    const char *text;
    json_t *addresses, *item;
    size_t index;

    json_object_foreach (json, text, addresses) {
        struct known_name *name = APPEND(names->known, names->known_count);
        name->text = xstrdup(text);
        json_array_foreach (addresses, index, item) {
            struct osh_address address;
            if (index < OSH_NAME_BINDINGS_MAX &&
                address_parse(json_string_value(item) ?: "", &address))
                add_binding(names, name, &address);
        }
    }
}

void names_clear(struct names *names)
{
    for (size_t i = 0; i < names->known_count; i++) {
        free(names->known[i].text);
        free(names->known[i].addresses);
    }
    for (size_t i = 0; i < stand_in_count(names); i++)
        free(names->stand_ins[i].name);
    free(names->known);
    free(names->bindings);
    free(names->stand_ins);
    *names = (struct names){0};
}
