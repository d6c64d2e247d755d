#include "dns/bindings.h"

#include <search.h>
#include <string.h>
#include <sys/queue.h>

#include "base/address.h"
#include "base/memory.h"
#include "dns/name.h"

struct binding {
    char *name;
    struct osh_address *addresses; /* oldest first */
    size_t count;
    TAILQ_ENTRY(binding) link;
};

struct bindings {
    void *by_name; /* a balanced tree, which chosen names cannot degrade */
    TAILQ_HEAD(, binding) by_age;
    size_t count, address_count;
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct binding *)a)->name, ((const struct binding *)b)->name);
}

static struct binding *find(const struct bindings *bindings, const char *name)
{
    void *node = tfind(&(struct binding){.name = (char *)name}, &bindings->by_name, compare_names);

    return node ? *(struct binding **)node : NULL;
}

/* The binding's count, if the address is not in it. */
static size_t position_of(const struct binding *binding, const struct osh_address *address)
{
    size_t i = 0;

    while (i < binding->count && !address_equal(&binding->addresses[i], address))
        i++;
    return i;
}

static void binding_free(void *item)
{
    struct binding *binding = item;

    free(binding->name);
    free(binding->addresses);
    free(binding);
}

struct bindings *bindings_new(void)
{
    struct bindings *bindings = xcalloc(1, sizeof(*bindings));

    TAILQ_INIT(&bindings->by_age);
    return bindings;
}

void bindings_free(struct bindings *bindings)
{
    tdestroy(bindings->by_name, binding_free);
    free(bindings);
}

static struct binding *make_newest(struct bindings *bindings, const char *name)
{
    struct binding *binding = find(bindings, name);

    if (binding) {
        TAILQ_REMOVE(&bindings->by_age, binding, link);
    } else {
        binding = xcalloc(1, sizeof(*binding));
        binding->name = xstrdup(name);
        must(tsearch(binding, &bindings->by_name, compare_names));
        bindings->count++;
    }
    TAILQ_INSERT_TAIL(&bindings->by_age, binding, link);
    return binding;
}

void bindings_add(struct bindings *bindings, const char *name, const struct osh_address *address)
{
    /* Otherwise a flood of denied names would push out the allowed ones. */
    if (address_stands_for_denied_name(address))
        return;

    struct binding *binding = make_newest(bindings, name);
    size_t replaced = position_of(binding, address);
    if (replaced == BINDINGS_ADDRESSES_MAX) {
        replaced = 0;
    } else if (replaced == binding->count) {
        (void)APPEND(binding->addresses, binding->count);
        bindings->address_count++;
    }
    for (size_t i = replaced; i + 1 < binding->count; i++)
        binding->addresses[i] = binding->addresses[i + 1];
    binding->addresses[binding->count - 1] = *address;

    while (bindings->count > BINDINGS_NAMES_MAX || bindings->address_count > BINDINGS_TOTAL_MAX) {
        struct binding *oldest = TAILQ_FIRST(&bindings->by_age);
        TAILQ_REMOVE(&bindings->by_age, oldest, link);
        tdelete(oldest, &bindings->by_name, compare_names);
        bindings->address_count -= oldest->count;
        binding_free(oldest);
        bindings->count--;
    }
}

bool bindings_hold(const struct bindings *bindings, const char *name,
                   const struct osh_address *address)
{
    const struct binding *binding = find(bindings, name);

    return binding && position_of(binding, address) < binding->count;
}

void bindings_visit_names(const struct bindings *bindings, const struct osh_address *address,
                          void (*visit)(void *context, const char *name), void *context)
{
    const struct binding *binding;

    TAILQ_FOREACH (binding, &bindings->by_age, link)
        if (position_of(binding, address) < binding->count)
            visit(context, binding->name);
}
