/* The only code that does arithmetic on pointers into bytes from the network. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

/* A view of memory that something else owns. */
struct bytes {
    const char *data;
    size_t size;
};

static inline struct bytes bytes_of(const char *text)
{
    return (struct bytes){text, strlen(text)};
}

/* Ignores ASCII case. */
static inline bool bytes_match(struct bytes a, struct bytes b)
{
    return a.size == b.size && (a.size == 0 || strncasecmp(a.data, b.data, a.size) == 0);
}

static inline bool bytes_are(struct bytes bytes, const char *word)
{
    return bytes_match(bytes, bytes_of(word));
}

static inline bool bytes_start_with(struct bytes bytes, const char *prefix)
{
    return bytes.size >= strlen(prefix) && memcmp(bytes.data, prefix, strlen(prefix)) == 0;
}

bool bytes_contain(struct bytes bytes, struct bytes part);
bool bytes_all(struct bytes bytes, int (*test)(int));

/* Without spaces and tabs at either end. */
struct bytes bytes_trim(struct bytes bytes);

/* Fails if BYTES hold a NUL, or do not fit with one added. */
bool bytes_to_text(struct bytes bytes, char *text, size_t capacity);

/* These shorten FROM. One that returns false has left it as it was. */
bool bytes_take(struct bytes *from, size_t count, struct bytes *taken);
bool bytes_skip(struct bytes *from, size_t count);
bool bytes_take_number(struct bytes *from, size_t width, size_t *big_endian);
/* A big-endian length of WIDTH bytes, then that many bytes. */
bool bytes_take_counted(struct bytes *from, size_t width, struct bytes *taken);
/* The delimiter is dropped. */
bool bytes_take_until(struct bytes *from, char delimiter, struct bytes *taken);
bool bytes_take_through(struct bytes *from, const char *delimiter, struct bytes *taken);
bool bytes_drop_suffix(struct bytes *from, const char *suffix);
struct bytes bytes_take_at_most(struct bytes *from, uint64_t count);
struct bytes bytes_take_while(struct bytes *from, int (*test)(int));
/* Up to the first of DELIMITERS, which stays, or else everything. */
struct bytes bytes_take_before(struct bytes *from, const char *delimiters);

/* A queue that owns its memory. All zeroes is an empty one. Its users bound its size. */
struct buffer {
    char *memory;
    size_t capacity, start, end;
};

static inline size_t buffer_size(const struct buffer *buffer)
{
    return buffer->end - buffer->start;
}

/* Valid until something is added to the buffer. */
static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer->memory ? buffer->memory + buffer->start : "",
                          buffer_size(buffer)};
}

/* Room for COUNT more bytes; buffer_commit says how many were written there. */
void *buffer_reserve(struct buffer *buffer, size_t count);
void buffer_commit(struct buffer *buffer, size_t count);

void buffer_add(struct buffer *buffer, struct bytes bytes);
void buffer_add_number(struct buffer *buffer, size_t width, uint64_t big_endian);
void buffer_add_digits(struct buffer *buffer, uint64_t number, unsigned base);

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, bytes_of(text));
}

void buffer_consume(struct buffer *buffer, size_t count);
/* Empties it, and keeps the memory for the next use. */
void buffer_reset(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
