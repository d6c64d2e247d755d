#include <ftw.h>
#include <sys/stat.h>

#include "base/path.h"
#include "policy_text.h"
#include "yaml/links.h"

static char *root;

static void make_link(const char *name, const char *target)
{
    AUTO_FREE char *path = path_join(root, name);

    must(symlink(target, path) == 0 ? path : NULL);
}

__attribute__((constructor)) static void make_tree(void)
{
    const char *directories[] = {"home", "work", "data", "tools"};
    char name[] = "/tmp/osh-unit-XXXXXX";

    root = must(realpath(must(mkdtemp(name)), NULL));
    for (size_t i = 0; i < ARRAY_SIZE(directories); i++) {
        AUTO_FREE char *path = path_join(root, directories[i]);
        must(mkdir(path, 0700) == 0 ? path : NULL);
    }
    make_link("bin", "tools");
    make_link("tools/python", "../tools/python3");
    make_link("tools/through-work", "../work/tool");
    make_link("home/tool", "/absent/tool");
    make_link("work/tool", "/absent/tool");
    make_link("data/tool", "/absent/tool");
    make_link("data-link", "data");
    make_link("loop", "loop");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

__attribute__((destructor)) static void remove_tree(void)
{
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* The binaries that WRITTEN becomes, each followed by a space. A leading '@' is the tree's root. */
static char *bound_as(const char *written, const char *workdir_name)
{
    AUTO_FREE char *workdir = path_join(root, workdir_name);
    AUTO_FREE char *home = path_join(root, "home");
    AUTO_FREE char *text =
        xformat(RULES(RULE_FOR("r", "%s%s",
                               API)) "filesystem_policy: {read_write: [/sandbox, %s/data-link]}",
                *written == '@' ? root : "", written + (*written == '@'), root);
    struct places places = {.workdir = workdir, .home = home, .has_network = true};
    AUTO_POLICY file = load(text);
    CLEANUP(file_rules_clear) struct file_rules rules = {0};
    CLEANUP(policy_free_pointer) struct policy *policy = NULL;
    char *listed = xstrdup("");
    struct error error;

    assert_int_equal(policy_file_rules(file.policy, &places, &rules, &error), 0);
    json_decref(policy_document_bind(file.document, &places, &rules));
    require(policy_from_json(file.document, &policy, &error) == 0, "%s", error.message);
    for (size_t i = 0; i < policy->rules[0].binaries.count; i++) {
        const char *binary = policy->rules[0].binaries.items[i], *rest = path_below(binary, root);
        AUTO_FREE char *before = listed;
        listed = xformat("%s%s%s ", before, rest ? "@" : "", rest ?: binary);
    }
    return listed;
}

TEST(a_link_in_any_component_adds_its_target)
{
    assert_made(bound_as("@/bin/python", "work"), "@/bin/python @/tools/python3 ");
    assert_made(bound_as("@/tools/absent", "work"), "@/tools/absent ");
    assert_made(bound_as("@/loop", "work"), "@/loop ");
}

TEST(a_link_that_the_sandbox_could_repoint_passes_on_no_grant)
{
    assert_made(bound_as("/sandbox/tool", "work"), "@/work/tool ");
    assert_made(bound_as("@/tools/through-work", "work"), "@/tools/through-work ");
    assert_made(bound_as("@/data/tool", "work"), "@/data/tool ");
    assert_made(bound_as("@/work/tool", "elsewhere"), "@/work/tool /absent/tool ");
}

TEST(a_link_in_the_real_home_is_followed_because_the_sandbox_writes_only_its_own)
{
    assert_made(bound_as("~/tool", "work"), "@/home/tool /absent/tool ");
}

TEST(a_pattern_is_expanded_but_not_resolved)
{
    assert_made(bound_as("@/bin/*", "work"), "@/bin/* ");
    assert_made(bound_as("//sandbox/**/a", "work"), "@/work/**/a ");
}

TEST(the_name_of_the_work_directory_never_acts_as_a_pattern)
{
    assert_made(bound_as("/sandbox/*", "w[1]"), "@/w\\[1\\]/* ");
    assert_made(bound_as("/sandbox/a", "w*"), "@/w\\*/a ");
    assert_made(bound_as("/sandbox/a", "w[1]"), "@/w[1]/a ");
}
