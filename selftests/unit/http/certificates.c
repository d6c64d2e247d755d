/* TLS on both legs: what the client is shown, and what the server must prove. */
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "http/fixture.h"

struct identity {
    EVP_PKEY *key;
    X509 *certificate;
};

static struct identity sandbox_ca, root, intermediate, false_root;

static void add_extension(X509 *certificate, X509 *issuer, int id, const char *value)
{
    X509V3_CTX context;

    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = must(X509V3_EXT_nconf_nid(NULL, &context, id, value));
    X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
}

/* An authority unless it has a HOST, and self-signed unless it has an ISSUER. */
static struct identity create(const char *subject, const char *host, const struct identity *issuer,
                              long seconds_left)
{
    struct identity made = {must(EVP_EC_gen("P-256")), must(X509_new())};
    const struct identity *signer = issuer ? issuer : &made;
    X509 *certificate = made.certificate;

    X509_set_version(certificate, X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                               (const unsigned char *)subject, -1, -1, 0);
    X509_set_issuer_name(certificate, X509_get_subject_name(signer->certificate));
    X509_gmtime_adj(X509_getm_notBefore(certificate), -7200);
    X509_gmtime_adj(X509_getm_notAfter(certificate), seconds_left);
    X509_set_pubkey(certificate, made.key);
    add_extension(certificate, signer->certificate, NID_subject_key_identifier, "hash");
    add_extension(certificate, signer->certificate, NID_authority_key_identifier, "keyid");
    if (host) {
        add_extension(certificate, signer->certificate, NID_subject_alt_name, host);
    } else {
        add_extension(certificate, signer->certificate, NID_basic_constraints, "critical,CA:TRUE");
        add_extension(certificate, signer->certificate, NID_key_usage, "critical,keyCertSign");
    }
    assert_true(X509_sign(certificate, signer->key, EVP_sha256()));
    return made;
}

static void destroy(struct identity *identity)
{
    EVP_PKEY_free(identity->key);
    X509_free(identity->certificate);
}

static char *pem_of(EVP_PKEY *key, X509 *first, X509 *second)
{
    BIO *text = must(BIO_new(BIO_s_mem()));
    char *data;

    if (key)
        PEM_write_bio_PrivateKey(text, key, NULL, NULL, 0, NULL, NULL);
    PEM_write_bio_X509(text, first);
    if (second)
        PEM_write_bio_X509(text, second);
    long size = BIO_get_mem_data(text, &data);
    char *copy = must(strndup(data, size));
    BIO_free(text);
    return copy;
}

static void trust(X509 *first, X509 *second)
{
    tls_free(rig.options.tls);
    rig.options.tls =
        tls_new(pem_of(sandbox_ca.key, sandbox_ca.certificate, NULL), pem_of(NULL, first, second));
    restart_proxy();
}

