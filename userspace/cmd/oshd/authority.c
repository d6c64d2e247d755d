#include "cmd/oshd/authority.h"

#include <inttypes.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <stdbool.h>
#include <string.h>

#include "base/memory.h"

#define VALID_DAYS 3650

DEFINE_CLEANUP(EVP_PKEY *, EVP_PKEY_free)
DEFINE_CLEANUP(X509 *, X509_free)
DEFINE_CLEANUP(X509_EXTENSION *, X509_EXTENSION_free)
DEFINE_CLEANUP(BIO *, BIO_free)

static bool add_extension(X509 *certificate, int nid, const char *value)
{
    X509V3_CTX context;

    X509V3_set_ctx(&context, certificate, certificate, NULL, NULL, 0);
    CLEANUP(X509_EXTENSION_free_pointer)
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
    return extension && X509_add_ext(certificate, extension, -1);
}

static bool self_sign(X509 *certificate, EVP_PKEY *key)
{
    X509_NAME *name = X509_get_subject_name(certificate);
    uint64_t serial;

    if (RAND_bytes((unsigned char *)&serial, sizeof(serial)) != 1)
        return false;
    AUTO_FREE char *common_name = xformat("osh sandbox CA %016" PRIx64, serial);
    return X509_set_version(certificate, X509_VERSION_3) &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
           X509_NAME_add_entry_by_NID(name, NID_commonName, MBSTRING_ASC,
                                      (unsigned char *)common_name, -1, -1, 0) &&
           X509_set_issuer_name(certificate, name) &&
           X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, NULL) &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), VALID_DAYS, 0, NULL) &&
           X509_set_pubkey(certificate, key) &&
           add_extension(certificate, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
           add_extension(certificate, NID_key_usage, "critical,keyCertSign,cRLSign") &&
           add_extension(certificate, NID_subject_key_identifier, "hash") &&
           X509_sign(certificate, key, EVP_sha256()) > 0;
}

static char *text_of(BIO *memory)
{
    char *data;
    long size = BIO_get_mem_data(memory, &data);

    return must(strndup(data, size));
}

int authority_make(struct authority *authority, struct error *error)
{
    CLEANUP(EVP_PKEY_free_pointer) EVP_PKEY *key = EVP_EC_gen("P-256");
    CLEANUP(X509_free_pointer) X509 *certificate = must(X509_new());
    CLEANUP(BIO_free_pointer) BIO *key_text = must(BIO_new(BIO_s_secmem()));
    CLEANUP(BIO_free_pointer) BIO *certificate_text = must(BIO_new(BIO_s_mem()));

    if (!key || !self_sign(certificate, key) ||
        !PEM_write_bio_X509(certificate_text, certificate) ||
        !PEM_write_bio_PrivateKey(key_text, key, NULL, NULL, 0, NULL, NULL))
        return error_set(error, EIO, "cannot make the sandbox's CA: %s",
                         ERR_error_string(ERR_get_error(), NULL));
    *authority = (struct authority){text_of(key_text), text_of(certificate_text)};
    return 0;
}

void authority_clear(struct authority *authority)
{
    if (authority->key)
        explicit_bzero(authority->key, strlen(authority->key));
    free(TAKE(authority->key));
    free(TAKE(authority->certificate));
}
