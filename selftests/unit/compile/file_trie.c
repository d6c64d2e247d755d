#include "compile/file_trie.h"

#include "test.h"

#define ROOT_MOUNT 1
#define ROOT_DEVICE 100
#define READ OSH_RIGHT_READ
#define WRITE (OSH_RIGHT_READ | OSH_RIGHT_WRITE)

struct trie {
    struct file_layout layout;
    struct block block;
    struct osh_generation header;
    struct error error;
};

static void trie_clear(struct trie *trie)
{
    file_layout_clear(&trie->layout);
    free(trie->block.bytes);
}

#define AUTO_TRIE CLEANUP(trie_clear) struct trie

static void add_mount(struct trie *trie, uint32_t id, uint32_t device, const char *root,
                      const char *point)
{
    *APPEND(trie->layout.mounts, trie->layout.mount_count) = (struct view_mount){
        .id = id, .device = device, .root = xstrdup(root), .point = xstrdup(point)};
}

static struct trie trie_on_one_mount(void)
{
    struct trie trie = {0};

    add_mount(&trie, ROOT_MOUNT, ROOT_DEVICE, "/", "/");
    return trie;
}

static void grant(struct trie *trie, const char *path, enum file_access access)
{
    *APPEND(trie->layout.grants, trie->layout.grant_count) =
        (struct grant){.path = xstrdup(path), .access = access};
}

static int compile(struct trie *trie)
{
    return file_trie_compile(&trie->layout, &trie->block, &trie->header, &trie->error);
}

static void assert_compiles(struct trie *trie)
{
    require(compile(trie) == 0 && trie->block.bytes, "%s", trie->error.message);
}

/* Looks no further than the kernel does. */
static const struct osh_edge *edge_find(const struct trie *trie, const struct osh_edge *key)
{
    const struct osh_edge *edge = (const void *)(trie->block.bytes + trie->header.edges);

    edge += osh_edge_hash(key) & trie->header.edge_mask;
    for (int probe = 0; probe < OSH_EDGE_PROBES && edge->from; probe++, edge++) {
        if (edge->from == key->from && memcmp(edge->name, key->name, sizeof(key->name)) == 0)
            return edge;
    }
    return NULL;
}

static uint32_t rights_by(const struct trie *trie, uint16_t way_in, uint32_t id, const char *path)
{
    const struct osh_edge *edge = edge_find(trie, &(struct osh_edge){{id}, .from = way_in});
    uint32_t rights = edge ? edge->rights : 0;

    while (edge && *path == '/') {
        const char *end = strchrnul(++path, '/');
        for (size_t size = OSH_EDGE_NAME_BYTES; edge && size == OSH_EDGE_NAME_BYTES; path += size) {
            struct osh_edge key = {.from = edge->to};
            size =
                strnlen(path, end - path < OSH_EDGE_NAME_BYTES ? end - path : OSH_EDGE_NAME_BYTES);
            memcpy(key.name, path, size);
            edge = edge_find(trie, &key);
        }
        rights = edge ? edge->rights : rights;
    }
    return rights & WRITE;
}

static uint32_t rights_of(const struct trie *trie, const char *path)
{
    return rights_by(trie, OSH_NODE_MOUNT, ROOT_MOUNT, path);
}

TEST(no_rule_gives_no_rights)
{
    AUTO_TRIE trie = trie_on_one_mount();

    assert_compiles(&trie);
    assert_int_equal(rights_of(&trie, "/etc"), 0);
}

TEST(each_mount_and_filesystem_is_a_way_in)
{
    AUTO_TRIE trie = trie_on_one_mount();

    add_mount(&trie, 2, 200, "/volume", "/work/disk");
    add_mount(&trie, 3, 300, "/", "/unlisted");
    grant(&trie, "/work", FILE_WRITE);
    grant(&trie, "/work/disk/kept", FILE_READ);
    assert_compiles(&trie);
    assert_int_equal(rights_by(&trie, OSH_NODE_MOUNT, 2, "/file"), WRITE);
    assert_int_equal(rights_by(&trie, OSH_NODE_MOUNT, 2, "/kept/file"), READ);
    assert_int_equal(rights_by(&trie, OSH_NODE_FILESYSTEM, 200, "/volume/file"), WRITE);
    assert_int_equal(rights_by(&trie, OSH_NODE_FILESYSTEM, 200, "/volume/kept"), READ);
    assert_int_equal(rights_by(&trie, OSH_NODE_FILESYSTEM, 200, "/beside"), 0);
    assert_int_equal(rights_by(&trie, OSH_NODE_MOUNT, 3, "/work"), 0);
}

