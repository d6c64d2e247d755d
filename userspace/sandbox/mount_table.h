#pragma once

#include "compile/layout.h"

/* Adds each mount of this namespace that no other hides. */
int mount_table_read(int proc_self, struct file_layout *layout, struct error *error);
