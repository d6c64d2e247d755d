#include "base/bytes.h"

#include <ctype.h>

#include "base/memory.h"

bool bytes_contain(struct bytes bytes, struct bytes part)
{
    return bytes.size > 0 && memmem(bytes.data, bytes.size, part.data, part.size);
}

bool bytes_all(struct bytes bytes, int (*test)(int))
{
    for (size_t i = 0; i < bytes.size; i++)
        if (!test((unsigned char)bytes.data[i]))
            return false;
    return true;
}

struct bytes bytes_trim(struct bytes bytes)
{
    while (bytes.size > 0 && isblank((unsigned char)bytes.data[0]))
        bytes_skip(&bytes, 1);
    while (bytes.size > 0 && isblank((unsigned char)bytes.data[bytes.size - 1]))
        bytes.size--;
    return bytes;
}

bool bytes_to_text(struct bytes bytes, char *text, size_t capacity)
{
    if (bytes.size >= capacity || bytes_contain(bytes, (struct bytes){"", 1}))
        return false;
    if (bytes.size > 0)
        memcpy(text, bytes.data, bytes.size);
    text[bytes.size] = '\0';
    return true;
}

struct bytes bytes_take_at_most(struct bytes *from, uint64_t count)
{
    struct bytes taken = {from->data, count < from->size ? count : from->size};

    if (taken.size > 0)
        *from = (struct bytes){from->data + taken.size, from->size - taken.size};
    return taken;
}

bool bytes_take(struct bytes *from, size_t count, struct bytes *taken)
{
    if (count > from->size)
        return false;
    *taken = bytes_take_at_most(from, count);
    return true;
}

bool bytes_skip(struct bytes *from, size_t count)
{
    return bytes_take(from, count, &(struct bytes){0});
}

bool bytes_take_number(struct bytes *from, size_t width, size_t *big_endian)
{
    struct bytes digits;

    if (!bytes_take(from, width, &digits))
        return false;
    *big_endian = 0;
    for (size_t i = 0; i < digits.size; i++)
        *big_endian = *big_endian << 8 | (unsigned char)digits.data[i];
    return true;
}

bool bytes_take_counted(struct bytes *from, size_t width, struct bytes *taken)
{
    struct bytes rest = *from;
    size_t count;

    if (!bytes_take_number(&rest, width, &count) || !bytes_take(&rest, count, taken))
        return false;
    *from = rest;
    return true;
}

bool bytes_take_until(struct bytes *from, char delimiter, struct bytes *taken)
{
    const char *found = from->size > 0 ? memchr(from->data, delimiter, from->size) : NULL;

    return found && bytes_take(from, found - from->data, taken) && bytes_skip(from, 1);
}

bool bytes_take_through(struct bytes *from, const char *delimiter, struct bytes *taken)
{
    const char *found =
        from->size > 0 ? memmem(from->data, from->size, delimiter, strlen(delimiter)) : NULL;

    return found && bytes_take(from, found - from->data, taken) &&
           bytes_skip(from, strlen(delimiter));
}

struct bytes bytes_take_while(struct bytes *from, int (*test)(int))
{
    size_t count = 0;

    while (count < from->size && test((unsigned char)from->data[count]))
        count++;
    return bytes_take_at_most(from, count);
}

bool bytes_drop_suffix(struct bytes *from, const char *suffix)
{
    size_t length = strlen(suffix);

    if (length > from->size || memcmp(from->data + from->size - length, suffix, length) != 0)
        return false;
    from->size -= length;
    return true;
}

struct bytes bytes_take_before(struct bytes *from, const char *delimiters)
{
    struct bytes before = *from;

    for (; *delimiters; delimiters++) {
        struct bytes searched = before;
        bytes_take_until(&searched, *delimiters, &before);
    }
    return bytes_take_at_most(from, before.size);
}

void *buffer_reserve(struct buffer *buffer, size_t count)
{
    if (buffer->capacity - buffer->end < count && buffer->start > 0) {
        memmove(buffer->memory, buffer->memory + buffer->start, buffer_size(buffer));
        buffer->end -= buffer->start;
        buffer->start = 0;
    }
    if (buffer->capacity - buffer->end < count || !buffer->memory) {
        size_t needed = buffer->end + count;
        size_t doubled = buffer->capacity ? 2 * buffer->capacity : 512;
        if (needed < count)
            abort();
        buffer->capacity = needed > doubled ? needed : doubled;
        buffer->memory = must(realloc(buffer->memory, buffer->capacity));
    }
    return buffer->memory + buffer->end;
}

void buffer_commit(struct buffer *buffer, size_t count)
{
    if (count > buffer->capacity - buffer->end)
        abort();
    buffer->end += count;
}

void buffer_add(struct buffer *buffer, struct bytes bytes)
{
    if (bytes.size == 0)
        return;
    memcpy(buffer_reserve(buffer, bytes.size), bytes.data, bytes.size);
    buffer_commit(buffer, bytes.size);
}

void buffer_add_number(struct buffer *buffer, size_t width, uint64_t big_endian)
{
    while (width-- > 0)
        buffer_add(buffer, (struct bytes){&(char){(char)(big_endian >> (8 * width))}, 1});
}

void buffer_add_digits(struct buffer *buffer, uint64_t number, unsigned base)
{
    char digits[64];
    size_t first = sizeof(digits);

    do {
        digits[--first] = "0123456789abcdef"[number % base];
        number /= base;
    } while (number > 0);
    buffer_add(buffer, (struct bytes){&digits[first], sizeof(digits) - first});
}

void buffer_consume(struct buffer *buffer, size_t count)
{
    if (count > buffer_size(buffer))
        abort();
    buffer->start += count;
    if (buffer->start == buffer->end)
        buffer_reset(buffer);
}

void buffer_reset(struct buffer *buffer)
{
    buffer->start = buffer->end = 0;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->memory);
    *buffer = (struct buffer){0};
}
