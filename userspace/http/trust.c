#include "http/trust.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "base/memory.h"
#include "base/text.h"

struct anchor {
    unsigned char *der; /* NULL once it is in the store */
    long size;
};

struct trust {
    X509_STORE *store;
    struct anchor *anchors;
    size_t count;
};

/*
 * Moves into the store each certificate whose encoding holds this one's issuer, and queues it to
 * have its own issuer found. That only narrows the bundle: OpenSSL still decides who signed what.
 */
static void admit_issuers(struct trust *trust, const X509 *certificate, STACK_OF(X509) * queue)
{
    const unsigned char *issuer;
    size_t issuer_size;

    if (!X509_NAME_get0_der(X509_get_issuer_name(certificate), &issuer, &issuer_size))
        return;
    for (size_t i = 0; i < trust->count; i++) {
        struct anchor *anchor = &trust->anchors[i];
        if (!anchor->der || !bytes_contain((struct bytes){(const char *)anchor->der, anchor->size},
                                           (struct bytes){(const char *)issuer, issuer_size}))
            continue;
        X509 *parsed = d2i_X509_AUX(NULL, &(const unsigned char *){anchor->der}, anchor->size);
        if (parsed && X509_STORE_add_cert(trust->store, parsed))
            sk_X509_push(queue, parsed);
        X509_free(parsed);
        OPENSSL_free(TAKE(anchor->der));
    }
}

static int verify_chain(X509_STORE_CTX *verification, void *context)
{
    /* It borrows its items from the chain, which begins with the leaf, and from the store. */
    STACK_OF(X509) *queue = must(sk_X509_dup(X509_STORE_CTX_get0_untrusted(verification)));

    ERR_set_mark();
    while (sk_X509_num(queue) > 0)
        admit_issuers(context, sk_X509_pop(queue), queue);
    ERR_pop_to_mark();
    sk_X509_free(queue);
    return X509_verify_cert(verification) == 1;
}

struct trust *trust_new(struct bytes pem, SSL_CTX *context)
{
    struct trust *trust = xcalloc(1, sizeof(*trust));
    BIO *text = must(BIO_new_mem_buf(pem.data, (int)pem.size));
    struct anchor anchor;
    char *label, *headers;

    while (PEM_read_bio(text, &label, &headers, &anchor.der, &anchor.size)) {
        if (streq(label, PEM_STRING_X509) || streq(label, PEM_STRING_X509_TRUSTED))
            *APPEND(trust->anchors, trust->count) = anchor;
        else
            OPENSSL_free(anchor.der);
        OPENSSL_free(label);
        OPENSSL_free(headers);
    }
    ERR_clear_error();
    BIO_free(text);
    trust->store = SSL_CTX_get_cert_store(context);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_cert_verify_callback(context, verify_chain, trust);
    return trust;
}

void trust_free(struct trust *trust)
{
    if (!trust)
        return;
    for (size_t i = 0; i < trust->count; i++)
        OPENSSL_free(trust->anchors[i].der);
    free(trust->anchors);
    free(trust);
}
