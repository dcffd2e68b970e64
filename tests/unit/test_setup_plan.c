/* The edits of `gres setup`, on PAM directories of the test's own. */
#include "tests/unit/support.h"

#include "launcher/admin/pam_plan.h"
#include "launcher/admin/policy_text.h"

#define ACCOUNT "account required pam_unix.so\n"
#define SESSION "session optional pam_systemd.so\n"
#define SERVICE "@include common\n"

static const char *by_hand;

/* The distribution's files are included by their full path. */
#define HERE (&(struct pam_directories){"etc", absolute("lib")})

static const char *content(const char *path)
{
    struct edit edit;

    expect_ok(edit_start(scratch, path, &edit, &problem));
    return or_else(edit.before, "(none)");
}

/* Returns the paths that changed. */
static const char *apply(const struct edits *edits)
{
    struct strv paths = {0};

    EACH (edit, edits->at, edits->n) {
        expect_ok(edit_apply(scratch, edit, &problem));
        strv_add(scratch, &paths, edit->path);
    }
    return joined(paths);
}

static const char *set_up(const char *groups, bool audit)
{
    struct pam_wishes wishes = {HERE, split(scratch, groups, ","), 1000, audit};
    struct edits edits = {0};

    return plan_pam_setup(scratch, &wishes, &edits, &by_hand, &problem) < 0 ? NULL : apply(&edits);
}

static const char *undo(void)
{
    struct edits edits = {0};

    return plan_pam_undo(scratch, HERE, &edits, &problem) < 0 ? NULL : apply(&edits);
}

static void put_debian(void)
{
    put_file("etc/common", ACCOUNT SESSION);
    put_file("etc/sshd", SERVICE);
    put_file("etc/cron", SERVICE);
    put_file("etc/su", SERVICE);
    put_file("lib/systemd-user", SERVICE);
}

TEST(setup_is_idempotent_and_undo_restores)
{
    put_debian();
    expect(set_up("wheel", false), "etc/systemd-user etc/cron etc/sshd");
    assert_non_null(strstr(content("etc/sshd"), "account required pam_gres.so"));
    assert_null(strstr(content("etc/cron"), "account"));
    assert_non_null(strstr(content("etc/systemd-user"), absolute("lib/systemd-user")));
    expect(set_up("wheel", false), "");
    expect(set_up("staff", false), "etc/systemd-user etc/cron etc/sshd");
    expect(joined(pam_files_inspect_in(scratch, HERE).exempt_groups), "staff");

    expect(undo(), "etc/cron etc/sshd etc/systemd-user");
    expect(content("etc/sshd"), SERVICE);
    expect(content("etc/systemd-user"), "(none)");
    expect(undo(), "");
}

TEST(a_created_file_that_was_edited_stays_whole)
{
    put_debian();
    assert_non_null(set_up("", false));
    put_file("etc/systemd-user", format("%s" SESSION, content("etc/systemd-user")));
    assert_non_null(undo());
    expect(content("etc/systemd-user"),
           format("%s" SESSION, pam_wrapper_for(scratch, absolute("lib/systemd-user"))));
}

TEST(modes_and_links_survive)
{
    struct stat status;

    put_file("etc/real", ACCOUNT SESSION);
    put_link("etc/sshd", "etc/real");
    assert_int_equal(chmod("etc/real", 0640), 0);
    expect(set_up("", false), "etc/sshd");
    assert_non_null(strstr(content("etc/real"), PAM_MODULE));
    expect(undo(), "etc/real");
    expect(content("etc/sshd"), ACCOUNT SESSION);
    assert_true(lstat("etc/sshd", &status) == 0 && S_ISLNK(status.st_mode));
    assert_true(stat("etc/real", &status) == 0 && (status.st_mode & ACCESSPERMS) == 0640);
}

TEST(two_services_may_share_a_file)
{
    put_file("etc/cron", SESSION);
    put_link("etc/crond", "etc/cron");
    put_file("etc/sshd", ACCOUNT SESSION);
    put_link("etc/login", "etc/sshd");
    expect(set_up("", false), "etc/cron etc/login");
    expect(set_up("", false), "");
}

