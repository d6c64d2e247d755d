/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * Finds the server name in a TLS ClientHello, one field at a time, so that it does not matter how
 * the hello is split into segments or records.
 */
#include "socket.h"

#define RECORD_CHANGE_CIPHER 20
#define RECORD_HANDSHAKE 22
#define RECORD_DATA 23
#define RECORD_HEADER_BYTES 5
#define TLS_MAJOR 3
#define LENIENT_MAJOR_MAX 15 /* Go's server takes any of these in a first record */
#define CLIENT_HELLO 1
#define VERSION_AND_RANDOM_BYTES 34
#define EXTENSION_SERVER_NAME 0

/* PostgreSQL asks with one of these before it starts TLS. */
#define POSTGRES_WANTS_TLS 0x0000000804d2162fULL
#define POSTGRES_WANTS_GSS 0x0000000804d21630ULL

enum phase {
    MESSAGE_HEADER,
    SESSION_SIZE,
    CIPHERS_SIZE,
    COMPRESSION_SIZE,
    EXTENSIONS_SIZE,
    EXTENSION_HEADER,
    NAME_HEADER,
    NAME,
};

static const __u8 field_sizes[] = {
    [MESSAGE_HEADER] = 4,  [SESSION_SIZE] = 1,     [CIPHERS_SIZE] = 2, [COMPRESSION_SIZE] = 1,
    [EXTENSIONS_SIZE] = 2, [EXTENSION_HEADER] = 4, [NAME_HEADER] = 5,  [NAME] = 1,
};

/* Other protocols pass: they carry no name that could be checked. */
static __always_inline int take_opening(struct hello_parser *parser, __u8 byte)
{
    __u64 opening = parser->field << 8 | byte;
    __u8 size = ++parser->field_size;

    parser->field = opening;
    if (size == 1 && byte && (byte < RECORD_CHANGE_CIPHER || byte > RECORD_DATA))
        return HELLO_DONE;
    if (size == 2 && opening >> 8) {
        if (opening >> 8 != RECORD_HANDSHAKE)
            return byte == TLS_MAJOR ? HELLO_MALFORMED : HELLO_DONE;
        parser->in_tls = true;
        parser->may_be_other = byte != TLS_MAJOR;
        parser->record_header_size = size;
        parser->field = parser->field_size = 0;
        return byte <= LENIENT_MAJOR_MAX ? HELLO_NEEDS_MORE : HELLO_DONE;
    }
    if (size < sizeof(opening))
        return HELLO_NEEDS_MORE;
    parser->field = parser->field_size = 0;
    return opening == POSTGRES_WANTS_TLS || opening == POSTGRES_WANTS_GSS ? HELLO_NEEDS_MORE
                                                                          : HELLO_DONE;
}

static __always_inline int not_a_hello(const struct hello_parser *parser)
{
    return parser->may_be_other ? HELLO_DONE : HELLO_MALFORMED;
}

static __always_inline int take_record_header(struct hello_parser *parser, __u8 byte)
{
    if (parser->record_header_size == 0 && byte != RECORD_HANDSHAKE)
        return not_a_hello(parser);
    parser->record_header = parser->record_header << 8 | byte;
    if (++parser->record_header_size == RECORD_HEADER_BYTES) {
        parser->record_header_size = 0;
        parser->record_left = (__u16)parser->record_header;
    }
    return HELLO_NEEDS_MORE;
}

static __always_inline int take_name_byte(struct connection *connection, __u8 byte)
{
    struct hello_parser *parser = &connection->hello;
    bool is_last = parser->name_used + 1 == parser->name_size;

    if (byte <= ' ' || byte > '~' || (byte == '.' && parser->name_used == 0))
        return HELLO_MALFORMED;
    if (byte >= 'A' && byte <= 'Z')
        byte += 'a' - 'A';
    if (!is_last || byte != '.')
        connection->server_name[MASKED(parser->name_used++, OSH_SERVER_NAME_BYTES)] = byte;
    return is_last ? HELLO_DONE : HELLO_NEEDS_MORE;
}

