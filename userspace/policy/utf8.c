#include "policy/utf8.h"

#include <ctype.h>
#include <jansson.h>

static int is_ascii(int byte)
{
    return isascii(byte);
}

bool text_is_utf8(struct bytes text)
{
    /* Most text is ASCII, and jansson checks only what it has copied. */
    if (bytes_all(text, is_ascii))
        return true;
    json_auto_t *checked = json_stringn(text.data, text.size);
    return checked != NULL;
}
