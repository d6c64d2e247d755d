#include "policy/files.h"
#include "policy_text.h"

#define FILES(fields) POLICY("filesystem_policy: {" fields "}\n")
#define AUTO_RULES CLEANUP(file_rules_clear) struct file_rules

static const struct places project = {
    .workdir = "/home/u/project", .home = "/home/u", .has_network = false};

static int try_rules(const char *text, const struct places *places, struct file_rules *rules,
                     struct error *error)
{
    AUTO_POLICY file = load(text);

    return policy_file_rules(file.policy, places, rules, error);
}

static struct file_rules rules_of(const char *text, const struct places *places)
{
    struct file_rules rules;
    struct error error;

    require(try_rules(text, places, &rules, &error) == 0, "%s", error.message);
    return rules;
}

/* The governing rule, without its path. */
static struct file_rule rule_at(const char *text, const struct places *places, const char *path)
{
    AUTO_RULES rules = rules_of(text, places);
    const struct file_rule *rule = file_rules_find(&rules, path);

    return rule ? (struct file_rule){.access = rule->access,
                                     .origin = rule->origin,
                                     .is_private = rule->is_private}
                : (struct file_rule){0};
}

static enum file_access access_to(const char *text, const char *path)
{
    return rule_at(text, &project, path).access;
}

static void assert_no_rules(const char *text, const char *workdir, const char *cause)
{
    struct file_rules rules = {0};
    struct error error;

    assert_true(
        try_rules(text,
                  &(struct places){.workdir = workdir, .home = "/home/u", .has_network = false},
                  &rules, &error) < 0);
    assert_contains(error.message, cause);
}

TEST(the_most_specific_path_wins)
{
    const char *text = FILES("read_write: [/w, /w/ro/rw], read_only: [/w/ro/]");

    assert_int_equal(access_to(text, "/w/x"), FILE_WRITE);
    assert_int_equal(access_to(text, "/w/ro/x"), FILE_READ);
    assert_int_equal(access_to(text, "/w/ro/rw/x"), FILE_WRITE);
    assert_int_equal(access_to(text, "/w/rox"), FILE_WRITE);
    assert_int_equal(access_to(text, "/wx"), FILE_NONE);
}

TEST(container_words_mean_places_on_the_host)
{
    assert_made(places_expand(&project, "/sandbox/a"), "/home/u/project/a");
    assert_made(places_expand(&project, "~"), "/home/u");
    assert_made(places_expand(&project, "/sandboxes"), "/sandboxes");
    assert_made(places_expand(&project, "~other/a"), "~other/a");
}

TEST(the_default_policy_an_absent_section_and_the_usual_lists_agree)
{
    const char *texts[] = {
        POLICY(""),
        FILES(""),
        FILES("include_workdir: true, read_write: [/sandbox, /tmp, /dev/null], "
              "read_only: [/usr, /lib, /proc, /dev/urandom, /app, /etc, /var/log]"),
    };
    const struct places places[] = {project,
                                    {.workdir = "/app", .home = "/home/u", .has_network = true}};
    AUTO_POLICY file = {0};
    struct error error;

    assert_int_equal(policy_file_default(&file, &error), 0);
    for (size_t i = 0; i < ARRAY_SIZE(texts) * ARRAY_SIZE(places); i++) {
        const struct places *here = &places[i / ARRAY_SIZE(texts)];
        AUTO_RULES expected = {0};
        AUTO_RULES rules = rules_of(texts[i % ARRAY_SIZE(texts)], here);
        assert_int_equal(policy_file_rules(file.policy, here, &expected, &error), 0);
        require(rules.count == expected.count, "case %zu", i);
        for (size_t j = 0; j < rules.count; j++) {
            assert_string_equal(rules.items[j].path, expected.items[j].path);
            assert_int_equal(rules.items[j].access, expected.items[j].access);
            assert_true(j == 0 || strcmp(rules.items[j - 1].path, rules.items[j].path) < 0);
        }
    }
}

