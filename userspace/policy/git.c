#include "policy/git.h"

#include <ctype.h>

#include "base/text.h"
#include "policy/git_push.h"

#define SERVICE "git-receive-pack"
#define COMMANDS_KIB_MAX 256
#define COMMANDS_SIZE_MAX ((size_t)COMMANDS_KIB_MAX * 1024)
#define INVALID_PUSH "invalid_git_request"
#define REFUSED "git push refused: "

char *git_lower_case(struct bytes text)
{
    char *lower = must(strndup(text.data, text.size));

    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return lower;
}

static int is_slash(int byte)
{
    return byte == '/';
}

char *git_repository_key(struct bytes path)
{
    AUTO_FREE char *lower = git_lower_case(path);
    struct bytes key = bytes_of(lower);

    bytes_take_while(&key, is_slash);
    while (bytes_drop_suffix(&key, "/") || bytes_drop_suffix(&key, ".git"))
        continue;
    return must(strndup(key.data, key.size));
}

bool git_rules_cover(const struct policy *policy, const char *host)
{
    for (size_t i = 0; i < policy->osh.git.count; i++) {
        if (glob_matches(&policy->osh.git.items[i].host_glob, host))
            return true;
    }
    return false;
}

static bool is_among(const char *word, const char *const *words)
{
    while (*words && strcasecmp(word, *words) != 0)
        words++;
    return *words;
}

static bool has_segment(const char *path, const char *name)
{
    struct bytes rest = bytes_of(path);

    while (bytes_skip(&rest, 1)) {
        if (bytes_are(bytes_take_before(&rest, "/"), name))
            return true;
    }
    return false;
}

/* The dumb protocol writes a repository's files over WebDAV. PATH is in lower case. */
static bool writes_files(const char *method, const char *path)
{
    static const char *const webdav[] = {"MKCOL", "LOCK", "MOVE", "COPY", "PROPPATCH", NULL};
    static const char *const writing[] = {"PUT", "PATCH", "DELETE", NULL};
    struct bytes whole = bytes_of(path);
    bool is_in_repository = strstr(path, ".git/") || bytes_drop_suffix(&whole, ".git");
    bool is_large_file = has_segment(path, "lfs") || has_segment(path, "gitlab-lfs");

    return is_among(method, webdav) ||
           (is_among(method, writing) &&
            (has_segment(path, "refs") || has_segment(path, "packed-refs") ||
             has_segment(path, "head") || (is_in_repository && !is_large_file)));
}

static bool mentions_service(struct bytes text)
{
    AUTO_FREE char *lower = git_lower_case(text);

    return strstr(lower, "receive-pack");
}

/* Wider than any one server's routing, so that an odd spelling is refused rather than missed. */
static bool may_push(const struct http_request *request)
{
    const struct request_target *target = request->target;
    bool is_mentioned = mentions_service(bytes_of(target->path));

    for (size_t i = 0; i < target->parameter_count; i++)
        is_mentioned |= mentions_service(
            (struct bytes){target->parameters[i].value, target->parameters[i].value_length});
    for (size_t i = 0; i < request->field_count; i++)
        is_mentioned |= bytes_are(request->fields[i].name, "content-type") &&
                        mentions_service(request->fields[i].value);
    return is_mentioned && (request->has_body || strcasecmp(request->method, "POST") == 0);
}

/* NULL unless PATH, in lower case, is plainly that of a push. Allocated. */
static char *find_repository(const char *path)
{
    struct bytes repository = bytes_of(path);

    bytes_drop_suffix(&repository, "/");
    if (!bytes_drop_suffix(&repository, "/" SERVICE) || strstr(path, "%2f") ||
        strstr(path, "%5c") || strstr(path, "%25"))
        return NULL;
    return git_repository_key(repository);
}

/* The items of osh.git that cover one repository. */
struct push_rules {
    const struct git_rule **items;
    size_t count;
};

static void push_rules_clear(struct push_rules *rules)
{
    free(rules->items);
}

static void find_rules(const struct policy *policy, const char *host, const char *repository,
                       struct push_rules *rules)
{
    rules->items = xcalloc(policy->osh.git.count, sizeof(void *));
    for (size_t i = 0; i < policy->osh.git.count; i++) {
        const struct git_rule *rule = &policy->osh.git.items[i];
        if (glob_matches(&rule->host_glob, host) &&
            (rule->repositories.count == 0 ||
             globs_find(&rule->repositories, repository, strlen(repository))))
            rules->items[rules->count++] = rule;
    }
}

static const struct globs *grants_for(const struct git_rule *rule, enum push_item_kind kind)
{
    return kind == PUSH_UPDATE ? &rule->push : kind == PUSH_DELETE ? &rule->delete : &rule->options;
}

