#include "http/judge.h"

#include "base/text.h"
#include "compile/destinations.h"

static const struct decision denied = {.verdict = VERDICT_DENY};

/* Why the address is out of bounds for reasons that lie with the host, not the policy; or NULL. */
static const char *host_objection(const struct session *session,
                                  const struct connection *connection)
{
    const struct proxy *proxy = session->proxy;

    /* The kernel refuses the same for a direct connection. */
    if (session->is_to_this_host && !connection_is_spelled_out(proxy->policy, connection))
        return "the address is this host's own, which no wildcard or range covers";
    if (address_is_unresolved(connection->address) &&
        !upstream_proxy_carries(proxy->options.upstream_proxy, connection->host, NULL))
        return "the name was left to an upstream proxy that no longer serves it; look it up again";
    return NULL;
}

static struct decision decide_connection(const struct session *session, const char *host)
{
    struct connection connection = session_connection(session, host);
    struct decision decision = policy_decide_connection(session->proxy->policy, &connection);
    const char *objection =
        decision.verdict == VERDICT_DENY ? NULL : host_objection(session, &connection);

    if (objection) {
        decision.verdict = VERDICT_DENY;
        decision.error = "ssrf_denied";
        bytes_to_text(bytes_of(objection), decision.reason, sizeof(decision.reason));
    }
    return decision;
}

static void explain(const struct decision *decision, struct refusal *refusal)
{
    const char *error = decision->error ? decision->error : "policy_denied";
    unsigned status = text_after(error, "invalid_")       ? 400
                      : streq(error, "request_too_large") ? 413
                                                          : 403;

    refuse(refusal, status, error, "%s", decision->reason);
    refusal->rule = decision->rule;
}

static bool caller_can_be_judged(const struct session *session, struct refusal *refusal)
{
    if (session->caller.lineage.overflowed)
        return refuse(refusal, 403, "policy_denied",
                      "the caller has too many ancestors for any rule to be applied");
    if (address_stands_for_denied_name(&session->caller.address))
        return refuse(refusal, 403, "policy_denied",
                      "the name was denied when it was looked up; look it up again");
    return true;
}

/* Without this, a client could borrow the rules of one name for the server of another. */
static bool host_owns_address(struct session *session, struct refusal *refusal)
{
    const struct osh_address *address = &session->caller.address;
    const char *host = session->host.text;

    session->host_is_bound = session->host_is_bound ||
                             bindings_hold(session->proxy->options.bindings, host, address) ||
                             streq(host, address_format(address).text);
    return session->host_is_bound ||
           refuse(refusal, 403, "policy_denied", "%s was not looked up as %s in this sandbox", host,
                  address_format(address).text);
}

static bool connection_can_be_judged(struct session *session, struct refusal *refusal)
{
    return caller_can_be_judged(session, refusal) && host_owns_address(session, refusal);
}

struct decision judge_connection(struct session *session, struct refusal *refusal)
{
    if (!connection_can_be_judged(session, refusal))
        return denied;
    struct decision decision = decide_connection(session, session->host.text);
    if (decision.verdict == VERDICT_DENY)
        explain(&decision, refusal);
    return decision;
}

struct survey {
    const struct session *session;
    struct decision strictest; /* to inspect outranks to allow, which outranks to deny */
};

static void survey_name(void *context, const char *name)
{
    struct survey *survey = context;
    struct decision decision = decide_connection(survey->session, name);

    if (decision.verdict == VERDICT_INSPECT || survey->strictest.verdict == VERDICT_DENY)
        survey->strictest = decision;
}

struct decision judge_opaque(struct session *session, struct refusal *refusal)
{
    const struct osh_address *address = &session->caller.address;
    struct survey survey = {session, denied};

    if (!caller_can_be_judged(session, refusal))
        return denied;
    survey_name(&survey, address_format(address).text);
    bindings_visit_names(session->proxy->options.bindings, address, survey_name, &survey);
    if (survey.strictest.verdict == VERDICT_ALLOW)
        return survey.strictest;
    explain(&survey.strictest, refusal);
    if (survey.strictest.verdict == VERDICT_INSPECT) {
        refuse(refusal, 403, "unsupported_l7_protocol",
               "this address is inspected, and the traffic is neither HTTP nor TLS that names a "
               "server");
        refusal->rule = survey.strictest.rule;
    }
    return denied;
}

struct candidates {
    const struct session *session;
    struct name last;
    size_t count;
};

static void consider_name(void *context, const char *name)
{
    struct candidates *candidates = context;

    if (decide_connection(candidates->session, name).verdict == VERDICT_ALLOW &&
        name_parse(bytes_of(name), &candidates->last))
        candidates->count++;
}

size_t judge_likeliest_host(const struct session *session, struct name *host)
{
    struct candidates candidates = {session, name_of_address(&session->caller.address), 0};

    bindings_visit_names(session->proxy->options.bindings, &session->caller.address, consider_name,
                         &candidates);
    *host = candidates.last;
    return candidates.count;
}

bool judge_late_name(struct session *session, const struct name *name, struct refusal *refusal)
{
    /* A rule for an address admits any name. */
    if (decide_connection(session, address_format(&session->caller.address).text).verdict ==
        VERDICT_ALLOW)
        return true;
    session_set_host(session, name);
    return judge_connection(session, refusal).verdict == VERDICT_ALLOW ||
           refuse(refusal, 403, "policy_denied",
                  "the TLS server name is not one that this binary may reach at this address");
}

struct name judge_tunnel_target(const struct session *session)
{
    struct osh_address anywhere = address_from_ipv4(OSH_UNRESOLVED_NET);
    struct connection connection = session_connection(session, session->host.text);

    /* The upstream proxy resolves a name for itself, and could be given another answer. */
    connection.address = &anywhere;
    return policy_decide_connection(session->proxy->policy, &connection).verdict == VERDICT_DENY
               ? name_of_address(&session->caller.address)
               : session->host;
}

struct decision judge_request(struct session *session, const struct request *request,
                              struct refusal *refusal)
{
    /* In the clear, the streams of one connection can be for several names. */
    session_set_host(session, &request->origin.host);
    struct connection connection = session_connection(session, session->host.text);

    if (!connection_can_be_judged(session, refusal) ||
        (host_objection(session, &connection) &&
         judge_connection(session, refusal).verdict == VERDICT_DENY))
        return denied;
    struct decision decision =
        policy_decide_request(session->proxy->policy, &connection, &request->asked);
    if (decision.verdict == VERDICT_ALLOW || decision.verdict == VERDICT_AUDIT)
        return decision;

    if (judge_connection(session, refusal).verdict == VERDICT_DENY)
        return denied;
    explain(&decision, refusal);
    refusal->method = request->method;
    refusal->path = request->target.path;
    refusal->host = session->host.text;
    refusal->port = session->caller.port;
    refusal->binary = session->binaries[0];
    return decision;
}

bool judge_request_again(struct session *session, struct refusal *refusal)
{
    return judge_request(session, &session->request, refusal).verdict != VERDICT_DENY;
}