/* It verifies as strictly as OpenSSL can. PROTOCOLS is an ALPN list. */
static void connect_tls_client(const char *name, const char *protocols)
{
    SSL_CTX *context = must(SSL_CTX_new(TLS_client_method()));

    X509_STORE_add_cert(SSL_CTX_get_cert_store(context), sandbox_ca.certificate);
    SSL *tls = must(SSL_new(context));
    SSL_CTX_free(context);
    SSL_set_verify(tls, SSL_VERIFY_PEER, NULL);
    X509_VERIFY_PARAM_set_flags(SSL_get0_param(tls), X509_V_FLAG_X509_STRICT);
    SSL_set_hostflags(tls, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    SSL_set1_host(tls, name ? name : address_format(&rig.caller.address).text);
    SSL_set_tlsext_host_name(tls, name);
    SSL_set_alpn_protos(tls, (const unsigned char *)protocols, strlen(protocols));
    SSL_set_connect_state(tls);
    connect_client();
    stream_start_tls(rig.client, tls);
}

static void accept_tls_server(struct identity identity, X509 *chain)
{
    SSL_CTX *context = must(SSL_CTX_new(TLS_server_method()));
    SSL *tls = must(SSL_new(context));

    SSL_CTX_free(context);
    assert_true(SSL_use_cert_and_key(tls, identity.certificate, identity.key, NULL, 1));
    if (chain)
        SSL_add1_chain_cert(tls, chain);
    destroy(&identity);
    SSL_set_accept_state(tls);
    accept_server();
    stream_start_tls(rig.server, tls);
}

static void get_from(struct identity server, X509 *chain)
{
    connect_tls_client(HOST, "\x02h3\x08http/1.1");
    say(rig.client, GET);
    accept_tls_server(server, chain);
}

static struct identity honest_server(const struct identity *issuer)
{
    return create("server", "DNS:" HOST, issuer, 3600);
}

TEST(request_passes_between_two_verified_connections)
{
    const unsigned char *protocol;
    unsigned length;

    trust(false_root.certificate, root.certificate);
    get_from(honest_server(&intermediate), intermediate.certificate);
    hear(rig.server, GET);
    pass(rig.server, rig.client, OK);
    assert_string_equal(SSL_get_servername(rig.server->tls, TLSEXT_NAMETYPE_host_name), HOST);
    SSL_get0_alpn_selected(rig.client->tls, &protocol, &length);
    assert_true(bytes_are((struct bytes){(const char *)protocol, length}, "http/1.1"));
    expect_event(OSH_PROXY_ALLOW, "GET https://" HOST ":PORT/a");
}

TEST(bundle_may_supply_the_intermediate)
{
    trust(root.certificate, intermediate.certificate);
    get_from(honest_server(&intermediate), NULL);
    hear(rig.server, GET);
}

TEST(server_that_fails_verification_gets_no_request)
{
    const struct {
        struct identity server;
        X509 *chain;
        const char *cause;
    } cases[] = {
        {create("server", "DNS:" HOST, NULL, 3600), NULL, "self-signed"},
        {create(HOST, "DNS:other.test", &root, 3600), NULL, "hostname mismatch"},
        {create("server", "DNS:" HOST, &root, -3600), NULL, "expired"},
        {honest_server(&false_root), false_root.certificate, "failed certificate verification"},
        {honest_server(&sandbox_ca), NULL, "unable to get local issuer"},
    };

    trust(root.certificate, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        get_from(cases[i].server, cases[i].chain);
        expect_refusal(502, cases[i].cause);
        hear_end(rig.server, STREAM_FAILED);
        expect_event(OSH_PROXY_ALLOW, "GET https://" HOST ":PORT/a");
        expect_event(OSH_PROXY_DENY, "GET https://" HOST ":PORT/a");
    }
}

TEST(server_that_stalls_its_handshake_times_out)
{
    rig.options.patience.dial = 20;
    trust(root.certificate, NULL);
    connect_tls_client(HOST, "");
    say(rig.client, GET);
    expect_refusal(502, "timed out");
}

TEST(host_must_be_the_tls_server_name)
{
    trust(root.certificate, NULL);
    load(READ_ONLY ", " DIRECT_NEIGHBOUR);
    connect_tls_client(HOST, "");
    say(rig.client, "POST /a HTTP/1.1\r\nHost: " NEIGHBOUR ":PORT\r\n\r\n");
    expect_refusal(403, "request_authority_mismatch");
    expect_no_dial();
}

TEST(refused_name_or_address_can_read_why_and_is_logged_once)
{
    static const char *const cases[][3] = {
        {NEIGHBOUR, NEIGHBOUR ":PORT", "GET / HTTP/1.1\r\nHost: " NEIGHBOUR ":PORT\r\n\r\n"},
        {NULL, "240.111.0.1:PORT", "GET / HTTP/1.1\r\nHost: 240.111.0.1:PORT\r\n\r\n"},
    };

    trust(root.certificate, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        connect_tls_client(cases[i][0], "");
        say(rig.client, cases[i][2]);
        expect_refusal(403, "policy_denied");
        assert_int_equal(expect_event(OSH_PROXY_DENY, cases[i][1])->kind, OSH_PROXY_EVENT_NET);
        assert_false(has_event());
    }
    expect_no_dial();
}

TEST(client_that_offers_no_http_is_told_so_and_logged)
{
    trust(root.certificate, NULL);
    connect_tls_client(HOST, "\x04imap");
    hear_end(rig.client, STREAM_FAILED);
    assert_non_null(strstr(rig.client->failure, "no application protocol"));
    assert_non_null(strstr(expect_event(OSH_PROXY_DENY, HOST ":PORT")->reason, "handshake"));
}

TEST(close_notify_is_sent_only_if_the_server_sent_it)
{
    static const enum stream_end ends[] = {STREAM_CLOSED, STREAM_CUT};

    trust(root.certificate, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
        get_from(honest_server(&root), NULL);
        hear(rig.server, GET);
        say(rig.server, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nsome");
        stream_finish(rig.server, ends[i]);
        hear(rig.client, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nsome");
        hear_end(rig.client, ends[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(request_passes_between_two_verified_connections),
        RIGGED(bundle_may_supply_the_intermediate),
        RIGGED(server_that_fails_verification_gets_no_request),
        RIGGED(server_that_stalls_its_handshake_times_out),
        RIGGED(host_must_be_the_tls_server_name),
        RIGGED(refused_name_or_address_can_read_why_and_is_logged_once),
        RIGGED(client_that_offers_no_http_is_told_so_and_logged),
        RIGGED(close_notify_is_sent_only_if_the_server_sent_it),
    };

    sandbox_ca = create("sandbox", NULL, NULL, 3600);
    root = create("root", NULL, NULL, 3600);
    false_root = create("root", NULL, NULL, 3600);
    intermediate = create("intermediate", NULL, &root, 3600);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
