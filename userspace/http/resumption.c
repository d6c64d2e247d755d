#include "http/resumption.h"

#include <openssl/ssl.h>

#include "base/memory.h"
#include "base/text.h"

#define SERVERS_MAX 32
/* Only full handshakes leave a session, or ticket after ticket could outlive the certificate. */
#define VERIFIED_SECONDS_MAX 600

struct server {
    char *host;
    SSL_SESSION *session;
    time_t verified;
};

struct resumption {
    struct server servers[SERVERS_MAX];
    size_t next_to_replace;
};

/* NULL for an address, whose sessions are not kept. */
static const char *expected_host(SSL *connection)
{
    return X509_VERIFY_PARAM_get0_host(SSL_get0_param(connection), 0);
}

static struct server *find(struct resumption *resumption, const char *host)
{
    for (size_t i = 0; host && i < SERVERS_MAX && resumption->servers[i].host; i++)
        if (streq(resumption->servers[i].host, host))
            return &resumption->servers[i];
    return NULL;
}

static void server_clear(struct server *server)
{
    free(server->host);
    SSL_SESSION_free(server->session);
}

/* Sessions go in and out as copies, since OpenSSL spoils one whose connection ends abruptly. */
static int keep(SSL *connection, SSL_SESSION *session)
{
    struct resumption *resumption = SSL_CTX_get_app_data(SSL_get_SSL_CTX(connection));
    const char *host = expected_host(connection);
    struct server *server = find(resumption, host);

    if (!host || SSL_get_verify_result(connection) != X509_V_OK || SSL_session_reused(connection))
        return 0;
    if (!server)
        server = &resumption->servers[resumption->next_to_replace++ % SERVERS_MAX];
    server_clear(server);
    *server = (struct server){xstrdup(host), must(SSL_SESSION_dup(session)), time(NULL)};
    return 0;
}

struct resumption *resumption_new(SSL_CTX *context)
{
    struct resumption *resumption = xcalloc(1, sizeof(*resumption));

    SSL_CTX_set_app_data(context, resumption);
    SSL_CTX_clear_options(context, SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(context, keep);
    return resumption;
}

void resumption_free(struct resumption *resumption)
{
    if (!resumption)
        return;
    for (size_t i = 0; i < SERVERS_MAX; i++)
        server_clear(&resumption->servers[i]);
    free(resumption);
}

void resumption_offer(struct resumption *resumption, SSL *connection)
{
    const struct server *server = find(resumption, expected_host(connection));

    if (!server || labs(time(NULL) - server->verified) >= VERIFIED_SECONDS_MAX)
        return;
    SSL_SESSION *copy = must(SSL_SESSION_dup(server->session));
    SSL_set_session(connection, copy);
    SSL_SESSION_free(copy);
}
