#pragma once

#include "base/bytes.h"

bool text_is_utf8(struct bytes text);
