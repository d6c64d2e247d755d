#include <strings.h>

#include "base/text.h"
#include "cmd/osh/policy_verbs.h"
#include "policy/host.h"
#include "policy/request.h"

struct url {
    char *host;
    uint16_t port;
    char *target; /* NULL unless the scheme is one that speaks HTTP */
};

static void url_clear(struct url *url)
{
    free(url->host);
    free(url->target);
}

static uint16_t http_port(const char *scheme)
{
    if (strcasecmp(scheme, "https") == 0 || strcasecmp(scheme, "wss") == 0)
        return 443;
    return strcasecmp(scheme, "http") == 0 || strcasecmp(scheme, "ws") == 0 ? 80 : 0;
}

/* Returns what is wrong with TEXT, or NULL. */
static const char *url_parse(const char *text, struct url *url)
{
    AUTO_FREE char *scheme = must(strndup(text, strcspn(text, ":")));
    const char *start = text_after(text + strlen(scheme), "://");
    uint64_t port = http_port(scheme);

    if (!start)
        return "it needs a scheme, such as https:// or tcp://";
    size_t length = strcspn(start, "/?#");
    const char *rest = start + length;
    if (port)
        url->target = xformat("%s%.*s", *rest == '/' ? "" : "/", (int)strcspn(rest, "#"), rest);

    AUTO_FREE char *authority = must(strndup(start, length));
    char *host = strrchr(authority, '@') ? strrchr(authority, '@') + 1 : authority;
    char *colon = strchr(strchr(host, ']') ?: host, ':');
    if (colon)
        *colon = '\0';
    if ((colon && !text_to_number(colon + 1, UINT16_MAX, &port)) || port == 0)
        return "it needs a port from 1 to 65535";
    url->port = port;
    url->host = host_normalize(host);
    return strchr(url->host, '*') ? "a host in a URL has no wildcard" : host_problem(url->host);
}

static int answer_refusal(const struct decision *decision)
{
    if (!decision->rule)
        return explain_answer(false, "%s", decision->reason);
    return explain_answer(false, "rule %s: %s", decision->rule, decision->reason);
}

/* No name is looked up, so the check of its addresses is still to come. */
static const char *proviso(const char *host)
{
    struct osh_address address;

    return address_parse(host, &address) || name_is_host_loopback(host)
               ? ""
               : ", if the name's addresses are within bounds";
}

static int explain_request(const struct policy *policy, const struct connection *connection,
                           const char *method, const char *raw_target)
{
    CLEANUP(request_target_clear) struct request_target target = {0};
    struct error error;

    if (request_target_parse(raw_target, strlen(raw_target), &target, &error) < 0)
        return explain_answer(false, "%s", error.message);

    struct http_request request = {method, &target,
                                   .has_body = !streq(method, "GET") && !streq(method, "HEAD")};
    struct decision decision = policy_decide_request(policy, connection, &request);
    if (decision.body_wanted) {
        complain("rule %s: %s", decision.rule, decision.reason);
        return POLICY_EXIT_ERROR;
    }
    if (decision.verdict == VERDICT_DENY)
        return answer_refusal(&decision);
    if (decision.verdict == VERDICT_AUDIT)
        return explain_answer(true, "rule %s: %s, but \"enforcement: audit\" only records that",
                              decision.rule, decision.reason);
    return explain_answer(true, "rule %s: %s %s is permitted%s", decision.rule, method, target.path,
                          proviso(connection->host));
}

int explain_url(const struct question *question, const char *method, const char *text)
{
    CLEANUP(url_clear) struct url url = {0};
    const char *problem = url_parse(text, &url);

    if (problem) {
        complain("bad URL \"%s\": %s", text, problem);
        return POLICY_EXIT_ERROR;
    }
    struct connection connection = {question->binaries, question->binary_count, url.host, url.port,
                                    NULL};
    struct decision decision = policy_decide_connection(question->policy, &connection);
    if (decision.verdict == VERDICT_DENY)
        return answer_refusal(&decision);
    if (decision.verdict == VERDICT_ALLOW)
        return explain_answer(true, "rule %s: %s:%u is reached without inspection%s", decision.rule,
                              url.host, url.port, proviso(url.host));
    if (!url.target)
        return explain_answer(false, "rule %s: %s:%u is inspected, so only HTTP gets through",
                              decision.rule, url.host, url.port);
    return explain_request(question->policy, &connection, method, url.target);
}
