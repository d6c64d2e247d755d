/* The DNS wire format, as far as answering one question takes. */
#pragma once

#include <arpa/nameser.h>

#include "dns/name.h"

struct question {
    uint16_t id, flags, type;
    /* ns_r_noerror if NAME is to be resolved; else the whole answer. */
    ns_rcode refusal;
    struct name name;
    /* Sent back as it came, since clients check the case of its letters. */
    char section[NS_MAXCDNAME + NS_QFIXEDSZ];
    size_t section_size;
};

struct answer {
    ns_rcode code;
    uint32_t ttl;
    const struct osh_address *addresses; /* of both families */
    size_t count;
    uint32_t rebound; /* as in struct osh_proxy_name */
};

/* Fails for a packet that deserves no reply at all. */
bool question_parse(struct bytes packet, struct question *question);

/* Writes the addresses of the family asked for. What exceeds LIMIT is left out, and TC set. */
void answer_write(const struct question *question, const struct answer *answer, size_t limit,
                  struct buffer *packet);
