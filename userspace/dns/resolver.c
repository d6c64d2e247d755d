#include "dns/resolver.h"

#include <sys/param.h>
#include <sys/queue.h>

#include "base/text.h"
#include "dns/upstream.h"
#include "policy/network.h"

#define TTL_MAX 30
#define DAEMON_PATIENCE_SECONDS 10

enum stage {
    STAGE_AT_NAMESERVER,
    STAGE_AT_DAEMON,
    STAGE_CACHED,
};

/* One name on its way to an answer, shared by all who ask for it meanwhile. */
struct lookup {
    struct resolver *resolver;
    enum stage stage;
    bool outdated; /* begun under an earlier policy, so nobody else may join it */
    struct osh_proxy_name record;
    ns_rcode code;
    uint32_t ttl;
    struct event *timer;
    TAILQ_ENTRY(lookup) link;
};

struct waiter {
    struct lookup *lookup;
    struct question question;
    struct asker asker;
    TAILQ_ENTRY(waiter) link;
};

struct resolver {
    struct resolver_options options;
    const struct policy *policy;
    struct upstream *upstream;
    TAILQ_HEAD(, lookup) lookups; /* oldest first */
    TAILQ_HEAD(, waiter) waiters;
    size_t lookup_count, waiter_count;
    uint32_t last_id;
};

static void reply(const struct asker *asker, const struct question *question,
                  const struct answer *answer)
{
    CLEANUP(buffer_free) struct buffer packet = {0};

    answer_write(question, answer, asker->size_limit, &packet);
    asker->reply(asker, buffer_bytes(&packet));
}

static struct answer answer_of(const struct lookup *lookup)
{
    return (struct answer){lookup->code, lookup->ttl, lookup->record.addresses,
                           lookup->record.count, 0};
}

static void waiter_free(struct resolver *resolver, struct waiter *waiter)
{
    TAILQ_REMOVE(&resolver->waiters, waiter, link);
    resolver->waiter_count--;
    free(waiter);
}

static void lookup_free(struct lookup *lookup)
{
    TAILQ_REMOVE(&lookup->resolver->lookups, lookup, link);
    lookup->resolver->lookup_count--;
    event_free(lookup->timer);
    free(lookup);
}

static void conclude(struct lookup *lookup, ns_rcode code)
{
    struct resolver *resolver = lookup->resolver;

    lookup->stage = STAGE_CACHED;
    lookup->code = code;
    if (code != ns_r_noerror)
        lookup->record.count = 0;

    struct answer answer = answer_of(lookup);
    for (struct waiter *next, *waiter = TAILQ_FIRST(&resolver->waiters); waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        if (waiter->lookup == lookup) {
            reply(&waiter->asker, &waiter->question, &answer);
            waiter_free(resolver, waiter);
        }
    }
    /* Even a TTL of 0 is kept a moment, for the question about the other family. */
    if (lookup->outdated || code == ns_r_servfail)
        lookup_free(lookup);
    else
        evtimer_add(lookup->timer, &(struct timeval){.tv_sec = MAX(lookup->ttl, 1)});
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct lookup *lookup = context;

    (void)fd, (void)what;
    if (lookup->stage == STAGE_CACHED)
        lookup_free(lookup);
    else
        conclude(lookup, ns_r_servfail);
}

static void ask_daemon(struct lookup *lookup)
{
    const struct resolver_options *options = &lookup->resolver->options;

    lookup->stage = STAGE_AT_DAEMON;
    if (options->announce(options->context, &lookup->record))
        evtimer_add(lookup->timer, &(struct timeval){.tv_sec = DAEMON_PATIENCE_SECONDS});
    else
        conclude(lookup, ns_r_servfail);
}

static void on_looked_up(void *context, const struct answer *answer)
{
    struct lookup *lookup = context;
    struct osh_address unresolved = address_from_ipv4(OSH_UNRESOLVED_NET);
    struct answer left_to_proxy = {ns_r_noerror, TTL_MAX, &unresolved, 1, 0};

    if (answer->code != ns_r_noerror &&
        upstream_proxy_carries(lookup->resolver->options.upstream_proxy, lookup->record.name, NULL))
        answer = &left_to_proxy;
    if (answer->code != ns_r_noerror) {
        conclude(lookup, answer->code);
        return;
    }
    lookup->ttl = MIN(answer->ttl, TTL_MAX);
    lookup->record.count = answer->count;
    lookup->record.rebound = answer->rebound;
    memcpy(lookup->record.addresses, answer->addresses, answer->count * sizeof(*answer->addresses));
    ask_daemon(lookup);
}

void resolver_take_answer(struct resolver *resolver, const struct osh_proxy_name *record)
{
    struct lookup *lookup;

    for (size_t i = 0; i < record->count; i++)
        bindings_add(resolver->options.bindings, record->name, &record->addresses[i]);
    TAILQ_FOREACH (lookup, &resolver->lookups, link)
        if (lookup->stage == STAGE_AT_DAEMON && lookup->record.header.id == record->header.id)
            break;
    if (!lookup)
        return;
    lookup->record = *record;
    /* A client must not remember a stand-in past the change of policy that allows the name. */
    if (address_stands_for_denied_name(&record->addresses[0]))
        lookup->ttl = 0;
    conclude(lookup, record->count > 0 ? ns_r_noerror : ns_r_servfail);
}

