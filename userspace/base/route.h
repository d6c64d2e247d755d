#pragma once

#include <stdbool.h>

#include "osh/address.h"

/* Whether a packet for ADDRESS would stay on this host. If the kernel cannot be asked, yes. */
bool route_stays_on_host(const struct osh_address *address);
