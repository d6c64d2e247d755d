#include "dns/message.h"

#include "base/address.h"
#include "base/memory.h"

enum {
    FLAG_RESPONSE = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAG_TRUNCATED = 0x0200,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    POINTER_TO_QUESTION = NS_CMPRSFLGS << 8 | NS_HFIXEDSZ,
};

static ns_rcode parse_section(struct bytes packet, struct question *question)
{
    CLEANUP(buffer_free) struct buffer dotted = {0};
    struct bytes rest = packet, label;
    bool label_holds_dot = false;
    size_t type, class;

    /* A compression pointer reads as an overlong label: the first name has nothing to point at. */
    for (;;) {
        if (!bytes_take_counted(&rest, 1, &label) || label.size > NS_MAXLABEL ||
            packet.size - rest.size > NS_MAXCDNAME)
            return ns_r_formerr;
        if (label.size == 0)
            break;
        label_holds_dot |= bytes_contain(label, bytes_of("."));
        buffer_add(&dotted, label);
        buffer_add_text(&dotted, ".");
    }
    if (!bytes_take_number(&rest, 2, &type) || !bytes_take_number(&rest, 2, &class))
        return ns_r_formerr;
    question->type = type;
    question->section_size = packet.size - rest.size;
    memcpy(question->section, packet.data, question->section_size);

    if (class != ns_c_in)
        return ns_r_refused;
    if (type != ns_t_a && type != ns_t_aaaa)
        return ns_r_noerror;
    if (label_holds_dot || !name_parse(buffer_bytes(&dotted), &question->name))
        return ns_r_nxdomain;
    return ns_r_noerror;
}

bool question_parse(struct bytes packet, struct question *question)
{
    size_t id, flags, questions;

    if (!bytes_take_number(&packet, 2, &id) || !bytes_take_number(&packet, 2, &flags) ||
        !bytes_take_number(&packet, 2, &questions) || !bytes_skip(&packet, 3 * sizeof(uint16_t)) ||
        (flags & FLAG_RESPONSE))
        return false;
    *question = (struct question){.id = id, .flags = flags};
    if (flags & FLAG_OPCODE)
        question->refusal = ns_r_notimpl;
    else
        question->refusal = questions == 1 ? parse_section(packet, question) : ns_r_formerr;
    return true;
}

static bool add_record(struct buffer *records, uint16_t type, uint32_t ttl,
                       const struct osh_address *address, size_t room)
{
    struct bytes data = {(const char *)address, sizeof(*address)};

    if (type == ns_t_a)
        bytes_skip(&data, NS_IN6ADDRSZ - NS_INADDRSZ);
    if (buffer_size(records) + NS_INT16SZ + NS_RRFIXEDSZ + data.size > room)
        return false;
    buffer_add_number(records, 2, POINTER_TO_QUESTION);
    buffer_add_number(records, 2, type);
    buffer_add_number(records, 2, ns_c_in);
    buffer_add_number(records, 4, ttl);
    buffer_add_number(records, 2, data.size);
    buffer_add(records, data);
    return true;
}

/* A stand-in is given in its mapped form too, since on a host without IPv4 nobody asks for A. */
static bool answers_type(const struct osh_address *address, uint16_t type)
{
    if (type == ns_t_aaaa)
        return !address_is_ipv4(address) || address_is_stand_in(address);
    return type == ns_t_a && address_is_ipv4(address);
}

void answer_write(const struct question *question, const struct answer *answer, size_t limit,
                  struct buffer *packet)
{
    CLEANUP(buffer_free) struct buffer records = {0};
    size_t room = limit - NS_HFIXEDSZ - question->section_size;
    unsigned flags = (question->flags & (FLAG_OPCODE | FLAG_RECURSION_DESIRED)) | FLAG_RESPONSE |
                     FLAG_RECURSION_AVAILABLE | answer->code;
    size_t count = 0;

    for (size_t i = 0; i < answer->count; i++) {
        const struct osh_address *address = &answer->addresses[i];
        if (!answers_type(address, question->type))
            continue;
        if (add_record(&records, question->type, answer->ttl, address, room))
            count++;
        else
            flags |= FLAG_TRUNCATED;
    }
    buffer_add_number(packet, 2, question->id);
    buffer_add_number(packet, 2, flags);
    buffer_add_number(packet, 2, question->section_size > 0);
    buffer_add_number(packet, 2, count);
    buffer_add_number(packet, 4, 0); /* no authority or additional records */
    buffer_add(packet, (struct bytes){question->section, question->section_size});
    buffer_add(packet, buffer_bytes(&records));
}
