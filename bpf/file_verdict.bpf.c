/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
#include "file_verdict.h"

#include "automaton.h"

struct path_scan {
    struct scan scan;
    struct findings *findings;
    __u32 start, size;
};

static __always_inline void take_findings(const struct scan *scan, struct findings *findings)
{
    const struct osh_groups *accepted = scan_accepted(scan);
    __u64 *words = findings->words;

    words[OSH_WORD_BINARY] = accepted ? accepted->words[OSH_WORD_BINARY] : 0;
    if (!accepted)
        return;
    __u64 kept = ~accepted->words[OSH_WORD_OVERRULED];
    words[OSH_WORD_KINDS] |= accepted->words[OSH_WORD_KINDS];
    words[OSH_WORD_READ] = (words[OSH_WORD_READ] & kept) | accepted->words[OSH_WORD_READ];
    words[OSH_WORD_WRITE] = (words[OSH_WORD_WRITE] & kept) | accepted->words[OSH_WORD_WRITE];
}

/* The final NUL counts as a slash, so the automaton ends where anything below the path starts. */
static long scan_path_byte(__u32 at, struct path_scan *path)
{
    struct scan *scan = &path->scan;
    __u8 byte = scan->text[MASKED(path->start + at, PATH_TEXT_BYTES)] ?: '/';

    if (byte == '/' || at == 1)
        take_findings(scan, path->findings);
    scan->state = scan_next(scan, byte);
    if (scan->state != OSH_STATE_DEAD || at + 1 == path->size)
        return 0;
    path->findings->words[OSH_WORD_BINARY] = 0;
    return 1;
}

VERIFIED_ALONE int patterns_find(__u64 generation, struct path_text *text,
                                 struct findings *findings)
{
    const struct osh_arena *memory = arena_get();
    if (!memory || !text || !findings)
        return 0;

    const struct osh_generation *header = arena_at(memory, generation, 0);
    struct path_scan path = {
        .scan = {memory, text->bytes, NULL, generation, header->paths, OSH_STATE_START},
        .findings = findings,
        .start = text->start,
        .size = text->size,
    };
    *findings = (struct findings){};
    if (header->has_patterns && *path_text_string(text) == '/')
        bpf_loop(text->size, scan_path_byte, &path, 0);
    text->state_below = path.scan.state;
    return 0;
}

/* Pipes, sockets and memfds have no place in the tree. */
static __always_inline bool is_kernel_business(struct dentry *dentry)
{
    return (BPF_CORE_READ(dentry, d_sb, s_flags) & SB_NOUSER) || acts_for_overlay();
}

/* Turns a path from its filesystem's root into the one that the sandbox sees. */
VERIFIED_ALONE int path_text_relocate(__u64 generation, struct path_text *text, __u32 match)
{
    const struct osh_arena *memory = arena_get();
    __u32 offset = match >> OSH_RIGHTS_MOUNT_SHIFT;
    if (!memory || !text || *path_text_string(text) != '/')
        return 0;

    const struct osh_mount *mount = arena_at(memory, generation, offset);
    __u64 point_size = mount->point_size;
    __u32 rest = text->size == sizeof("/") ? PATH_TEXT_END : text->start + mount->root_size;
    barrier_var(point_size);
    if (!offset || point_size > OSH_MOUNT_POINT_MAX || rest > PATH_TEXT_END || rest < point_size) {
        *path_text_string(text) = '?';
        return 0;
    }
    if (rest - point_size == PATH_TEXT_END)
        rest--; /* the root itself */
    text->start = rest - point_size;
    text->size = PATH_TEXT_BYTES - text->start;
    *path_text_string(text) = '/';
    bpf_probe_read_kernel(path_text_string(text), point_size, mount->point);
    return 0;
}

/* The outcome for a file that no general rule gives, but that the grants in HOLDERS do. */
VERIFIED_ALONE int judge_binary_grant(__u64 generation, struct path_text *text, __u64 holders)
{
    struct osh_lineage *lineage = current_lineage();
    struct findings findings = {};

    if (!text || !lineage || !lineage->used)
        return OSH_DENIED;

    /* The file's own path lies at the other end of the buffer, and has to survive. */
    __u32 start = text->start, size = text->size, state = text->state_below;
    if (start < OSH_BINARY_PATH_MAX)
        return OSH_DENIED_UNDECIDED;
    text->start = 0;
    text->size =
        bpf_probe_read_kernel_str(text->bytes, OSH_BINARY_PATH_MAX,
                                  &lineage->paths[MASKED(lineage->binary, OSH_LINEAGE_BYTES)]);
    patterns_find(generation, text, &findings);
    text->start = start;
    text->size = size;
    text->state_below = state;
    if (!(findings.words[OSH_WORD_BINARY] & holders))
        return OSH_DENIED;
    return trust_settle(lineage, OSH_TRUST_USED) ? OSH_ALLOWED : OSH_DENIED_TRUST_LOST;
}

static __always_inline int judge_text(__u64 generation, struct path_text *text, __u32 match,
                                      __u32 asking)
{
    __u8 needed = asking, barred = asking >> 8, operation = asking >> 16;
    struct findings findings = {};

    patterns_find(generation, text, &findings);
    if (findings.words[OSH_WORD_KINDS] & OSH_PATH_QUARANTINED)
        return OSH_DENIED_QUARANTINE;
    if (findings.words[OSH_WORD_KINDS] & OSH_PATH_DENIED)
        return OSH_DENIED_BY_PATTERN;
    if ((match & MATCH_UNDECIDED) ||
        ((match & MATCH_MAY_BE_DENIED) && *path_text_string(text) != '/'))
        return OSH_DENIED_UNDECIDED;
    if ((match & needed) == needed)
        return match & barred ? OSH_DENIED_HOLDS_RULES : OSH_ALLOWED;

    /* A second name would hand the file to every other binary. */
    __u64 holders =
        needed & OSH_RIGHT_WRITE ? findings.words[OSH_WORD_WRITE] : findings.words[OSH_WORD_READ];
    if (!holders || operation == OSH_OP_LINK)
        return OSH_DENIED;
    return judge_binary_grant(generation, text, holders);
}

VERIFIED_ALONE int file_refused(__u64 generation, __u64 dentry, __u64 vfsmount, __u32 match,
                                __u32 asking)
{
    struct osh_sandbox *sandbox = current_sandbox();
    __u8 operation = asking >> 16;

    if (is_kernel_business((void *)dentry))
        return false;
    struct path_text *text = path_text_get();
    if (!sandbox || !text) {
        report_path(NULL, operation, OSH_DENIED_UNDECIDED);
        return true;
    }
    if (sandbox->mode & OSH_MODE_QUARANTINED)
        return true;

    path_text_render(text, dentry, vfsmount);
    if (!vfsmount)
        path_text_relocate(generation, text, match);
    int outcome = judge_text(generation, text, match, asking);
    if (outcome == OSH_DENIED_QUARANTINE)
        __sync_fetch_and_or(&sandbox->mode, OSH_MODE_QUARANTINED);
    if (outcome != OSH_ALLOWED || ((sandbox->mode & OSH_MODE_TRACE) && operation != OSH_OP_EXEC))
        report_path(text, operation, outcome);
    return outcome != OSH_ALLOWED;
}
