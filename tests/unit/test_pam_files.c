/* Reading and editing PAM files, and what libpam makes of the result. */
#include "tests/unit/support.h"

#include <grp.h>
#include <pwd.h>
#include <security/pam_appl.h>

#include "launcher/pamfiles/pam_files.h"

#define STOCK "account required pam_permit.so\nsession required pam_permit.so\n"
#define BEGIN "# BEGIN pam_gres\n"
#define END "# END pam_gres\n"

static const struct pam_directories here = {"etc", "lib"};
static const struct pam_block for_login = {.account = true};

static const char *describe(const struct pam_line *line)
{
    return format("%u:%s|%s|%s|%s", line->number, or_else(line->type, ""), line->control,
                  line->module, strv_join(scratch, &line->arguments, ","));
}

static const char *rules(const char *text)
{
    struct pam_lines lines = pam_parse(scratch, text);
    struct strv found = {0};

    EACH (line, lines.at, lines.n)
        if (line->module)
            strv_add(scratch, &found, describe(line));
    return joined(found);
}

TEST(rules_read_as_libpam_reads_them)
{
    static const struct example examples[] = {
        {"", ""},
        {"# session required a.so\n\n \t\n", ""},
        {"session required\n", ""},
        {"\n\tsession\trequired  a.so x y # z", "2:session|required|a.so|x,y"},
        {"-session optional a.so\r\n", "1:session|optional|a.so|"},
        {"auth [success=1 default=ignore] a.so [b c]", "1:auth|success=1 default=ignore|a.so|b c"},
        {"@include common-session \n", "1:|include|common-session|"},
        {"auth \\\n# note\n\nrequired a.so\nauth optional b.so",
         "1:auth|required|a.so| 5:auth|optional|b.so|"},
        {"# note \\\nauth required a.so", "2:auth|required|a.so|"},
        {"auth required a.so # \\\nauth required b.so",
         "1:auth|required|a.so| 2:auth|required|b.so|"},
    };
    expect_each(rules, examples);
}

static const char *put_and_remove(const char *text)
{
    const char *once = pam_block_put(scratch, text, &for_login);

    assert_non_null(strstr(once, "\nsession required pam_gres.so\n"));
    assert_string_equal(pam_block_put(scratch, once, &for_login), once);
    return pam_block_remove(scratch, once);
}

TEST(removing_the_block_restores_every_byte)
{
    static const char *const texts[] = {
        "",           STOCK,
        STOCK "\n\n", STOCK "# no final newline",
        STOCK " \t",  "\xef\xbb\xbf# \xff\r\nsession required a.so\r\n",
        STOCK BEGIN,  END STOCK,
    };

    EACH (text, texts, ARRAY_SIZE(texts))
        expect(put_and_remove(*text), *text);
}

static const char *undo(const char *text)
{
    return pam_disarm(scratch, pam_block_remove(scratch, text));
}

TEST(undo_keeps_edits_and_leaves_no_call_or_loose_jump)
{
    static const struct example examples[] = {
        {"a\n" BEGIN "session required pam_gres.so quiet\n" END "b\n", "a\nb\n"},
        {BEGIN "# mine\nsession optional a.so\nsession required pam_gres.so\n" END,
         "# mine\nsession optional a.so\n"},
        {BEGIN "session [success=1 default=ignore] a.so\nsession required pam_gres.so\n" END, ""},
        {"a\n" BEGIN "# END pam_gres (and the newline before BEGIN)\nb\n", "a\nb\n"},
        {BEGIN END "a\n" BEGIN END, "a\n"},
        {"#session required pam_gres.so\nsession required not_pam_gres.so\n",
         "#session required pam_gres.so\nsession required not_pam_gres.so\n"},
        {"-account required \\\n /opt/pam_gres.so quiet\nb\n",
         "account [default=ignore] pam_permit.so # was pam_gres.so quiet\nb\n"},
        {BEGIN "session [success=1 default=ignore] a.so\nsession required pam_gres.so\n",
         BEGIN "session [success=1 default=ignore] a.so\n"
               "session [default=ignore] pam_permit.so # was pam_gres.so\n"},
    };
    expect_each(undo, examples);
}

TEST(a_new_block_goes_last_and_keeps_the_options)
{
    const char *text = pam_block_put(
        scratch, BEGIN "session required pam_gres.so timeout=9\n" END STOCK, &for_login);

    assert_non_null(after_prefix(text, STOCK "# BEGIN"));
    assert_non_null(strstr(text, "\naccount required pam_gres.so\n"));
    assert_non_null(strstr(text, "\nsession required pam_gres.so timeout=9\n"));
}