TEST(random_rules_give_what_the_layout_says)
{
    static const char *const names[] = {"/a",
                                        "/ab",
                                        "/b",
                                        "/12345678901234567890123",
                                        "/123456789012345678901234",
                                        "/1234567890123456789012345"};
    static const uint32_t rights[] = {[FILE_NONE] = 0, [FILE_READ] = READ, [FILE_WRITE] = WRITE};

    for (int round = 0; round < 200; round++) {
        AUTO_TRIE trie = trie_on_one_mount();
        json_auto_t *listed = json_object();
        for (size_t left = random_below(40); left > 0; left--) {
            AUTO_FREE char *path = random_text(PICK(names), names, ARRAY_SIZE(names), 3);
            if (!json_object_get(listed, path))
                grant(&trie, path, random_below(ARRAY_SIZE(rights)));
            json_object_set_new(listed, path, json_true());
        }
        assert_compiles(&trie);
        for (int question = 0; question < 100; question++) {
            AUTO_FREE char *path = random_text(PICK(names), names, ARRAY_SIZE(names), 4);
            uint32_t expected = rights[file_layout_access(&trie.layout, path)];
            assert_int_equal(rights_of(&trie, path), expected);
            assert_int_equal(rights_by(&trie, OSH_NODE_FILESYSTEM, ROOT_DEVICE, path), expected);
        }
    }
}

static void assert_deepest_rule_is(const char *name, size_t depth)
{
    AUTO_TRIE fits = trie_on_one_mount();
    AUTO_TRIE too_deep = trie_on_one_mount();
    AUTO_FREE char *deepest = repeat("", name, depth, "");
    AUTO_FREE char *deeper = repeat("", name, depth, "/a");

    grant(&fits, deepest, FILE_READ);
    assert_compiles(&fits);
    assert_int_equal(rights_of(&fits, deeper), READ);
    grant(&too_deep, deeper, FILE_READ);
    assert_int_equal(compile(&too_deep), -ENAMETOOLONG);
    assert_contains(too_deep.error.message, deeper);
}

TEST(rule_deeper_than_the_kernel_follows_is_refused_by_name)
{
    assert_deepest_rule_is("/a", OSH_RULE_EDGES_MAX);
}

TEST(name_that_fills_an_edge_counts_as_two_levels)
{
    assert_deepest_rule_is("/123456789012345678901234", OSH_RULE_EDGES_MAX / 2);
}

static void grant_many(struct trie *trie, size_t count, size_t depth)
{
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *top = xformat("/%zu", i);
        AUTO_FREE char *path = repeat(top, "/directory#", depth - 1, "");
        grant(trie, path, i % 2 ? FILE_READ : FILE_WRITE);
    }
}

TEST(hundreds_of_deep_rules_are_all_within_the_kernels_reach)
{
    AUTO_TRIE trie = trie_on_one_mount();

    grant_many(&trie, 256, 16);
    assert_compiles(&trie);
    assert_true(trie.block.size <= BLOCK_BYTES_MAX);
    for (size_t i = 0; i < trie.layout.grant_count; i++)
        assert_int_equal(rights_of(&trie, trie.layout.grants[i].path), i % 2 ? READ : WRITE);
}

TEST(more_nodes_than_can_be_numbered_are_refused)
{
    AUTO_TRIE trie = trie_on_one_mount();

    grant_many(&trie, OSH_NODES_MAX / OSH_RULE_EDGES_MAX + 1, OSH_RULE_EDGES_MAX);
    assert_int_equal(compile(&trie), -E2BIG);
    assert_contains(trie.error.message, "too many");
}
