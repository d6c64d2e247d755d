#include "posting.h"

#define ZERO "0000000000000000000000000000000000000000"
#define ONE "1111111111111111111111111111111111111111"
#define UPDATE(ref) ZERO " " ONE " " ref
#define DELETE(ref) ONE " " ZERO " " ref
#define AGENT UPDATE("refs/heads/agent/a")
#define MAIN UPDATE("refs/heads/main")
#define URL "/acme/app.git/git-receive-pack"
#define GIT(fields) "osh: {git: [{host: api.test, " fields "}]}"
#define assert_invalid(call, cause) assert_stopped(call, "invalid_git_request", cause)

static const char agent[] = ENDPOINT(API) GIT("repositories: [/Acme/app.git], push: ['agent/*']");

/* LINES end at '|', where an empty one is a flush, and '#' is a NUL. The rest is sent as it is. */
static struct decision push_to(const char *policy, const char *target, const char *lines)
{
    CLEANUP(buffer_free) struct buffer body = {0};
    struct bytes rest = bytes_of(lines), line;

    while (bytes_take_until(&rest, '|', &line)) {
        AUTO_FREE char *length = xformat("%04zx", line.size ? line.size + 4 : 0);
        buffer_add_text(&body, length);
        for (size_t byte; bytes_take_number(&line, 1, &byte);)
            buffer_add_number(&body, 1, byte == '#' ? 0 : byte);
    }
    buffer_add(&body, rest);
    return POST(policy, .target = target, .body = buffer_bytes(&body).data,
                .size = buffer_size(&body));
}

#define push(policy, lines) push_to(policy, URL, lines)

TEST(every_ref_of_a_push_must_be_allowed)
{
    assert_passes(push(agent, AGENT "# report-status|" AGENT "b\n||PACK"));
    assert_passes(push(agent, "shallow " ONE "\n|" AGENT "||PACK"));
    assert_forbidden(push(agent, AGENT "# report-status|" MAIN "||PACK"),
                     "does not allow pushing to refs/heads/main; it allows refs/heads/agent/*");
    assert_forbidden(push(agent, UPDATE("refs/tags/agent/a") "||"), "refs/tags/agent/a");
    assert_passes(push(agent, "|"));
}

TEST(deleting_and_options_need_their_own_grants)
{
    const char *wide = ENDPOINT(API) GIT("push: ['**'], delete: ['agent/*'], options: [ci.skip]");

    assert_forbidden(push(agent, DELETE("refs/heads/agent/a") "||"), "deleting refs/heads/agent");
    assert_passes(push(wide, DELETE("refs/heads/agent/a") "||"));
    assert_forbidden(push(agent, AGENT "||ci.skip||PACK"), "push option ci.skip");
    assert_passes(push(wide, AGENT "||ci.skip||PACK"));
}

TEST(sha256_ids_are_read)
{
#define LONG(id, digits) id digits digits digits
    assert_passes(
        push(agent, LONG(ZERO, "00000000") " " LONG(ZERO, "00000001") " refs/heads/agent/a||"));
    assert_forbidden(
        push(agent, LONG(ONE, "11111111") " " LONG(ZERO, "00000000") " refs/heads/agent/a||"),
        "deleting");
    assert_invalid(push(agent, ONE " " LONG(ZERO, "00000001") " refs/heads/agent/a||"), "ids");
}

TEST(deny_wins_in_any_case_and_in_audit_mode)
{
    const char *policy = ENDPOINT(API "access: read-only, enforcement: audit")
        GIT("push: ['refs/**'], deny: [main, 'Release/*']");

    assert_int_equal(push(policy, AGENT "||").verdict, VERDICT_AUDIT);
    assert_forbidden(push(policy, MAIN "||"), "denies pushing to refs/heads/main");
    assert_forbidden(push(policy, UPDATE("refs/heads/MAIN") "||"), "denies");
    assert_forbidden(push(policy, UPDATE("refs/heads/release/1/2") "||"), "denies");
}

