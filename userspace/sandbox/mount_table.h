#pragma once

#include "compile/layout.h"

/* Adds each mount of this namespace whose files no other hides. */
int mount_table_read(int proc_self, struct file_layout *layout, struct error *error);
