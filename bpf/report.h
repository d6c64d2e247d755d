/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Events for oshd. A full ring loses the event and counts it; it never changes a verdict. */
#pragma once

#include "sandbox.h"

#define RING_BYTES (4U << 20)

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_BYTES);
} events SEC(".maps") __weak;

/* TEXT must have room for TEXT_ROOM bytes. LINEAGE may be NULL. */
static __always_inline void report(struct osh_sandbox *sandbox, struct osh_event *event,
                                   const struct osh_lineage *lineage, const char *text,
                                   __u32 text_room)
{
    struct bpf_dynptr record;
    __u64 lineage_size = lineage ? MASKED(lineage->used, OSH_LINEAGE_BYTES) : 0;
    __u64 text_size = event->text_size;

    barrier_var(text_size);
    if (text_size > text_room)
        text_size = text_room;
    event->cgroup_id = sandbox->cgroup_id;
    event->boot_ns = bpf_ktime_get_boot_ns();
    event->lineage_size = lineage_size;
    event->text_size = text_size;
    if (lineage) {
        event->pid = lineage->pid;
        event->binary = lineage->binary;
    }
    if (bpf_ringbuf_reserve_dynptr(&events, sizeof(*event) + lineage_size + text_size, 0,
                                   &record)) {
        __sync_fetch_and_add(&sandbox->lost_events, 1);
        bpf_ringbuf_discard_dynptr(&record, 0);
        return;
    }
    bpf_dynptr_write(&record, 0, event, sizeof(*event), 0);
    if (lineage)
        bpf_dynptr_write(&record, sizeof(*event), (void *)lineage->paths, lineage_size, 0);
    if (text_room)
        bpf_dynptr_write(&record, sizeof(*event) + lineage_size, (void *)text, text_size, 0);

    /* Waking oshd costs more than an allowed connect does, so those wait for its timer. */
    bool urgent = event->outcome != OSH_ALLOWED ||
                  bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) > RING_BYTES / 8;
    bpf_ringbuf_submit_dynptr(&record, urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}