static const char *set_up_sshd(const char *text)
{
    put_file("etc/sshd", text);
    const char *changed = set_up("", false);
    assert_true(changed || streq(content("etc/sshd"), text));
    return changed;
}

TEST(layouts_in_which_appended_lines_are_unsound_are_refused)
{
    static const struct example examples[] = {
        {"account sufficient a.so\n" SESSION, "etc/sshd"},
        {ACCOUNT "session substack short\n", "etc/sshd"},
        {ACCOUNT "session include short\n", FAILS "etc/short:1: this rule can end the session"},
        {ACCOUNT "session [success=done] a.so\n", FAILS "etc/sshd:2: this rule can end"},
        {SESSION, FAILS "no account rules"},
        {ACCOUNT, FAILS "no session rules"},
        {ACCOUNT SESSION "@include absent\n", FAILS "absent is missing"},
        {ACCOUNT SESSION "session optional a.so \\", FAILS "ends after a backslash"},
    };

    put_file("etc/short", "session sufficient a.so\n");
    expect_each(set_up_sshd, examples);
}

TEST(lines_placed_by_hand_as_told_are_accepted_and_undone)
{
    static const char last[] = "session sufficient a.so\n";

    expect(set_up("wheel", false), FAILS "neither sshd nor login");
    assert_non_null(strstr(by_hand, "user ingroup wheel"));

    put_file("etc/sshd", format(ACCOUNT SESSION "%s", last));
    expect(set_up("wheel", false), FAILS "Put the lines below in etc/sshd");
    put_file("etc/sshd", format(ACCOUNT SESSION "%s%s", by_hand, last));
    expect(set_up("wheel", false), "");
    expect(undo(), "etc/sshd");
    expect(content("etc/sshd"), format(ACCOUNT SESSION "%s", last));
}

TEST(an_admins_own_line_is_not_doubled)
{
    put_file("etc/common", ACCOUNT SESSION "session required pam_gres.so\n");
    put_file("etc/sshd", SERVICE);
    expect(set_up("", false), "");
    expect(set_up("wheel", false), FAILS "etc/common:3: this line is not from gres setup");
    expect(undo(), "etc/common");
    assert_false(pam_files_inspect_in(scratch, HERE).set_up);
}

TEST(only_audit_mode_runs_beside_adoption)
{
    put_file("etc/common", ACCOUNT "-account required pam_slurm_adopt.so\n" SESSION);
    put_file("etc/sshd", SERVICE);
    expect(set_up("", false), FAILS "etc/common:2: pam_slurm_adopt");
    expect(set_up("", true), "etc/sshd");
}

TEST(an_edit_made_meanwhile_is_not_overwritten)
{
    struct edit edit = {"file", "old\n", "new\n"};

    put_file("file", "someone's\n");
    expect_error(edit_apply(scratch, &edit, &problem), "someone has just changed file");
    expect(content("file"), "someone's\n");
}

TEST(differences_show_only_what_changes)
{
    expect(edit_difference(scratch, &(struct edit){"f", "a\nb\nc\n", "a\nx\ny\nc\n"}),
           "  - b\n  + x\n  + y\n");
    expect(edit_difference(scratch, &(struct edit){"f", NULL, "a\n"}), "  + a\n");
    expect(edit_difference(scratch, &(struct edit){"f", "a\na\n", "a\n"}), "  - a\n");
}

static const char *with_torque(const char *text)
{
    struct policy policy;

    expect_ok(policy_of(text, &policy));
    const char *after = policy_with_scheduler(scratch, &policy, "torque");
    expect_ok(policy_of(after, &policy));
    expect(policy.everyone.of[SET_SCHEDULER].text, "torque");
    return after;
}

TEST(the_scheduler_is_set_and_the_rest_of_the_policy_stays)
{
    static const struct example examples[] = {
        {"Pin=off", "Pin=off\n\nScheduler=torque\n"},
        {"#Scheduler=none\r\nSchedulerPath=/none scheduler = \"none\" # why\r\n",
         "#Scheduler=none\r\nSchedulerPath=/none scheduler = \"torque\" # why\r\n"},
        {"Scheduler=\\\nnone\n", "Scheduler=torque\nScheduler=\\\nnone\n"},
    };
    expect_each(with_torque, examples);
}
