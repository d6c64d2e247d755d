#pragma once

#include "osh/event.h"

/* Ends the TCP socket that the event names: its owner's next call fails with ECONNABORTED. */
int socket_destroy(const struct osh_event *event);