static bool is_granted(const struct push_rules *rules, struct push_item item)
{
    for (size_t i = 0; i < rules->count; i++) {
        if (globs_find(grants_for(rules->items[i], item.kind), item.text.data, item.text.size))
            return true;
    }
    return false;
}

/* On a server whose file system ignores case, refs/heads/MAIN is refs/heads/main. */
static bool is_denied(const struct push_rules *rules, struct bytes ref)
{
    AUTO_FREE char *lower = git_lower_case(ref);

    for (size_t i = 0; i < rules->count; i++) {
        if (globs_find(&rules->items[i]->deny, ref.data, ref.size) ||
            globs_find(&rules->items[i]->deny_in_lower_case, lower, strlen(lower)))
            return true;
    }
    return false;
}

/* Says what would have passed, so that an agent can correct itself. */
static struct decision refuse_item(const struct push_rules *rules, struct push_item item,
                                   bool by_deny)
{
    const char *action = item.kind == PUSH_UPDATE   ? "pushing to"
                         : item.kind == PUSH_DELETE ? "deleting"
                                                    : "the push option";
    AUTO_FREE char *raw = must(strndup(item.text.data, item.text.size));
    AUTO_FREE char *name = text_printable(raw);
    CLEANUP(buffer_free) struct buffer hint = {0};

    for (size_t i = 0; i < rules->count; i++) {
        const struct globs *grants = grants_for(rules->items[i], item.kind);
        for (size_t j = 0; j < grants->count; j++) {
            buffer_add_text(&hint, buffer_size(&hint) ? ", " : "; it allows ");
            buffer_add_text(&hint, grants->items[j].text);
        }
    }
    return decision_deny(NULL, POLICY_DENIED, REFUSED "osh.git %s %s %.100s%.*s",
                         by_deny ? "denies" : "does not allow", action, name,
                         by_deny ? 0 : (int)buffer_size(&hint), buffer_bytes(&hint).data);
}

static struct decision judge_commands(const struct push_rules *rules, const char *repository,
                                      const struct http_request *request, struct decision so_far)
{
    struct bytes body = request->body ? *request->body : bytes_of("");
    struct push_reader reader = {.rest = bytes_take_at_most(&body, COMMANDS_SIZE_MAX)};
    struct push_item item;

    reader.is_cut = request->body_is_cut || body.size > 0;
    while ((item = push_next(&reader)).kind != PUSH_END) {
        if (item.kind == PUSH_MALFORMED)
            return decision_deny(NULL, INVALID_PUSH, REFUSED "%s", item.text.data);
        if (item.kind == PUSH_INCOMPLETE && reader.is_cut)
            return decision_deny(NULL, "request_too_large",
                                 REFUSED "its list of refs is over %d KiB; push fewer at once",
                                 COMMANDS_KIB_MAX);
        if (item.kind == PUSH_INCOMPLETE)
            return decision_deny(NULL, INVALID_PUSH, REFUSED "its list of refs has no end");
        if (rules->count == 0)
            return decision_deny(NULL, POLICY_DENIED,
                                 REFUSED "osh.git does not list the repository %.150s", repository);
        bool by_deny = item.kind != PUSH_OPTION && is_denied(rules, item.text);
        if (by_deny || !is_granted(rules, item))
            return refuse_item(rules, item, by_deny);
    }
    return so_far;
}

static struct decision judge_request(const struct policy *policy, const char *host,
                                     const struct http_request *request, struct decision so_far)
{
    AUTO_FREE char *path = git_lower_case(bytes_of(request->target->path));
    CLEANUP(push_rules_clear) struct push_rules rules = {0};

    if (writes_files(request->method, path))
        return decision_deny(NULL, POLICY_DENIED,
                             "%.20s could change a repository's files, as a WebDAV push does, "
                             "and osh.git can judge only a smart HTTP push",
                             request->method);
    if (!may_push(request))
        return so_far;

    AUTO_FREE char *repository = find_repository(path);
    if (!repository || !streq(request->method, "POST"))
        return decision_deny(NULL, INVALID_PUSH,
                             REFUSED "it must be a POST to REPOSITORY/" SERVICE
                                     ", with no escaped slash or percent sign");
    if (request_body_is_encoded(request))
        return decision_deny(NULL, INVALID_PUSH,
                             REFUSED
                             "it has a Content-Encoding; send it uncompressed, as git does");
    if (request->has_body && !request->body)
        return decision_want_body(NULL, COMMANDS_SIZE_MAX);
    find_rules(policy, host, repository, &rules);
    return judge_commands(&rules, repository, request, so_far);
}

struct decision git_decide(const struct policy *policy, const struct connection *connection,
                           const struct http_request *request, struct decision so_far)
{
    if (!git_rules_cover(policy, connection->host))
        return so_far;

    struct decision decision = judge_request(policy, connection->host, request, so_far);
    decision.rule = so_far.rule;
    return decision;
}
