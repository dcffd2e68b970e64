/* What a submitted run keeps of its command. */
#include <sys/wait.h>

#include "launcher/cli/launch.h"
#include "tests/unit/support.h"

TEST(a_command_and_its_environment_come_back_whole)
{
    const char *words[] = {"a b", "", "\n#\"%41\xff", "End"}, *variables[] = {"F=() { :;\n}", "E="};
    struct launch sent = {"/a dir", 027, {words, 4}, {variables, 2}}, got;

    expect_ok(launch_parse(scratch, launch_format(scratch, &sent), &got, &problem));
    expect(strv_join(scratch, &got.command, "|"), "a b||\n#\"%41\xff|End");
    expect(format("%s %o %s", got.directory, got.umask, joined(got.environment)),
           "/a dir 27 F=() { :;\n} E=");
    expect(log_path(scratch, "/%j/%d-%j", "L3"), "/L3/%d-L3");
}

TEST(an_exit_is_told_as_a_shell_would)
{
    int status;

    expect(describe_exit(scratch, W_EXITCODE(0, SIGKILL), &status),
           "its command was killed by SIGKILL");
    assert_int_equal(status, 137);
}
