#pragma once

#include "compile/block.h"
#include "compile/layout.h"
#include "osh/maps.h"

/* Appends the table of edges that bpf/file_rules.bpf.c follows, and points HEADER at it. */
int file_trie_compile(const struct file_layout *layout, struct block *block,
                      struct osh_generation *header, struct error *error);
