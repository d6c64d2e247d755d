/* Host names in the one spelling that the policy, oshd and certificates see. */
#pragma once

#include "base/bytes.h"
#include "osh/proxy.h"

struct name {
    char text[OSH_NAME_BYTES];
};

/*
 * Takes labels of letters, digits, '-' and '_', and gives them in lower case with no trailing dot.
 * A last label of digits alone is refused, since some parser would read the whole as an address.
 */
bool name_parse(struct bytes raw, struct name *name);

/* The same, or else an IP address, which it gives as address_format does. */
bool name_parse_host(struct bytes raw, struct name *name);

struct name name_of_address(const struct osh_address *address);

/* Whether it is one that oshd made up for a denied name. Nothing answers at such an address. */
bool address_stands_for_denied_name(const struct osh_address *address);
