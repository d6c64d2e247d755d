/* The start of a git-receive-pack request, as gitprotocol-pack(5) defines it. Private to policy/.
 */
#pragma once

#include "base/bytes.h"

enum push_item_kind {
    PUSH_UPDATE, /* creates or moves a ref */
    PUSH_DELETE,
    PUSH_OPTION,
    PUSH_END,        /* nothing follows but the pack */
    PUSH_INCOMPLETE, /* the bytes ran out first */
    PUSH_MALFORMED,
};

struct push_item {
    enum push_item_kind kind;
    struct bytes text; /* the ref, the option, or what is malformed */
};

struct push_reader {
    struct bytes rest;
    bool is_cut; /* more follows REST */
    bool is_in_options;
};

struct push_item push_next(struct push_reader *reader);