static struct lookup *lookup_find(const struct resolver *resolver, const char *name)
{
    struct lookup *lookup;

    TAILQ_FOREACH (lookup, &resolver->lookups, link)
        if (!lookup->outdated && streq(lookup->record.name, name))
            break;
    return lookup;
}

static bool make_room(struct resolver *resolver)
{
    struct lookup *lookup;

    if (resolver->lookup_count < RESOLVER_LOOKUPS_MAX)
        return true;
    TAILQ_FOREACH (lookup, &resolver->lookups, link) {
        if (lookup->stage == STAGE_CACHED) {
            lookup_free(lookup);
            return true;
        }
    }
    return false;
}

static struct lookup *lookup_new(struct resolver *resolver, const char *name)
{
    struct lookup *lookup = xcalloc(1, sizeof(*lookup));

    /* oshd uses the id 0 for answers that nobody asked for. */
    resolver->last_id = resolver->last_id % UINT32_MAX + 1;
    lookup->resolver = resolver;
    lookup->record.header = (struct osh_proxy_header){OSH_PROXY_RESOLVED, resolver->last_id};
    bytes_to_text(bytes_of(name), lookup->record.name, sizeof(lookup->record.name));
    lookup->timer = must(evtimer_new(resolver->options.base, on_timer, lookup));
    TAILQ_INSERT_TAIL(&resolver->lookups, lookup, link);
    resolver->lookup_count++;
    return lookup;
}

static void resolve(struct resolver *resolver, const struct question *question,
                    const struct asker *asker)
{
    const char *name = question->name.text;
    struct lookup *known = lookup_find(resolver, name);

    if (known && known->stage == STAGE_CACHED) {
        struct answer answer = answer_of(known);
        reply(asker, question, &answer);
        return;
    }
    if (resolver->waiter_count == RESOLVER_WAITERS_MAX || (!known && !make_room(resolver))) {
        reply(asker, question, &(struct answer){.code = ns_r_servfail});
        return;
    }

    struct waiter *waiter = xcalloc(1, sizeof(*waiter));
    *waiter = (struct waiter){.question = *question, .asker = *asker};
    waiter->lookup = known ? known : lookup_new(resolver, name);
    TAILQ_INSERT_TAIL(&resolver->waiters, waiter, link);
    resolver->waiter_count++;
    if (known)
        return;
    if (policy_lists_name(resolver->policy, name) && !name_is_host_loopback(name))
        upstream_look_up(resolver->upstream, name, on_looked_up, waiter->lookup);
    else
        ask_daemon(waiter->lookup);
}

static bool is_localhost(const char *name)
{
    struct bytes text = bytes_of(name);

    return streq(name, "localhost") || bytes_drop_suffix(&text, ".localhost");
}

bool resolver_ask(struct resolver *resolver, struct bytes packet, const struct asker *asker)
{
    struct question question;

    if (!question_parse(packet, &question))
        return false;
    if (question.refusal != ns_r_noerror ||
        (question.type != ns_t_a && question.type != ns_t_aaaa)) {
        reply(asker, &question, &(struct answer){.code = question.refusal});
    } else if (is_localhost(question.name.text)) {
        struct osh_address loopback[] = {address_from_ipv4(INADDR_LOOPBACK), {{0, 0, 0, htonl(1)}}};
        reply(asker, &question,
              &(struct answer){ns_r_noerror, TTL_MAX, loopback, ARRAY_SIZE(loopback), 0});
    } else {
        resolve(resolver, &question, asker);
    }
    return true;
}

void resolver_forget(struct resolver *resolver, const void *transport)
{
    for (struct waiter *next, *waiter = TAILQ_FIRST(&resolver->waiters); waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        if (waiter->asker.transport == transport)
            waiter_free(resolver, waiter);
    }
}

void resolver_set_policy(struct resolver *resolver, const struct policy *policy)
{
    resolver->policy = policy;
    for (struct lookup *next, *lookup = TAILQ_FIRST(&resolver->lookups); lookup; lookup = next) {
        next = TAILQ_NEXT(lookup, link);
        lookup->outdated = true;
        if (lookup->stage == STAGE_CACHED)
            lookup_free(lookup);
    }
}

struct resolver *resolver_new(const struct resolver_options *options)
{
    struct resolver *resolver = xcalloc(1, sizeof(*resolver));

    resolver->options = *options;
    resolver->upstream = upstream_new(options->base, options->nameservers);
    TAILQ_INIT(&resolver->lookups);
    TAILQ_INIT(&resolver->waiters);
    return resolver;
}

void resolver_free(struct resolver *resolver)
{
    /* Or the lookups that this cuts short would go on to oshd. */
    resolver->options.upstream_proxy = NULL;
    upstream_free(resolver->upstream);
    for (struct lookup *next, *lookup = TAILQ_FIRST(&resolver->lookups); lookup; lookup = next) {
        next = TAILQ_NEXT(lookup, link);
        conclude(lookup, ns_r_servfail);
    }
    free(resolver);
}
