/* Between HTTP/2's lists of fields and a struct head. A head that is read points into its list. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "http/request.h"

/* ENDS says that the stream ends with these fields. COOKIES is room to join those in. */
bool http2_read_request(struct field_list *list, bool ends, bool secure, struct buffer *cookies,
                        struct head *head, struct refusal *refusal);
bool http2_read_response(struct field_list *list, bool ends, const char *answers, struct head *head,
                         struct refusal *refusal);
bool http2_read_trailers(struct field_list *list, struct head *head, struct refusal *refusal);

#define HTTP2_OWN_FIELDS_MAX 6

/* For nghttp2 to copy at once. They point into the head, and into TEXT. */
struct http2_fields {
    nghttp2_nv items[HEAD_FIELDS_MAX + HTTP2_OWN_FIELDS_MAX];
    size_t count;
};

void http2_write_request(const struct request *request, bool secure, struct buffer *text,
                         struct http2_fields *fields);
void http2_write_response(const struct head *head, struct buffer *text,
                          struct http2_fields *fields);
void http2_write_trailers(struct field_list *list, struct http2_fields *fields);