TEST(what_a_server_might_read_differently_is_refused)
{
    static const char *const cases[][2] = {
        {AGENT "/../../main||", "not valid"},
        {AGENT "\n" MAIN "||", "not valid"},
        {UPDATE("HEAD") "||", "outside refs/"},
        {"shallow " MAIN "||", "object ids"},
        {"push-cert# report-status|", "--no-signed"},
        {AGENT "|0001", "impossible length"},
        {AGENT "|+030", "pkt-lines"},
        {AGENT "|", "no end"},
        {AGENT "||a#b||", "NUL"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_invalid(push(agent, cases[i][0]), cases[i][1]);
    assert_invalid(POST(agent, .target = URL, .headers = {"content-encoding:gzip"}, .body = "0000"),
                   "Content-Encoding");
}

TEST(a_pack_may_be_long_but_the_list_of_refs_may_not)
{
    AUTO_FREE char *pack = repeat(AGENT "||PACK", "0123456789", 100000, "");
    AUTO_FREE char *refs = repeat("", AGENT "#|", 3000, MAIN "||");

    assert_passes(push(agent, pack));
    assert_stopped(push(agent, refs), "request_too_large", "256 KiB");
}

TEST(no_spelling_of_the_url_escapes_the_rules)
{
    static const char *const alike[] = {"/acme/app/git-receive-pack",
                                        "/ACME/App.GIT/Git-Receive-Pack/",
                                        "//acme/app/.git/git-receive-p%61ck;x?y"};
    static const char *const odd[] = {URL ".json", URL "/x", "/a%5Cb/git-receive-pack",
                                      "/acme/app/info/refs?service=git-receive-pack"};

    for (size_t i = 0; i < ARRAY_SIZE(alike); i++) {
        assert_passes(push_to(agent, alike[i], AGENT "||"));
        assert_forbidden(push_to(agent, alike[i], MAIN "||"), "main");
    }
    for (size_t i = 0; i < ARRAY_SIZE(odd); i++)
        assert_invalid(push_to(agent, odd[i], MAIN "||"), "must be a POST to");
    assert_invalid(POST(agent, .body = "0000",
                        .headers = {"Content-Type:application/x-git-receive-pack-request"}),
                   "must be a POST to");
    assert_forbidden(push_to(agent, "/acme/other/git-receive-pack", AGENT "||"), "acme/other");
}

TEST(webdav_writes_are_refused_but_fetches_and_large_files_pass)
{
    assert_forbidden(
        POST(agent, .method = "PUT", .target = "/acme/app/refs/heads/lfs/a", .body = ONE),
        "WebDAV");
    assert_forbidden(POST(agent, .method = "DELETE", .target = "/acme/app.git"), "WebDAV");
    assert_forbidden(POST(agent, .method = "MOVE", .target = "/acme/app/x"), "WebDAV");
    assert_passes(
        POST(agent, .method = "PUT", .target = "/acme/app.git/info/lfs/objects/1", .body = "x"));
    assert_passes(
        POST(agent, .method = "GET", .target = "/acme/app.git/info/refs?service=git-receive-pack"));
    assert_passes(POST(agent, .method = "POST", .target = "/other/git-upload-pack", .body = "x"));
}

TEST(a_damaged_push_that_names_main_never_passes)
{
    static const char *const pieces[] = {AGENT "|", "shallow " ONE "|", "|", "#", "\n",
                                         " ",       AGENT "#"};
    size_t passed = 0;

    for (int i = 0; i < 500; i++) {
        AUTO_FREE char *start = random_text("", pieces, ARRAY_SIZE(pieces), 4);
        AUTO_FREE char *good = xformat("%s" AGENT "|" AGENT "||PACK", start);
        AUTO_FREE char *bad = xformat("%s" AGENT "|" MAIN "||PACK", start);
        /* After two flushes, a server reads a pack and no command. */
        if (text_after(start, "||") || strstr(start, "|||"))
            continue;
        passed += push(agent, good).verdict == VERDICT_ALLOW;
        assert_int_equal(push(agent, bad).verdict, VERDICT_DENY);
    }
    assert_true(passed > 50);
}

TEST(rules_that_could_not_be_enforced_are_refused)
{
    assert_clean(agent);
    assert_refused(ENDPOINT(API "tls: skip") GIT(""), "tls: skip");
    assert_refused(ENDPOINT("host: api.test, port: 22, protocol: tcp") GIT(""), "protocol: tcp");
    assert_refused(ENDPOINT("host: '*.a.test', port: 1, tls: skip") "osh: {git: [host: b.a.test]}",
                   "tls: skip");
    assert_refused(ENDPOINT(API) GIT("repositories: []"), "is empty");
    assert_refused(ENDPOINT(API) GIT("repositories: ['https://api.test/a']"), "path of its URL");
    assert_warns(ENDPOINT("host: b.test, port: 1, tls: skip") GIT(""), "limits nothing");
}