TEST(group_names_that_would_change_the_line_are_refused)
{
    static const char *const names[] = {"", "a#b", "a:b", "a]", "[a", "a\nb", "a\tb", "a\\"};

    EACH (name, names, ARRAY_SIZE(names))
        expect_error(pam_check_group(*name, &problem), "cannot name the group");
    expect_ok(pam_check_group("LAB\\domain admins", &problem));
}

TEST(inspection_sees_only_files_and_lines_that_count)
{
    struct pam_block block = {true, 1000, split(scratch, "wheel,domain admins", ",")};
    const char *set_up = pam_block_put(scratch, STOCK, &block);

    put_file("etc/sshd", STOCK "#session required pam_gres.so\n");
    put_file("lib/sshd", set_up);
    put_file("etc/sshd~", set_up);
    put_file("etc/sshd.bak", set_up);
    put_file("etc/sshd.dpkg-old", set_up);
    assert_false(pam_files_inspect_in(scratch, &here).set_up);

    put_file("lib/cron", "session [success=1 default=ignore] pam_succeed_if.so quiet user ingroup "
                         "other\nsession required pam_gres.so\n");
    struct pam_use use = pam_files_inspect_in(scratch, &here);
    assert_true(use.set_up);
    assert_int_equal(use.exempt_groups.n, 0);

    put_file("etc/login", set_up);
    use = pam_files_inspect_in(scratch, &here);
    expect(strv_join(scratch, &use.exempt_groups, ","), "wheel,domain admins");
}

static const char *session_stack(const char *text)
{
    struct file file = {.path = "sshd", .data = text};
    struct pam_stack stack;
    struct strv steps = {0};

    if (pam_stack_load(scratch, &here, &file, "session", &stack, &problem) < 0)
        return NULL;
    EACH (step, stack.at, stack.n)
        strv_add(scratch, &steps,
                 format("%s@%s:%u%s", step->line.module, step->place.path, step->place.line,
                        step->in_substack ? "(sub)" : ""));
    return joined(steps);
}

TEST(stacks_follow_includes)
{
    static const struct example examples[] = {
        {"@include common\nSession required c.so", "b.so@etc/common:2 c.so@sshd:2"},
        {"account include common", ""},
        {"session substack vendor", "b.so@etc/common:2(sub)"},
        {"\nsession include absent", FAILS "sshd:2: the included file absent is missing"},
        {"@include loop", FAILS "include each other"},
        {"session required a.so \\\n", FAILS "sshd:1: the file ends after a backslash"},
    };

    put_file("etc/common", "account required a.so\nsession required b.so\n");
    put_file("lib/vendor", "session include common\n");
    put_file("etc/loop", "@include loop\n");
    expect_each(session_stack, examples);
}

/* Through libpam, with a stack of the test's own whose module is missing. */
static bool gets_in(const char *user, struct pam_block block)
{
    const char *text = pam_block_put(scratch, STOCK, &block);
    struct pam_conv conversation = {0};
    struct text stack = {.pool = scratch};
    pam_handle_t *pam;

    for (const char *at; (at = strstr(text, PAM_MODULE)); text = at + strlen(PAM_MODULE))
        text_add(&stack, "%.*s%s", (int)(at - text), text, absolute("gone.so"));
    put_file("pam/test", text_get(&stack));
    assert_int_equal(pam_start_confdir("test", user, &conversation, absolute("pam"), &pam),
                     PAM_SUCCESS);

    int account = pam_acct_mgmt(pam, 0), session = pam_open_session(pam, 0);
    pam_end(pam, session);
    assert_true(session == PAM_SUCCESS || session == PAM_MODULE_UNKNOWN);
    assert_int_equal(account, block.account ? session : PAM_SUCCESS);
    return session == PAM_SUCCESS;
}

static struct pam_block exempting(int64_t system_below, const char *groups)
{
    return (struct pam_block){!system_below, system_below, split(scratch, groups, ",")};
}

TEST(only_the_exempt_jump_over_a_missing_module)
{
    const struct passwd *nobody = getpwnam("nobody");
    assert_non_null(nobody);
    int64_t uid = nobody->pw_uid;
    const char *own = pool_strdup(scratch, getgrgid(nobody->pw_gid)->gr_name);

    for (int64_t below = 0; below <= uid; below += uid) {
        assert_true(gets_in("root", exempting(below, "")));
        assert_true(gets_in("root", exempting(below, "a b,c")));
        assert_false(gets_in("nobody", exempting(below, "")));
        assert_false(gets_in("nobody", exempting(below, "a b,root")));
        assert_true(gets_in("nobody", exempting(below, format("%s,a b", own))));
        assert_true(gets_in("nobody", exempting(below, format("a b,%s", own))));
    }
    assert_true(gets_in("nobody", exempting(uid + 1, "")));
    assert_true(gets_in("nobody", exempting(uid + 1, "a b,c")));
}
