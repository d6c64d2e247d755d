/* RFC 7292. It is written by hand because osh-init is static, and has no OpenSSL. */
#include "sandbox/java_store.h"

#include "base/memory.h"

#define LITERAL(text) {text, sizeof(text) - 1}

#define OID_DATA "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01"
#define OID_CERTIFICATE_BAG "\x06\x0b\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x03"
#define OID_X509 "\x06\x0a\x2a\x86\x48\x86\xf7\x0d\x01\x09\x16\x01"
#define VERSION_3 "\x02\x01\x03"
/* Java ignores a certificate without this attribute: 2.16.840.1.113894.746875.1.1, for any use. */
#define TRUSTED_BY_JAVA                                                        \
    "\x31\x18\x30\x16\x06\x0c\x60\x86\x48\x01\x86\xf9\x66\xad\xca\x7b\x01\x01" \
    "\x31\x06\x06\x04\x55\x1d\x25\x00"

enum tag {
    OCTET_STRING = 0x04,
    SEQUENCE = 0x30,
    EXPLICIT_0 = 0xa0,
};

/* A DER element that holds the next layer between fixed bytes. */
struct layer {
    enum tag tag;
    struct bytes before, after;
};

static const struct layer around_certificate[] = {
    {.tag = SEQUENCE, .before = LITERAL(OID_CERTIFICATE_BAG), .after = LITERAL(TRUSTED_BY_JAVA)},
    {.tag = EXPLICIT_0},
    {.tag = SEQUENCE, .before = LITERAL(OID_X509)},
    {.tag = EXPLICIT_0},
    {.tag = OCTET_STRING},
};

static const struct layer around_entries[] = {
    {.tag = SEQUENCE, .before = LITERAL(VERSION_3)}, /* PFX */
    {.tag = SEQUENCE, .before = LITERAL(OID_DATA)},
    {.tag = EXPLICIT_0},
    {.tag = OCTET_STRING},
    {.tag = SEQUENCE}, /* AuthenticatedSafe */
    {.tag = SEQUENCE, .before = LITERAL(OID_DATA)},
    {.tag = EXPLICIT_0},
    {.tag = OCTET_STRING},
    {.tag = SEQUENCE}, /* SafeContents */
};

/* How many bytes follow the first in the encoding of a length. */
static size_t long_form_width(size_t length)
{
    size_t width = 0;

    for (size_t rest = length < 0x80 ? 0 : length; rest > 0; rest >>= 8)
        width++;
    return width;
}

static size_t content_length(const struct layer *layers, size_t count, size_t core)
{
    size_t length = core;

    while (count-- > 0) {
        length += layers[count].before.size + layers[count].after.size;
        if (count > 0)
            length += 2 + long_form_width(length);
    }
    return length;
}

static void open_layers(struct buffer *out, const struct layer *layers, size_t count, size_t core)
{
    for (size_t i = 0; i < count; i++) {
        size_t length = content_length(&layers[i], count - i, core);
        size_t width = long_form_width(length);
        buffer_add_number(out, 1, layers[i].tag);
        buffer_add_number(out, 1, width > 0 ? 0x80 | width : length);
        buffer_add_number(out, width, length);
        buffer_add(out, layers[i].before);
    }
}

static void add_entry(struct buffer *store, struct bytes certificate)
{
    open_layers(store, around_certificate, ARRAY_SIZE(around_certificate), certificate.size);
    buffer_add(store, certificate);
    for (size_t i = ARRAY_SIZE(around_certificate); i-- > 0;)
        buffer_add(store, around_certificate[i].after);
}

/* Skips line ends, padding and whatever else is no digit. */
static void add_base64_decoded(struct buffer *out, struct bytes text)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint8_t value_plus_one[256] = {0}, *decoded = buffer_reserve(out, text.size);
    uint32_t pending = 0, bits = 0;
    size_t size = 0;

    for (size_t i = 0; digits[i]; i++)
        value_plus_one[(uint8_t)digits[i]] = i + 1;
    for (size_t i = 0; i < text.size; i++) {
        uint32_t digit = value_plus_one[(uint8_t)text.data[i]];
        if (digit == 0)
            continue;
        pending = pending << 6 | (digit - 1);
        bits += 6;
        if (bits >= 8) {
            bits -= 8;
            decoded[size++] = pending >> bits;
        }
    }
    buffer_commit(out, size);
}

/* Java would refuse the whole store for one certificate that is cut short. */
static bool is_one_sequence(struct bytes der)
{
    size_t tag, form;

    return bytes_take_number(&der, 1, &tag) && tag == SEQUENCE &&
           bytes_take_number(&der, 1, &form) && form > 0x80 && form < 0x84 &&
           bytes_take_counted(&der, form - 0x80, &(struct bytes){0}) && der.size == 0;
}

void java_store_add_head(struct buffer *store, size_t size)
{
    open_layers(store, around_entries, ARRAY_SIZE(around_entries), size);
}

void java_store_add_entries(struct buffer *store, struct bytes pem)
{
    CLEANUP(buffer_free) struct buffer certificate = {0};
    struct bytes text;

    while (bytes_take_through(&pem, "-----BEGIN CERTIFICATE-----", &text) &&
           bytes_take_until(&pem, '-', &text)) {
        buffer_reset(&certificate);
        add_base64_decoded(&certificate, text);
        if (is_one_sequence(buffer_bytes(&certificate)))
            add_entry(store, buffer_bytes(&certificate));
    }
}
