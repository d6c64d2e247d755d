#include "base/fields.h"

#include <inttypes.h>

#include "base/io.h"
#include "base/memory.h"
#include "base/text.h"

#define FIELDS_BYTES_MAX (16 << 20)

void fields_begin(struct field_writer *writer)
{
    writer->stream = must(open_memstream(&writer->data, &writer->size));
}

void fields_put(struct field_writer *writer, const char *text)
{
    fwrite(text, 1, strlen(text) + 1, writer->stream);
}

void fields_put_number(struct field_writer *writer, uint64_t number)
{
    fprintf(writer->stream, "%" PRIu64 "%c", number, '\0');
}

void fields_put_list(struct field_writer *writer, char *const *list)
{
    size_t count = 0;

    while (list[count])
        count++;
    fields_put_number(writer, count);
    for (size_t i = 0; i < count; i++)
        fields_put(writer, list[i]);
}

int fields_end(struct field_writer *writer)
{
    int fd = fclose(writer->stream) ? -ENOMEM : io_memory_file(writer->data, writer->size);

    free(writer->data);
    return fd;
}

int fields_open(struct field_reader *reader, int fd)
{
    *reader = (struct field_reader){0};
    if (lseek(fd, 0, SEEK_SET) < 0)
        return -errno;
    return io_read_all(fd, FIELDS_BYTES_MAX, &reader->data, &reader->size);
}

void fields_close(struct field_reader *reader)
{
    free(TAKE(reader->data));
}

char *fields_get(struct field_reader *reader)
{
    if (reader->offset >= reader->size) {
        reader->failed = true;
        return reader->data + reader->size;
    }
    char *field = reader->data + reader->offset;
    reader->offset += strlen(field) + 1;
    return field;
}

uint64_t fields_get_number(struct field_reader *reader, uint64_t maximum)
{
    uint64_t number = 0;

    if (!text_to_number(fields_get(reader), maximum, &number))
        reader->failed = true;
    return number;
}

size_t fields_get_count(struct field_reader *reader)
{
    return fields_get_number(reader, reader->size);
}

char **fields_get_list(struct field_reader *reader)
{
    size_t count = fields_get_count(reader);
    char **list = xcalloc(count + 1, sizeof(*list));

    for (size_t i = 0; i < count; i++)
        list[i] = fields_get(reader);
    return list;
}
