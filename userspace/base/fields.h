/* Lists of NUL-terminated fields: how paths and arguments, which may hold any byte, are passed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct field_writer {
    FILE *stream;
    char *data;
    size_t size;
};

void fields_begin(struct field_writer *writer);
void fields_put(struct field_writer *writer, const char *text);
void fields_put_number(struct field_writer *writer, uint64_t number);
/* A count, then each item of a NULL-terminated list. */
void fields_put_list(struct field_writer *writer, char *const *list);
/* Returns a memfd that holds the fields, or a negative errno. */
int fields_end(struct field_writer *writer);

/* Past the end, or at a bad number, a reader gives "" or 0 and sets failed. */
struct field_reader {
    char *data;
    size_t size, offset;
    bool failed;
};

/* Reads the whole file from its start. Fields point into it until fields_close. */
int fields_open(struct field_reader *reader, int fd);
void fields_close(struct field_reader *reader);
char *fields_get(struct field_reader *reader);
uint64_t fields_get_number(struct field_reader *reader, uint64_t maximum);
/* A number of items that the rest of the input could hold. */
size_t fields_get_count(struct field_reader *reader);
/* NULL-terminated; the caller frees the array. */
char **fields_get_list(struct field_reader *reader);
