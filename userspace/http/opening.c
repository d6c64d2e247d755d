#include "http/opening.h"

#include <ctype.h>
#include <openssl/ssl.h>

#include "base/memory.h"

#define TLS_VERSION_BYTES 2
#define LENIENT_MAJOR_MAX 15 /* Go's server takes any of these in a first record */

static bool parse_server_name(struct bytes extension, struct name *server_name)
{
    struct bytes list, name;
    size_t type;

    return bytes_take_counted(&extension, 2, &list) && extension.size == 0 &&
           bytes_take_number(&list, 1, &type) && type == TLSEXT_NAMETYPE_host_name &&
           bytes_take_counted(&list, 2, &name) && list.size == 0 &&
           name_parse_host(name, server_name);
}

/* Strict, because a server that read a relayed hello another way could find another name in it. */
static enum opening parse_hello(struct bytes hello, struct name *server_name)
{
    struct bytes session, ciphers, compressions, extensions = {0}, extension;
    enum opening found = OPENING_TLS_UNNAMED;
    size_t type;

    if (!bytes_skip(&hello, TLS_VERSION_BYTES + SSL3_RANDOM_SIZE) ||
        !bytes_take_counted(&hello, 1, &session) || !bytes_take_counted(&hello, 2, &ciphers) ||
        !bytes_take_counted(&hello, 1, &compressions) ||
        (hello.size > 0 && !bytes_take_counted(&hello, 2, &extensions)) || hello.size > 0)
        return OPENING_TLS_MALFORMED;
    while (extensions.size > 0) {
        if (!bytes_take_number(&extensions, 2, &type) ||
            !bytes_take_counted(&extensions, 2, &extension))
            return OPENING_TLS_MALFORMED;
        if (type != TLSEXT_TYPE_server_name)
            continue;
        if (found == OPENING_TLS || !parse_server_name(extension, server_name))
            return OPENING_TLS_MALFORMED;
        found = OPENING_TLS;
    }
    return found;
}

static enum opening classify_tls(struct bytes records, struct name *server_name)
{
    CLEANUP(buffer_free) struct buffer joined = {0};
    struct bytes fragment, hello;
    size_t type;

    while (bytes_take_number(&records, 1, &type)) {
        if (type != SSL3_RT_HANDSHAKE)
            return OPENING_TLS_MALFORMED;
        if (!bytes_skip(&records, TLS_VERSION_BYTES) || !bytes_take_counted(&records, 2, &fragment))
            break;
        buffer_add(&joined, fragment);

        struct bytes message = buffer_bytes(&joined);
        if (!bytes_take_number(&message, 1, &type) || type != SSL3_MT_CLIENT_HELLO)
            return OPENING_TLS_MALFORMED;
        if (bytes_take_counted(&message, 3, &hello))
            return parse_hello(hello, server_name);
    }
    return OPENING_INCOMPLETE;
}

static int is_line_byte(int byte)
{
    return !iscntrl(byte) || isspace(byte);
}

/* Generous, because whatever is not taken for HTTP may be relayed with its Host unchecked. */
static enum opening classify_text(struct bytes text)
{
    struct bytes line, after_letter;
    size_t first;

    while (bytes_start_with(text, "\r") || bytes_start_with(text, "\n"))
        bytes_skip(&text, 1);
    after_letter = text;
    if (bytes_take_number(&after_letter, 1, &first) && !isalpha((int)first))
        return OPENING_OTHER;
    if (bytes_take_until(&text, '\n', &line))
        return bytes_contain(line, bytes_of("HTTP/1")) ? OPENING_HTTP : OPENING_OTHER;
    return bytes_all(text, is_line_byte) ? OPENING_INCOMPLETE : OPENING_OTHER;
}

enum opening opening_classify(struct bytes first, struct name *server_name)
{
    /* Some other protocols start with the same first byte, as a length. */
    if (bytes_start_with(first, "\x16\x03") || bytes_are(first, "\x16"))
        return classify_tls(first, server_name);
    return classify_text(first);
}

static enum opening find_preamble(struct bytes first)
{
    static const char requests[][OPENING_PREAMBLE_BYTES] = {
        {0, 0, 0, 8, 0x04, (char)0xd2, 0x16, 0x2f}, /* for TLS */
        {0, 0, 0, 8, 0x04, (char)0xd2, 0x16, 0x30}, /* for GSSAPI, after which it may ask for TLS */
    };
    struct bytes start = bytes_take_at_most(&first, OPENING_PREAMBLE_BYTES);

    for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
        if (memcmp(start.data, requests[i], start.size) == 0)
            return start.size == OPENING_PREAMBLE_BYTES ? OPENING_PREAMBLE : OPENING_TOO_SHORT;
    return OPENING_OTHER;
}

enum opening opening_find_hello(struct bytes first, struct name *server_name)
{
    struct bytes rest = first;
    size_t type, major, message;

    if (!bytes_take_number(&rest, 1, &type) || type < SSL3_RT_CHANGE_CIPHER_SPEC ||
        type > SSL3_RT_APPLICATION_DATA)
        return find_preamble(first);
    if (!bytes_take_number(&rest, 1, &major))
        return OPENING_TOO_SHORT;
    if (major == SSL3_VERSION_MAJOR)
        return classify_tls(first, server_name);
    if (type != SSL3_RT_HANDSHAKE || major > LENIENT_MAJOR_MAX)
        return OPENING_OTHER;
    rest = first;
    if (!bytes_skip(&rest, SSL3_RT_HEADER_LENGTH) || !bytes_take_number(&rest, 1, &message))
        return OPENING_TOO_SHORT;
    /* An empty record can come before the one that holds the hello. */
    return message == SSL3_MT_CLIENT_HELLO || message == SSL3_RT_HANDSHAKE
               ? classify_tls(first, server_name)
               : OPENING_OTHER;
}
