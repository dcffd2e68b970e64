/* What a submitted run keeps of its command. */
#include <sys/wait.h>

#include "launcher/cli/launch.h"
#include "pam_gres/grant/protocol.h"
#include "tests/unit/support.h"

TEST(a_command_and_its_environment_come_back_whole)
{
    const char *words[] = {"a b", "", "\n#\"%41\xff", "End"}, *variables[] = {"F=() { :;\n}", "E="};
    struct launch sent = {"/a dir", 027, {words, 4}, .environment = {variables, 2}}, got;

    expect_ok(launch_parse(scratch, launch_format(scratch, &sent), &got, &problem));
    expect(strv_join(scratch, &got.command, "|"), "a b||\n#\"%41\xff|End");
    expect(format("%s %o %s", got.directory, got.umask, joined(got.environment)),
           "/a dir 27 F=() { :;\n} E=");
    struct run run = {.ticket.id = "L3", .log = "/%j/%d-%j.%a", .index = 7};

    expect(run_log(scratch, &run), "/L3/%d-L3.%a");
    run.ticket.array = "L1-L9";
    expect(run_log(scratch, &run), "/L3/%d-L3.7");
}

TEST(a_launch_without_traits_still_reads)
{
    struct launch got;

    expect_ok(launch_parse(scratch, "Version=1\nLaunch Directory=/ Umask=18\nWord Text=true\nEnd\n",
                           &got, &problem));
    expect(joined(got.command), "true");
    assert_true(idset_empty(&got.traits.blocked_signals) && !got.traits.personality);
}

TEST(signals_come_back_as_they_were)
{
    struct launch sent = {"/", .command = {(const char *[]){"true"}, 1}}, got;
    struct traits before = traits_of_self();

    idset_add(&sent.traits.ignored_signals, SIGHUP);
    idset_add(&sent.traits.blocked_signals, SIGRTMAX);
    expect_ok(launch_parse(scratch, launch_format(scratch, &sent), &got, &problem));
    traits_adopt(&got.traits);
    struct traits now = traits_of_self();
    (void)signal(SIGHUP, SIG_DFL);
    traits_adopt(&before);
    assert_true(idset_has(&now.ignored_signals, SIGHUP));
    assert_true(idset_equal(&now.blocked_signals, &sent.traits.blocked_signals));
}

/* Linux takes at most 6 MiB, in words of at most 128 KiB. Each of these bytes is written as three.
 */
TEST(the_longest_command_fits_into_a_request)
{
    enum { WORD = 128 << 10, WORDS = (6 << 20) / WORD };
    char *word = memset(pool_alloc(scratch, WORD, 1), 0xff, WORD - 1);
    struct launch sent = {.directory = "/"}, got;

    while (sent.command.n < WORDS)
        strv_add(scratch, &sent.command, word);
    const char *text = launch_format(scratch, &sent);
    assert_true(strlen(text) <= ATTACHMENT_LIMIT);
    expect_ok(launch_parse(scratch, text, &got, &problem));
    assert_true(got.command.n == WORDS && streq(got.command.at[WORDS - 1], word));
}

TEST(an_exit_is_told_as_a_shell_would)
{
    int status;

    expect(describe_exit(scratch, W_EXITCODE(0, SIGKILL), &status),
           "its command was killed by SIGKILL");
    assert_int_equal(status, 137);
}

TEST(lines_go_only_to_a_shell_that_reads_what_sh_reads)
{
    static const struct example examples[] = {
        {"/usr/bin/zsh", "/usr/bin/zsh"},
        {"/opt/bin/bash", "/opt/bin/bash"},
        {"/usr/bin/fish", "/bin/sh"},
        {"/bin/rbash", "/bin/sh"},
        {"/bash/tcsh", "/bin/sh"},
        {"bash", "/bin/sh"},
        {"", "/bin/sh"},
    };

    expect_each(shell_for_lines, examples);
    expect(shell_for_lines(NULL), "/bin/sh");
}

static const char *typed(const char *words)
{
    struct strv list = split(scratch, words, "|");

    *PUSH(scratch, list.at, list.n) = NULL;
    return command_text(scratch, (char *const *)list.at, 20);
}

TEST(a_command_is_shown_as_it_would_be_typed)
{
    static const struct example examples[] = {
        {"./a.py|--lr=0.1", "./a.py --lr=0.1"},
        {"sh|-c|a $B|*", "sh -c 'a $B' '*'"},
        {"echo|it's|~", "echo 'it'\\''s' '~'"},
        {"123456789|1234567890", "123456789 1234567890"},
        {"123456789|1234567890|x", "123456789 1234567..."},
        {"123456789|12345\u00e9\u00e9\u00e9", "123456789 '12345..."},
    };

    expect_each(typed, examples);
    expect(command_text(scratch, (char *const *)(const char *[]){"a", "", NULL}, 20), "a ''");
}