static __always_inline int take_field(struct connection *connection, __u64 field)
{
    struct hello_parser *parser = &connection->hello;

    switch (parser->phase++) {
    case MESSAGE_HEADER:
        if (field >> 24 != CLIENT_HELLO)
            return not_a_hello(parser);
        parser->may_be_other = false;
        parser->message_left = field & 0xffffff;
        parser->skip = VERSION_AND_RANDOM_BYTES;
        return HELLO_NEEDS_MORE;
    case EXTENSIONS_SIZE:
        return HELLO_NEEDS_MORE;
    case EXTENSION_HEADER:
        if (field >> 16 == EXTENSION_SERVER_NAME) {
            parser->name_size = (__u16)field - field_sizes[NAME_HEADER];
        } else {
            parser->skip = (__u16)field;
            parser->phase = EXTENSION_HEADER;
        }
        return HELLO_NEEDS_MORE;
    case NAME_HEADER: {
        /* Exactly one host name, so that the server cannot pick another from the list. */
        __u64 size = parser->name_size;
        bool fits = size > 0 && size < OSH_SERVER_NAME_BYTES && size <= parser->message_left;
        return fits && field == ((size + 3) << 24 | size) ? HELLO_NEEDS_MORE : HELLO_MALFORMED;
    }
    case NAME:
        parser->phase = NAME;
        return take_name_byte(connection, field);
    default:
        parser->skip = field;
        return HELLO_NEEDS_MORE;
    }
}

VERIFIED_ALONE int hello_take_byte(struct connection *connection, __u8 byte)
{
    if (!connection)
        return HELLO_MALFORMED;

    struct hello_parser *parser = &connection->hello;
    if (!parser->in_tls)
        return take_opening(parser, byte);
    if (!parser->record_left)
        return take_record_header(parser, byte);

    __u64 field = parser->field << 8 | byte;
    parser->record_left--;
    parser->message_left--;
    parser->field = field;
    if (++parser->field_size < field_sizes[MASKED(parser->phase, sizeof(field_sizes))])
        return HELLO_NEEDS_MORE;
    parser->field = parser->field_size = 0;
    return take_field(connection, field);
}

struct feed {
    struct __sk_buff *packet;
    struct connection *connection;
    __u32 size;
    __u32 result;
};

#define MIN(a, b) ((a) < (b) ? (a) : (b))

static long feed_step(__u32 step, struct feed *feed)
{
    struct hello_parser *parser = &feed->connection->hello;
    __u32 skipped = MIN(MIN(parser->skip, parser->record_left),
                        MIN(parser->message_left, feed->size - parser->offset));
    __u8 byte;

    if (skipped) {
        parser->skip -= skipped;
        parser->record_left -= skipped;
        parser->message_left -= skipped;
        parser->offset += skipped;
    } else if (bpf_skb_load_bytes(feed->packet, parser->offset++, &byte, sizeof(byte))) {
        feed->result = HELLO_MALFORMED;
    } else {
        feed->result = hello_take_byte(feed->connection, byte);
    }
    if (feed->result == HELLO_NEEDS_MORE && parser->phase != MESSAGE_HEADER &&
        !parser->message_left)
        feed->result = HELLO_DONE; /* a hello with no name */
    return feed->result != HELLO_NEEDS_MORE || parser->offset >= feed->size;
}

VERIFIED_ALONE int hello_feed(struct __sk_buff *packet, struct connection *connection, __u32 offset)
{
    struct feed feed = {packet, connection, packet->len, HELLO_NEEDS_MORE};

    if (!connection)
        return HELLO_MALFORMED;
    connection->hello.offset = offset;
    bpf_loop(feed.size - offset, feed_step, &feed, 0);
    return feed.result;
}
