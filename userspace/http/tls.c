#include "http/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/address.h"
#include "base/memory.h"
#include "http/authority.h"
#include "http/resumption.h"
#include "http/trust.h"

/* In ALPN's encoding. HTTP/1.0 is for the clients that offer nothing else. */
static const unsigned char only_http1[] = "\x08http/1.1";
static const unsigned char either_version[] = "\x02h2\x08http/1.1";
static const unsigned char accepted_protocols[] = "\x02h2\x08http/1.1\x08http/1.0";

struct tls {
    char *authority_pem, *bundle_pem; /* until they are parsed */
    struct authority *authority;
    struct trust *trust;
    struct resumption *resumption;
    SSL_CTX *accepting, *connecting;
};

struct tls *tls_new(char *authority_pem, char *bundle_pem)
{
    struct tls *tls = xcalloc(1, sizeof(*tls));

    tls->authority_pem = authority_pem;
    tls->bundle_pem = bundle_pem;
    return tls;
}

static void wipe_authority_pem(struct tls *tls)
{
    if (tls->authority_pem)
        explicit_bzero(tls->authority_pem, strlen(tls->authority_pem));
    free(TAKE(tls->authority_pem));
}

void tls_free(struct tls *tls)
{
    wipe_authority_pem(tls);
    free(tls->bundle_pem);
    SSL_CTX_free(tls->accepting);
    SSL_CTX_free(tls->connecting);
    authority_free(tls->authority);
    trust_free(tls->trust);
    resumption_free(tls->resumption);
    free(tls);
}

/* OpenSSL fails at these steps only for want of memory. */
static void require(bool succeeded)
{
    if (!succeeded)
        must(NULL);
}

static SSL_CTX *context_new(const SSL_METHOD *method)
{
    require(OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL));
    SSL_CTX *context = must(SSL_CTX_new(method));

    /* AES-128 is first because it is the fastest; TLS 1.2 keeps its forward-secret AEADs. */
    require(SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) &&
            SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:"
                                              "TLS_CHACHA20_POLY1305_SHA256") &&
            SSL_CTX_set_cipher_list(context, "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20"));
    SSL_CTX_set_security_level(context, 2);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET |
                                     SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    return context;
}

static int choose_protocol(SSL *connection, const unsigned char **chosen, unsigned char *length,
                           const unsigned char *offers, unsigned size, void *context)
{
    (void)connection, (void)context;
    int outcome = SSL_select_next_proto((unsigned char **)chosen, length, accepted_protocols,
                                        sizeof(accepted_protocols) - 1, offers, size);
    return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

SSL *tls_accept_as(struct tls *tls, const struct name *host)
{
    if (!tls->accepting) {
        tls->accepting = context_new(TLS_server_method());
        SSL_CTX_set_num_tickets(tls->accepting, 0);
        SSL_CTX_set_alpn_select_cb(tls->accepting, choose_protocol, NULL);
        tls->authority = authority_new(bytes_of(tls->authority_pem));
        wipe_authority_pem(tls);
    }

    SSL *connection = must(SSL_new(tls->accepting));
    SSL_set_accept_state(connection);
    if (!tls->authority || !authority_certify(tls->authority, host, connection))
        SSL_free(TAKE(connection));
    ERR_clear_error();
    return connection;
}

SSL *tls_connect_to(struct tls *tls, const struct name *host, bool offers_http2)
{
    if (!tls->connecting) {
        AUTO_FREE char *bundle = TAKE(tls->bundle_pem);
        tls->connecting = context_new(TLS_client_method());
        tls->trust = trust_new(bytes_of(bundle), tls->connecting);
        tls->resumption = resumption_new(tls->connecting);
    }

    SSL *connection = must(SSL_new(tls->connecting));
    X509_VERIFY_PARAM *expected = SSL_get0_param(connection);
    const unsigned char *offers = offers_http2 ? either_version : only_http1;
    require(SSL_set_alpn_protos(connection, offers, strlen((const char *)offers)) == 0);
    SSL_set_connect_state(connection);
    X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS |
                                                  X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    if (address_parse(host->text, &(struct osh_address){0}))
        require(X509_VERIFY_PARAM_set1_ip_asc(expected, host->text));
    else
        require(X509_VERIFY_PARAM_set1_host(expected, host->text, 0) &&
                SSL_set_tlsext_host_name(connection, host->text));
    resumption_offer(tls->resumption, connection);
    return connection;
}

bool tls_speaks_http2(const SSL *connection)
{
    const unsigned char *protocol;
    unsigned size;

    SSL_get0_alpn_selected(connection, &protocol, &size);
    return bytes_are((struct bytes){(const char *)protocol, size}, "h2");
}

bool tls_refused_peer(const SSL *connection)
{
    return connection && SSL_get_verify_result(connection) != X509_V_OK;
}