TEST(system_paths_come_with_a_network_rule_and_yield_to_listed_ones)
{
    const char *text = FILES("read_write: [/etc], read_only: [/dev/null]");
    struct places online = {.workdir = project.workdir, .home = project.home, .has_network = true};

    assert_int_equal(access_to(text, "/usr/bin"), FILE_NONE);
    assert_int_equal(rule_at(text, &online, "/usr/bin").access, FILE_READ);
    assert_int_equal(rule_at(text, &online, "/etc").access, FILE_WRITE);
    assert_int_equal(access_to(text, "/dev/null"), FILE_READ);
    assert_int_equal(access_to(text, "/dev/zero"), FILE_WRITE);
}

TEST(home_and_tmp_are_private_until_the_policy_means_the_real_ones)
{
    assert_true(rule_at(FILES("read_only: [/home]"), &project, "/home/u/.ssh").is_private);
    assert_false(rule_at(FILES("read_only: ['~']"), &project, "/home/u/.ssh").is_private);
    assert_true(rule_at(FILES("read_write: [/tmp]"), &project, "/tmp/x").is_private);
    assert_false(rule_at(FILES("read_write: [/tmp/x]"), &project, "/tmp/x").is_private);
    assert_int_equal(rule_at(POLICY(""),
                             &(struct places){.workdir = "/w", .home = "/", .has_network = false},
                             "/x")
                         .access,
                     FILE_NONE);
}

TEST(git_hooks_and_config_are_read_only_unless_listed_as_writable)
{
    const char *hook = "/home/u/project/.git/hooks/pre-push",
               *config = "/home/u/project/.git/config";
    const char *opened = FILES("read_write: [/sandbox, /sandbox/.git/config]");

    assert_int_equal(access_to(POLICY(""), config), FILE_READ);
    assert_int_equal(access_to(POLICY(""), "/home/u/project/.git/index"), FILE_WRITE);
    assert_int_equal(access_to(opened, config), FILE_WRITE);
    assert_int_equal(access_to(opened, hook), FILE_READ);
    assert_int_equal(access_to(FILES("read_write: [/sandbox/.git]"), hook), FILE_WRITE);
}

TEST(the_git_guards_grant_nothing_in_an_unlisted_work_directory)
{
    assert_true(
        rule_at(FILES("read_only: [/usr]"), &project, "/home/u/project/.git/config").is_private);
}

TEST(the_root_or_the_home_is_no_work_directory_unless_named)
{
    struct places at_home = {.workdir = "/home/u/", .home = "/home/u", .has_network = false};

    assert_no_rules(POLICY(""), "/", "cannot be the work directory");
    assert_no_rules(FILES("read_write: [/sandbox]"), "/home/u", "cannot be the work directory");
    assert_no_rules(FILES("read_only: [/], include_workdir: true"), "/", "cannot be writable");
    assert_int_equal(rule_at(FILES("read_write: ['~']"), &at_home, "/home/u/x").origin,
                     ORIGIN_POLICY);
}

TEST(a_path_in_both_lists_is_refused_however_it_is_spelled)
{
    assert_refused(FILES("read_only: [/a/], read_write: [//a/.]"), "in both");
    assert_no_rules(FILES("read_only: [~/a], read_write: [/home/u/a]"), "/w", "both read-only and");
    assert_no_rules(FILES("read_only: [/etc], include_workdir: true"), "/etc",
                    "both read-only and");
}

TEST(a_deny_glob_covers_what_lies_below_a_match)
{
    AUTO_POLICY file =
        load(POLICY("osh: {files: {deny: ['**/.env', ~/.aws/, '/sandbox/k/*.pem']}}"));
    const struct globs *globs = &file.policy->osh.denied_files;
    struct places odd = {.workdir = "/w[1]", .home = "/home/*", .has_network = false};

    assert_ptr_equal(path_globs_find(globs, &project, "/a/.env/b"), &globs->items[0]);
    assert_ptr_equal(path_globs_find(globs, &project, "/home/u/.aws/config"), &globs->items[1]);
    assert_ptr_equal(path_globs_find(globs, &odd, "/w[1]/k/a.pem"), &globs->items[2]);
    assert_null(path_globs_find(globs, &odd, "/home/u/.aws"));
    assert_null(path_globs_find(globs, &project, "/a/.envrc"));
}
