/* Varlink's framing: a JSON object, then a NUL. Descriptors ride along with a call. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/io.h"
#include "base/memory.h"

#define VARLINK_INTERFACE "io.osh."
#define VARLINK_MESSAGE_MAX (16 << 20)

#define AUTO_JSON CLEANUP(json_decref_pointer)
DEFINE_CLEANUP(json_t *, json_decref)

/* Bytes that have arrived on a connection, or are still to leave on it. */
struct varlink_buffer {
    char *data;
    size_t size, done;
};

void varlink_buffer_clear(struct varlink_buffer *buffer);

/*
 * Reads one message. The peer must wait for a reply before it sends another. On a non-blocking
 * socket, -EAGAIN asks to be called again with the same buffer.
 */
int varlink_read(int socket, struct varlink_buffer *buffer, struct fd_list *fds, json_t **message);

/* Fills an empty buffer with MESSAGE, whose reference it takes. */
void varlink_encode(struct varlink_buffer *buffer, json_t *message);

/* Sends what is left of the buffer; -EAGAIN as above. */
int varlink_write(int socket, struct varlink_buffer *buffer, const struct fd_list *fds);

/* Calls and waits. It takes the reference to PARAMETERS. FD may be -1, and REPLY may be NULL. */
int varlink_call(int socket, const char *method, json_t *parameters, int fd, json_t **reply,
                 struct error *error);

/* A string for people to read, from text that may hold any bytes. */
json_t *json_printable(const char *text);

/* A member's value; NULL or 0 if it is absent or of another type. */
static inline const char *json_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static inline json_int_t json_number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}
