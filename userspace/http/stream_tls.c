/* OpenSSL reads and writes a stream's buffers, and so never makes a system call of its own. */
#include "http/stream_tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/memory.h"

/* Far above what back-pressure allows: only a peer that provokes alerts, unread, gets here. */
#define WIRE_BYTES_MAX (16UL * STREAM_WINDOW)

static int bio_read(BIO *bio, char *data, size_t size, size_t *got)
{
    struct stream *stream = BIO_get_data(bio);
    struct bytes unread = buffer_bytes(&stream->unread);

    if (unread.size > 0) {
        struct bytes part = bytes_take_at_most(&unread, size);
        memcpy(data, part.data, part.size);
        buffer_consume(&stream->unread, part.size);
        if (unread.size == 0)
            buffer_free(&stream->unread);
        *got = part.size;
    } else {
        *got = stream_read_socket(stream, data, size);
    }
    /* Even at the end, which OpenSSL would take as fatal to both directions. */
    BIO_clear_retry_flags(bio);
    if (*got == 0)
        BIO_set_retry_read(bio);
    return *got > 0;
}

static int bio_write(BIO *bio, const char *data, size_t size, size_t *written)
{
    struct stream *stream = BIO_get_data(bio);

    BIO_clear_retry_flags(bio);
    if (buffer_size(&stream->wire) > WIRE_BYTES_MAX)
        return 0;
    if (!stream->output_over)
        buffer_add(&stream->wire, (struct bytes){data, size});
    *written = size;
    return 1;
}

static long bio_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

void stream_start_tls(struct stream *stream, SSL *tls)
{
    static BIO_METHOD *method;

    if (!method) {
        method = must(BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "stream"));
        BIO_meth_set_read_ex(method, bio_read);
        BIO_meth_set_write_ex(method, bio_write);
        BIO_meth_set_ctrl(method, bio_control);
    }
    BIO *bio = must(BIO_new(method));
    BIO_set_data(bio, stream);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls, bio, bio);
    SSL_set_read_ahead(tls, 1);
    SSL_set_default_read_buffer_len(tls, STREAM_WINDOW);
    stream->tls = tls;
    stream->handshaking = true;
    buffer_add(&stream->unread, buffer_bytes(&stream->in));
    buffer_reset(&stream->in);
    /* If the socket has ended, that shows again once UNREAD is decrypted. */
    if (stream->end == STREAM_CLOSED)
        stream->end = STREAM_OPEN;
}

static void fail_in_tls(struct stream *stream)
{
    long verdict = SSL_get_verify_result(stream->tls);
    const char *why = verdict == X509_V_OK ? ERR_reason_error_string(ERR_peek_error())
                                           : X509_verify_cert_error_string(verdict);

    stream_fail(stream, why ? why : "TLS failed");
}

static void note_stall(struct stream *stream, int result)
{
    int cause = SSL_get_error(stream->tls, result);

    if (cause == SSL_ERROR_WANT_READ && stream->socket_end == STREAM_OPEN)
        return;
    if (cause != SSL_ERROR_WANT_READ && cause != SSL_ERROR_ZERO_RETURN)
        fail_in_tls(stream);
    else if (stream->handshaking)
        stream_fail(stream, "the connection closed during the TLS handshake");
    else if (cause == SSL_ERROR_ZERO_RETURN)
        stream->end = STREAM_CLOSED;
    else
        stream->end = stream->socket_end == STREAM_CLOSED ? STREAM_CUT : STREAM_FAILED;
    /* The queue is shared, and SSL_get_error would blame the next connection for it. */
    ERR_clear_error();
}

static bool may_yield_more(const struct stream *stream)
{
    return stream->readable || stream->socket_end != STREAM_OPEN ||
           buffer_size(&stream->unread) > 0 || SSL_has_pending(stream->tls);
}

void stream_decrypt(struct stream *stream)
{
    if (stream->handshaking) {
        if (!SSL_in_before(stream->tls) && !may_yield_more(stream))
            return;
        int result = SSL_do_handshake(stream->tls);
        if (result != 1) {
            note_stall(stream, result);
            return;
        }
        ERR_clear_error();
        stream->handshaking = false;
    }
    while (buffer_size(&stream->in) < STREAM_WINDOW && may_yield_more(stream)) {
        size_t room = STREAM_WINDOW - buffer_size(&stream->in), got;
        if (!SSL_read_ex(stream->tls, buffer_reserve(&stream->in, room), room, &got)) {
            note_stall(stream, 0);
            return;
        }
        buffer_commit(&stream->in, got);
    }
}

void stream_encrypt(struct stream *stream, struct bytes bytes)
{
    size_t written;

    if (!SSL_write_ex(stream->tls, bytes.data, bytes.size, &written)) {
        fail_in_tls(stream);
        ERR_clear_error();
    }
}

void stream_encrypt_close(struct stream *stream)
{
    if (!(SSL_get_shutdown(stream->tls) & SSL_SENT_SHUTDOWN) && SSL_shutdown(stream->tls) < 0)
        ERR_clear_error();
}
