#include "dns/name.h"

#include <arpa/nameser.h>
#include <ctype.h>
#include <stdio.h>

#include "base/address.h"

#define NAME_LENGTH_MAX 253

static int is_label_byte(int byte)
{
    return isalnum(byte) || byte == '-' || byte == '_';
}

static bool is_label(struct bytes label)
{
    return label.size > 0 && label.size <= NS_MAXLABEL && bytes_all(label, is_label_byte);
}

bool name_parse(struct bytes raw, struct name *name)
{
    struct bytes label;

    bytes_drop_suffix(&raw, ".");
    struct bytes last = raw;
    while (bytes_take_until(&last, '.', &label))
        if (!is_label(label))
            return false;
    if (!is_label(last) || bytes_all(last, isdigit) ||
        !bytes_to_text(raw, name->text, NAME_LENGTH_MAX + 1))
        return false;
    for (size_t i = 0; i < raw.size; i++)
        name->text[i] = (char)tolower(name->text[i]);
    return true;
}

bool name_parse_host(struct bytes raw, struct name *name)
{
    struct address_text literal;
    struct osh_address address;

    if (name_parse(raw, name))
        return true;
    if (!bytes_to_text(raw, literal.text, sizeof(literal.text)) ||
        !address_parse(literal.text, &address))
        return false;
    *name = name_of_address(&address);
    return true;
}

struct name name_of_address(const struct osh_address *address)
{
    struct name name;

    snprintf(name.text, sizeof(name.text), "%s", address_format(address).text);
    return name;
}

bool address_stands_for_denied_name(const struct osh_address *address)
{
    return address_is_stand_in(address) && !address_is_unresolved(address) &&
           ntohl(address->words[3]) != OSH_HOST_LOOPBACK;
}
