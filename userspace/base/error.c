#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

int error_format(struct error *error, int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->message, sizeof(error->message), format, arguments);
    va_end(arguments);
    return -code;
}

int error_format_system(struct error *error, int code, const char *format, ...)
{
    char what[sizeof(error->message)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(what, sizeof(what), format, arguments);
    va_end(arguments);
    code = code ? abs(code) : EIO;
    return error_set(error, code, "%s: %s", what, strerror(code));
}

void complain(const char *format, ...)
{
    char message[4096];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    AUTO_FREE char *printable = text_printable(message);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, printable);
}
