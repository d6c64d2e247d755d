#include "compile/file_trie.h"

#include "base/path.h"
#include "base/text.h"

/* Node N is the far end of nodes[N - 1].edge, so a parent always comes before its children. */
struct node {
    struct osh_edge edge;
    bool has_rule;
    uint16_t first_child, next_sibling;
    uint32_t home; /* in the table */
};

struct trie {
    struct node *nodes;
    size_t count;
    uint16_t first_way_in;
};

static bool is_way_in(uint16_t from)
{
    return from == OSH_NODE_MOUNT || from == OSH_NODE_FILESYSTEM;
}

static uint16_t *children_of(struct trie *trie, uint16_t node)
{
    return is_way_in(node) ? &trie->first_way_in : &trie->nodes[node - 1].first_child;
}

static uint16_t follow_or_add(struct trie *trie, const struct osh_edge *key)
{
    uint16_t first = *children_of(trie, key->from);

    for (uint16_t child = first; child; child = trie->nodes[child - 1].next_sibling) {
        const struct osh_edge *edge = &trie->nodes[child - 1].edge;
        if (edge->from == key->from && memcmp(edge->name, key->name, sizeof(key->name)) == 0)
            return child;
    }
    *APPEND(trie->nodes, trie->count) = (struct node){.edge = *key, .next_sibling = first};
    return *children_of(trie, key->from) = trie->count;
}

static uint32_t rights_of(enum file_access access)
{
    if (access == FILE_WRITE)
        return OSH_RIGHT_READ | OSH_RIGHT_WRITE;
    return access == FILE_READ ? OSH_RIGHT_READ : 0;
}

static int add_rule(struct trie *trie, uint16_t way_in, uint32_t way_in_id, const char *path,
                    uint32_t rights, struct error *error)
{
    if (trie->count + OSH_RULE_EDGES_MAX + 1 > OSH_NODES_MAX)
        return error_set(error, E2BIG, "the file rules and mounts are too many to compile");

    uint16_t node = follow_or_add(trie, &(struct osh_edge){.name = {way_in_id}, .from = way_in});
    unsigned edges = 0;
    for (const char *name = path; *(name += strspn(name, "/"));) {
        size_t size;
        do {
            struct osh_edge key = {.from = node};
            size = strcspn(name, "/");
            size = size < sizeof(key.name) ? size : sizeof(key.name);
            memcpy(key.name, name, size);
            name += size;
            if (++edges > OSH_RULE_EDGES_MAX)
                return error_set(error, ENAMETOOLONG,
                                 "the file rule for %s is more than %d levels deep", path,
                                 OSH_RULE_EDGES_MAX);
            node = follow_or_add(trie, &key);
        } while (size == OSH_EDGE_NAME_BYTES);
    }
    /* What shows in two places can be used through either, and is named after the freer one. */
    struct node *end = &trie->nodes[node - 1];
    if (!end->has_rule || (uint8_t)rights > (uint8_t)end->edge.rights)
        end->edge.rights = rights;
    end->has_rule = true;
    return 0;
}

/* A rule that changes nothing would only slow opens, and stop renames above it. */
static bool changes_access(const struct file_layout *layout, const struct grant *grant)
{
    AUTO_FREE char *parent = path_join(grant->path, "..");
    return grant->is_socket || grant->access != file_layout_access(layout, parent);
}

static uint32_t grant_rights(const struct grant *grant)
{
    return rights_of(grant->access) | (grant->is_socket ? OSH_RIGHT_CONNECT : 0);
}

static size_t size_as_prefix(const char *path)
{
    return streq(path, "/") ? 0 : strlen(path);
}

/* Returns the record's offset as an edge's rights carry it, or 0 if the point is too long. */
static uint32_t append_mount(struct block *block, const struct view_mount *mount)
{
    size_t size = size_as_prefix(mount->point);
    AUTO_FREE struct osh_mount *record = xcalloc(1, sizeof(*record) + size);

    *record = (struct osh_mount){size_as_prefix(mount->root), size};
    memcpy(record->point, mount->point, size);
    if (size > OSH_MOUNT_POINT_MAX)
        return 0;
    return block_append(block, record, sizeof(*record) + size) << OSH_RIGHTS_MOUNT_SHIFT;
}

