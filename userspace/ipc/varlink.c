#include "ipc/varlink.h"

#include "base/text.h"

#define READ_BYTES_MIN 16384

json_t *json_printable(const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    return must(json_string(printable));
}

void varlink_buffer_clear(struct varlink_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct varlink_buffer){0};
}

int varlink_read(int socket, struct varlink_buffer *buffer, struct fd_list *fds, json_t **message)
{
    do {
        if (buffer->done == buffer->size) {
            if (buffer->size >= VARLINK_MESSAGE_MAX)
                return -EMSGSIZE;
            buffer->size = buffer->size ? buffer->size * 2 : READ_BYTES_MIN;
            buffer->data = must(realloc(buffer->data, buffer->size));
        }
        ssize_t got =
            io_receive(socket, buffer->data + buffer->done, buffer->size - buffer->done, fds);
        if (got <= 0)
            return got < 0 ? (int)got : -ECONNRESET;
        buffer->done += got;
    } while (buffer->data[buffer->done - 1] != '\0');

    *message = json_loadb(buffer->data, buffer->done - 1, JSON_REJECT_DUPLICATES, NULL);
    varlink_buffer_clear(buffer);
    return *message ? 0 : -EBADMSG;
}

void varlink_encode(struct varlink_buffer *buffer, json_t *message)
{
    buffer->data = must(json_dumps(must(message), JSON_COMPACT));
    buffer->size = strlen(buffer->data) + 1;
    json_decref(message);
}

int varlink_write(int socket, struct varlink_buffer *buffer, const struct fd_list *fds)
{
    while (buffer->done < buffer->size) {
        ssize_t sent = io_send(socket, buffer->data + buffer->done, buffer->size - buffer->done,
                               buffer->done ? NULL : fds);
        if (sent < 0)
            return (int)sent;
        buffer->done += sent;
    }
    varlink_buffer_clear(buffer);
    return 0;
}

int varlink_call(int socket, const char *method, json_t *parameters, int fd, json_t **reply,
                 struct error *error)
{
    CLEANUP(varlink_buffer_clear) struct varlink_buffer buffer = {0};
    AUTO_JSON json_t *answer = NULL;

    if (!parameters)
        return error_set(error, EILSEQ, "a name or path is not valid UTF-8");
    varlink_encode(&buffer, json_pack("{s:s+, s:o}", "method", VARLINK_INTERFACE, method,
                                      "parameters", parameters));
    int r = varlink_write(socket, &buffer, &(struct fd_list){{fd}, fd >= 0})
                ?: varlink_read(socket, &buffer, NULL, &answer);
    if (r < 0)
        return error_system(error, r, "lost the connection to oshd");

    json_t *result = json_object_get(answer, "parameters");
    if (json_object_get(answer, "error"))
        return error_set(error, EREMOTEIO, "%s", json_text(result, "message") ?: "oshd refused");
    if (reply)
        *reply = json_incref(result);
    return 0;
}
