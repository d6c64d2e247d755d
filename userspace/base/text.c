#include "base/text.h"

#include <ctype.h>
#include <locale.h>
#include <stdio.h>
#include <wchar.h>

#include "base/memory.h"

static bool steers_terminal(wchar_t c)
{
    return c < 0x20 || (c >= 0x7f && c <= 0x9f) || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069);
}

char *text_printable(const char *text)
{
    static locale_t utf8;
    size_t left = strlen(text);
    char *printable = xcalloc(left + 1, sizeof("\\xNN") - 1);
    char *out = printable;

    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t previous = uselocale(utf8);
    while (left > 0) {
        wchar_t c = 0;
        size_t length = mbrtowc(&c, text, left, &(mbstate_t){0});
        if (length > left || c > 0x10ffff || steers_terminal(c)) {
            out += sprintf(out, "\\x%02x", (unsigned char)*text);
            length = 1;
        } else {
            out = mempcpy(out, text, length);
        }
        text += length;
        left -= length;
    }
    uselocale(previous);
    return printable;
}

bool text_to_number(const char *text, uint64_t maximum, uint64_t *number)
{
    char *end;

    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)text[0]) || *end || errno || value > maximum)
        return false;
    *number = value;
    return true;
}
