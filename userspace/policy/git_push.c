#include "policy/git_push.h"

#include <ctype.h>

#include "base/memory.h"

#define LENGTH_DIGITS 4
#define PACKET_SIZE_MAX 65520
#define SHA1_DIGITS 40
#define SHA256_DIGITS 64

static struct push_item malformed(const char *cause)
{
    return (struct push_item){PUSH_MALFORMED, bytes_of(cause)};
}

static int is_zero(int byte)
{
    return byte == '0';
}

static int is_not_nul(int byte)
{
    return byte != 0;
}

static bool is_object_id(struct bytes id)
{
    return (id.size == SHA1_DIGITS || id.size == SHA256_DIGITS) && bytes_all(id, isxdigit);
}

static int may_be_in_ref(int byte)
{
    return byte > ' ' && byte != 0x7f && !strchr("~^:?*[\\", byte);
}

/* As git-check-ref-format(1) has it, so that no name can resolve to another ref's file. */
static bool is_ref(struct bytes name)
{
    static const char *const banned[] = {"..", "//", "/.", "@{", ".lock/"};

    for (size_t i = 0; i < ARRAY_SIZE(banned); i++) {
        if (bytes_contain(name, bytes_of(banned[i])))
            return false;
    }
    return bytes_start_with(name, "refs/") && bytes_all(name, may_be_in_ref) &&
           !bytes_drop_suffix(&name, "/") && !bytes_drop_suffix(&name, ".") &&
           !bytes_drop_suffix(&name, ".lock");
}

static struct push_item read_command(struct bytes line)
{
    /* Capabilities follow a NUL. */
    struct bytes command = bytes_take_while(&line, is_not_nul), old_id, new_id;

    if (bytes_are(command, "push-cert"))
        return malformed("it is signed, and osh reads no push certificate; use --no-signed");
    if (!bytes_take_until(&command, ' ', &old_id) || !bytes_take_until(&command, ' ', &new_id) ||
        !is_object_id(old_id) || !is_object_id(new_id) || old_id.size != new_id.size)
        return malformed("a command is not two object ids and a ref");
    if (!is_ref(command))
        return malformed("a ref's name is not valid, or is outside refs/");
    return (struct push_item){bytes_all(new_id, is_zero) ? PUSH_DELETE : PUSH_UPDATE, command};
}

static bool is_shallow(struct bytes line)
{
    return bytes_start_with(line, "shallow ") && bytes_skip(&line, strlen("shallow ")) &&
           is_object_id(line);
}

/* Options are recognised by being there, so no reading of the capabilities can hide one. */
static bool is_at_pack(const struct push_reader *reader)
{
    return bytes_start_with(reader->rest, "PACK") || (reader->rest.size == 0 && !reader->is_cut);
}

struct push_item push_next(struct push_reader *reader)
{
    struct bytes digits, line;
    char hex[LENGTH_DIGITS + 1];

    while (bytes_take(&reader->rest, LENGTH_DIGITS, &digits)) {
        if (!bytes_all(digits, isxdigit) || !bytes_to_text(digits, hex, sizeof(hex)))
            return malformed("it is not made of pkt-lines");
        size_t size = strtoul(hex, NULL, 16);
        if (size == 0 && (reader->is_in_options || is_at_pack(reader)))
            return (struct push_item){.kind = PUSH_END};
        if (size == 0) {
            reader->is_in_options = true;
            continue;
        }
        if (size < LENGTH_DIGITS || size > PACKET_SIZE_MAX)
            return malformed("a pkt-line has an impossible length");
        if (!bytes_take(&reader->rest, size - LENGTH_DIGITS, &line))
            break;
        bytes_drop_suffix(&line, "\n");
        if (reader->is_in_options)
            return bytes_all(line, is_not_nul) && !bytes_contain(line, bytes_of("\n"))
                       ? (struct push_item){PUSH_OPTION, line}
                       : malformed("a push option holds a NUL or a line break");
        if (!is_shallow(line))
            return read_command(line);
    }
    return (struct push_item){.kind = PUSH_INCOMPLETE};
}
