/* Reads policy files. Only clients link this: oshd and the proxy take policies as JSON. */
#pragma once

#include "policy/policy.h"

struct policy_file {
    json_t *document; /* what policy_from_json takes */
    struct policy *policy;
    struct strings warnings; /* each starts with file:line:column */
};

/* An error starts with file:line:column, where NAME stands for the file. */
int policy_file_parse(const char *name, const char *text, size_t size, struct policy_file *file,
                      struct error *error);

/* NAME is that of a policy that ships with osh, or else a path. */
int policy_file_read(const char *name, struct policy_file *file, struct error *error);

/* The shipped policy "default". */
int policy_file_default(struct policy_file *file, struct error *error);

/* Validates the file's document after an edit, and replaces its policy. */
int policy_file_refresh(struct policy_file *file, struct error *error);

void policy_file_clear(struct policy_file *file);

/*
 * Makes the document's binaries mean the same on this host: expands /sandbox and ~, and adds the
 * target of each literal path that goes through a symlink, since the kernel knows only that one.
 * A link in a place that RULES let the sandbox write is not followed.
 * Returns the parts that it replaced, with which policy_document_unbind gives back what was
 * written.
 */
struct places;
struct file_rules;
json_t *policy_document_bind(json_t *document, const struct places *places,
                             const struct file_rules *rules);
void policy_document_unbind(json_t *document, json_t *unbound);

/* Writes YAML that reads back as DOCUMENT. It is ASCII, so nothing in it can steer a terminal. */
int policy_document_print(json_t *document, FILE *stream, struct error *error);