static int add_mount(struct trie *trie, const struct file_layout *layout,
                     const struct view_mount *mount, struct block *block, struct error *error)
{
    uint32_t shown_by = append_mount(block, mount);
    uint32_t rights = rights_of(file_layout_access(layout, mount->point));
    int r = 0;

    for (size_t i = 0; r == 0 && i < layout->grant_count; i++) {
        const struct grant *grant = &layout->grants[i];
        const char *rest = path_below(grant->path, mount->point);
        if (rest && !*rest)
            rights = grant_rights(grant);
        if (!rest || !*rest || !changes_access(layout, grant))
            continue;
        /* What lies under a private directory's mount is the host's, should that mount ever move.
         */
        const struct view_mount *holder = file_layout_mount(layout, grant->path);
        AUTO_FREE char *here = path_join(mount->root, rest);
        AUTO_FREE char *there = path_join(holder->root, path_below(grant->path, holder->point));
        bool is_same_file = holder->device == mount->device && streq(here, there);
        r = add_rule(trie, OSH_NODE_MOUNT, mount->id, rest, is_same_file ? grant_rights(grant) : 0,
                     error);
        if (r == 0 && holder == mount) {
            r = add_rule(trie, OSH_NODE_FILESYSTEM, mount->device, here,
                         grant_rights(grant) | shown_by, error);
        }
    }
    if (r == 0 && rights)
        r = add_rule(trie, OSH_NODE_MOUNT, mount->id, "", rights, error);
    /* A mount with no rights must not take them from the same files where they show elsewhere. */
    if (r == 0 && (rights || streq(mount->root, "/")))
        r = add_rule(trie, OSH_NODE_FILESYSTEM, mount->device, mount->root, rights | shown_by,
                     error);
    return r;
}

static void finish_edges(struct trie *trie)
{
    for (size_t i = 0; i < trie->count; i++) {
        struct node *node = &trie->nodes[i];
        if (!node->has_rule && !is_way_in(node->edge.from))
            node->edge.rights = trie->nodes[node->edge.from - 1].edge.rights;
        node->edge.to = node->first_child ? i + 1 : 0;
    }
}

static int by_home(const void *a, const void *b)
{
    return (int)((const struct node *)a)->home - (int)((const struct node *)b)->home;
}

/* Filling the table in order of home keeps each edge as near to its home as it can be. */
static bool place_edges(struct trie *trie, struct osh_edge *table, uint32_t mask)
{
    uint32_t free_from = 0;

    for (size_t i = 0; i < trie->count; i++)
        trie->nodes[i].home = osh_edge_hash(&trie->nodes[i].edge) & mask;
    if (trie->nodes)
        qsort(trie->nodes, trie->count, sizeof(*trie->nodes), by_home);
    for (size_t i = 0; i < trie->count; i++) {
        uint32_t home = trie->nodes[i].home;
        uint32_t at = home > free_from ? home : free_from;
        if (at - home >= OSH_EDGE_PROBES)
            return false;
        table[at] = trie->nodes[i].edge;
        free_from = at + 1;
    }
    return true;
}

static int append_table(struct trie *trie, struct block *block, struct osh_generation *header,
                        struct error *error)
{
    for (size_t size = 4; size * sizeof(struct osh_edge) < BLOCK_BYTES_MAX; size *= 2) {
        AUTO_FREE struct osh_edge *table = xcalloc(size + OSH_EDGE_PROBES, sizeof(*table));
        if (size >= trie->count && place_edges(trie, table, size - 1)) {
            header->edges = block_append(block, table, (size + OSH_EDGE_PROBES) * sizeof(*table));
            header->edge_mask = size - 1;
            return 0;
        }
    }
    return error_set(error, E2BIG, "the file rules and mounts are too many to compile");
}

int file_trie_compile(const struct file_layout *layout, struct block *block,
                      struct osh_generation *header, struct error *error)
{
    struct trie trie = {0};
    int r = 0;

    for (size_t i = 0; r == 0 && i < layout->mount_count; i++)
        r = add_mount(&trie, layout, &layout->mounts[i], block, error);
    if (r == 0) {
        finish_edges(&trie);
        r = append_table(&trie, block, header, error);
    }
    free(trie.nodes);
    return r;
}
