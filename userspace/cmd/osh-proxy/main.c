/* osh-proxy: one sandbox's resolver and inspecting proxy. include/osh/proxy.h says how it starts.
 */
#include <fcntl.h>
#include <signal.h>

#include "base/text.h"
#include "cmd/osh-proxy/channel.h"
#include "cmd/osh-proxy/confine.h"
#include "cmd/osh-proxy/listeners.h"
#include "config/config.h"

#define DOCUMENT_BYTES_MAX (64UL << 20)

/* The order of START's descriptors. */
enum {
    START_AUTHORITY,
    START_BUNDLE,
    START_CONFIG,
    START_LISTENERS
};

/* All of it lasts as long as the process. */
struct state {
    struct services services;
    struct channel *channel;
    struct config config;
    struct audit *audit;
    struct bindings *bindings;
    struct resolver *resolver;
    struct policy *policy;
    struct fd_list idle_listeners; /* until there is a policy */
};

/* Exits without running destructors, which would need system calls that are gone. */
static _Noreturn void die(const struct error *error)
{
    complain("%s", error->message);
    _exit(EXIT_FAILURE);
}

static int read_document(int fd, const char *what, char **text, struct error *error)
{
    size_t size;
    int result =
        lseek(fd, 0, SEEK_SET) < 0 ? -errno : io_read_all(fd, DOCUMENT_BYTES_MAX, text, &size);

    return result < 0 ? error_system(error, result, "cannot read %s", what) : 0;
}

static bool announce(void *context, const struct osh_proxy_name *record)
{
    return channel_send(((struct state *)context)->channel, record, sizeof(*record));
}

static int start(struct state *state, struct fd_list *fds, struct error *error)
{
    AUTO_FREE char *authority = NULL, *bundle = NULL, *config = NULL;
    struct event_base *base = state->services.base;

    if (state->services.proxy || fds->count <= START_LISTENERS)
        return error_set(error, EPROTO, "oshd sent a bad START");
    if (read_document(fds->fds[START_AUTHORITY], "the sandbox's CA", &authority, error) < 0 ||
        read_document(fds->fds[START_BUNDLE], "the CA bundle", &bundle, error) < 0 ||
        read_document(fds->fds[START_CONFIG], "config.json", &config, error) < 0 ||
        config_parse(bytes_of(config ?: ""), &state->config, error) < 0)
        return -EIO;
    while (fds->count > START_LISTENERS)
        state->idle_listeners.fds[state->idle_listeners.count++] = fds->fds[--fds->count];
    state->bindings = bindings_new();
    state->resolver = resolver_new(&(struct resolver_options){
        .base = base,
        .bindings = state->bindings,
        .announce = announce,
        .context = state,
        .upstream_proxy = state->config.upstream_proxy,
    });
    state->services.dns = dns_server_new(base, state->resolver);
    state->audit = audit_new(base, OSH_PROXY_CHANNEL_FD);
    state->services.proxy = proxy_new(&(struct proxy_options){
        .base = base,
        .bindings = state->bindings,
        .audit = state->audit,
        .tls = tls_new(TAKE(authority), TAKE(bundle)),
        .patience = PATIENCE_DEFAULT,
        .upstream_proxy = state->config.upstream_proxy,
    });
    return 0;
}

static int read_policy(int fd, struct policy **policy, struct error *error)
{
    AUTO_FREE char *text = NULL;
    json_error_t syntax;

    if (read_document(fd, "the policy", &text, error) < 0)
        return -EIO;
    json_auto_t *document = json_loads(text, JSON_REJECT_DUPLICATES, &syntax);
    if (!document)
        return error_set(error, EINVAL, "cannot read the policy: %s", syntax.text);
    int result = policy_from_json(document, policy, error);
    return result < 0 ? result : policy_check_enforceable(*policy, error);
}

/* A failure ends the proxy: it must not go on under a policy that has been replaced. */
static int enforce(struct state *state, uint32_t id, const struct fd_list *fds, struct error *error)
{
    CLEANUP(policy_free_pointer) struct policy *previous = TAKE(state->policy);
    struct osh_proxy_header enforcing = {OSH_PROXY_ENFORCING, id};

    if (!state->services.proxy || fds->count != 1)
        return error_set(error, EPROTO, "oshd sent a bad POLICY");
    if (read_policy(fds->fds[0], &state->policy, error) < 0)
        return -EINVAL;
    resolver_set_policy(state->resolver, state->policy);
    proxy_set_policy(state->services.proxy, state->policy);

    struct fd_list *idle = &state->idle_listeners;
    while (idle->count > 0)
        if (listeners_add(&state->services, idle->fds[--idle->count], error) < 0)
            return -EIO;
    if (!channel_send(state->channel, &enforcing, sizeof(enforcing)))
        return error_set(error, ENOBUFS, "oshd has stopped reading");
    return 0;
}

/* oshd ends its half of the channel first, and reads on for the last events. */
static _Noreturn void finish(struct state *state)
{
    if (state->audit && fcntl(OSH_PROXY_CHANNEL_FD, F_SETFL, 0) == 0)
        audit_drain(state->audit);
    _exit(EXIT_SUCCESS);
}

static void on_record(void *context, const struct osh_proxy_name *record, struct fd_list *fds)
{
    struct state *state = context;
    struct error error;
    int result = 0;

    if (!record)
        finish(state);
    if (record->header.type == OSH_PROXY_START)
        result = start(state, fds, &error);
    else if (record->header.type == OSH_PROXY_POLICY)
        result = enforce(state, record->header.id, fds, &error);
    else if (record->header.type == OSH_PROXY_ANSWER && state->resolver)
        resolver_take_answer(state->resolver, record);
    else
        result = error_set(&error, EPROTO, "oshd sent a record of type %u", record->header.type);
    if (result < 0)
        die(&error);
}

static struct event_base *event_loop_new(void)
{
    struct event_config *config = must(event_config_new());

    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    /* Two priorities: the channel's, and below it the default. */
    return base && event_base_priority_init(base, 2) == 0 ? base : NULL;
}

int main(int argc, char **argv)
{
    static struct state state;
    struct error error;
    uint64_t identity;

    if (argc != 2 || !text_to_number(argv[1], (uid_t)-1 - 1, &identity) || identity == 0) {
        complain("only oshd starts this program, as \"osh-proxy UID\"");
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    /* Its first call loads a locale, from a file that is about to be out of reach. */
    free(text_printable(""));
    if (confine(identity, &error) < 0)
        die(&error);

    struct event_base *base = state.services.base = event_loop_new();
    state.channel = base ? channel_new(base, OSH_PROXY_CHANNEL_FD, on_record, &state) : NULL;
    if (state.channel)
        event_base_dispatch(base);
    error_system(&error, errno, "cannot wait for events");
    die(&error);
}
