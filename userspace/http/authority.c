#include "http/authority.h"

#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/address.h"
#include "base/memory.h"
#include "base/text.h"

#define LEAVES_MAX 256
#define DAY (24L * 60 * 60)
#define SERIAL_BITS 127

DEFINE_CLEANUP(BIO *, BIO_free)
DEFINE_CLEANUP(BIGNUM *, BN_free)
DEFINE_CLEANUP(X509 *, X509_free)
DEFINE_CLEANUP(X509_EXTENSION *, X509_EXTENSION_free)

struct leaf {
    char *host;
    X509 *certificate;
    time_t issued;
};

struct authority {
    X509 *certificate;
    EVP_PKEY *key;
    EVP_PKEY *leaf_key; /* one for all leaves: they would live and leak together anyway */
    struct leaf leaves[LEAVES_MAX];
    size_t next_to_replace;
};

struct authority *authority_new(struct bytes pem)
{
    CLEANUP(BIO_free_pointer) BIO *text = must(BIO_new_mem_buf(pem.data, (int)pem.size));
    struct authority *authority = xcalloc(1, sizeof(*authority));

    authority->certificate = PEM_read_bio_X509(text, NULL, NULL, "");
    BIO_reset(text);
    authority->key = PEM_read_bio_PrivateKey(text, NULL, NULL, "");
    authority->leaf_key = EVP_EC_gen("P-256");
    if (authority->certificate && authority->key && authority->leaf_key &&
        X509_check_private_key(authority->certificate, authority->key))
        return authority;
    authority_free(authority);
    return NULL;
}

static void leaf_clear(struct leaf *leaf)
{
    free(leaf->host);
    X509_free(leaf->certificate);
}

void authority_free(struct authority *authority)
{
    if (!authority)
        return;
    for (size_t i = 0; i < LEAVES_MAX; i++)
        leaf_clear(&authority->leaves[i]);
    X509_free(authority->certificate);
    EVP_PKEY_free(authority->key);
    EVP_PKEY_free(authority->leaf_key);
    free(authority);
}

static bool add_extensions(X509 *leaf, X509 *issuer, const struct name *host)
{
    /* A struct name holds no comma, so it cannot add an entry of its own. */
    bool is_address = address_parse(host->text, &(struct osh_address){0});
    AUTO_FREE char *alternative_name = xformat("%s:%s", is_address ? "IP" : "DNS", host->text);
    const struct {
        int id;
        const char *value;
    } extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid,issuer"},
        {NID_subject_alt_name, alternative_name},
    };
    X509V3_CTX context;

    X509V3_set_ctx(&context, issuer, leaf, NULL, NULL, 0);
    X509V3_set_ctx_nodb(&context);
    for (size_t i = 0; i < ARRAY_SIZE(extensions); i++) {
        CLEANUP(X509_EXTENSION_free_pointer)
        X509_EXTENSION *extension =
            X509V3_EXT_nconf_nid(NULL, &context, extensions[i].id, extensions[i].value);
        if (!extension || !X509_add_ext(leaf, extension, -1))
            return false;
    }
    return true;
}

static X509 *issue(const struct authority *authority, const struct name *host)
{
    CLEANUP(X509_free_pointer) X509 *leaf = must(X509_new());
    CLEANUP(BN_free_pointer) BIGNUM *serial = must(BN_new());

    if (X509_set_version(leaf, X509_VERSION_3) &&
        BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
        BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(leaf)) &&
        X509_NAME_add_entry_by_NID(X509_get_subject_name(leaf), NID_organizationName, MBSTRING_ASC,
                                   (const unsigned char *)"osh inspected endpoint", -1, -1, 0) &&
        X509_set_issuer_name(leaf, X509_get_subject_name(authority->certificate)) &&
        X509_gmtime_adj(X509_getm_notBefore(leaf), -DAY) &&
        X509_gmtime_adj(X509_getm_notAfter(leaf), 7 * DAY) &&
        X509_set_pubkey(leaf, authority->leaf_key) &&
        add_extensions(leaf, authority->certificate, host) &&
        X509_sign(leaf, authority->key, EVP_sha256()))
        return TAKE(leaf);
    return NULL;
}

static X509 *find_or_issue(struct authority *authority, const struct name *host)
{
    time_t now = time(NULL);

    for (size_t i = 0; i < LEAVES_MAX && authority->leaves[i].host; i++) {
        const struct leaf *leaf = &authority->leaves[i];
        if (streq(leaf->host, host->text) && labs(now - leaf->issued) < DAY)
            return leaf->certificate;
    }

    X509 *certificate = issue(authority, host);
    if (certificate) {
        struct leaf *leaf = &authority->leaves[authority->next_to_replace++ % LEAVES_MAX];
        leaf_clear(leaf);
        *leaf = (struct leaf){xstrdup(host->text), certificate, now};
    }
    return certificate;
}

bool authority_certify(struct authority *authority, const struct name *host, SSL *tls)
{
    X509 *certificate = find_or_issue(authority, host);

    return certificate && SSL_use_cert_and_key(tls, certificate, authority->leaf_key, NULL, 1);
}
