/* The help of build/gres, the completion that is made from it, and its installation. */
#include <limits.h>

#include "launcher/cli/cli.h"
#include "tests/unit/support.h"

/* In the order of `gres --help`. */
static const struct command *const commands[] = {
    &run_command,     &shell_command,    &submit_command, &logs_command,      &wait_command,
    &show_command,    &retry_command,    &hold_command,   &unhold_command,    &top_command,
    &reserve_command, &calendar_command, &extend_command, &release_command,   &use_command,
    &env_command,     &status_command,   &info_command,   &inventory_command, &topo_command,
    &check_command,   &explain_command,  &report_command, &history_command,   &metrics_command,
    &drain_command,   &resume_command,   &fence_command,  &setup_command,     &hook_command,
};

static const char *output_of(const char *const *argv)
{
    struct toolbox tools = {.path = format("%s/build", repository),
                            .deadline = monotonic_usec() + 60 * USEC_PER_SEC};
    const char *output = "";

    expect_ok(program_output(scratch, &tools, argv, &output, &problem));
    return output;
}

/* What bash offers for a Tab at the end of the line. */
static struct strv completions(const char *line)
{
    static const char script[] = ". \"$1/conf/completion/gres.bash\" || exit\n"
                                 "[[ $(complete -p gres) =~ -F\\ ([^ ]+) ]] || exit\n"
                                 "COMP_LINE=$2 COMP_POINT=${#2}\n"
                                 "\"${BASH_REMATCH[1]}\" \"$1/build/gres\"\n"
                                 "printf '%s\\n' \"${COMPREPLY[@]}\"";

    return split(scratch, output_of(ARGV("bash", "-c", script, "bash", repository, line)), "\n");
}

static const char *sorted(struct strv list)
{
    strv_sort(&list);
    return joined(list);
}

/* Those that the command's parser hands to getopt. */
static struct strv long_options(const struct command *command)
{
    char *argv[] = {pool_strdup(scratch, command->name), NULL};
    struct cli cli = {.pool = scratch, .command = command, .argc = 1, .argv = argv};
    struct strv names = {0};

    optind = 0;
    assert_int_equal(cli_option(&cli), -1);
    for (const struct option *option = cli.options; option->name; option++)
        strv_add(scratch, &names, format("--%s", option->name));
    return names;
}

/* Whether an indented line follows a heading such as "Examples:". */
static bool has_example(const char *help)
{
    const char *heading = strstr(help, "\nExample");
    const char *below = heading ? strchr(heading + 1, '\n') : NULL;

    return below && after_prefix(below, "\n  ") && strstr(below, "gres");
}

TEST(every_help_has_a_usage_line_and_an_example)
{
    struct strv lacking = {0};

    EACH (command, commands, ARRAY_SIZE(commands)) {
        const char *name = (*command)->name, *help = output_of(ARGV("gres", name, "--help"));
        if (!after_prefix(help, format("Usage: gres %s ", name)))
            strv_add(scratch, &lacking, format("%s:usage", name));
        if (!has_example(help))
            strv_add(scratch, &lacking, format("%s:example", name));
    }
    expect(joined(lacking), "");
}

/* It also fails for a command that main.c has and the list above lacks. */
TEST(the_commands_are_completed)
{
    struct strv names = {0};

    EACH (command, commands, ARRAY_SIZE(commands))
        strv_add(scratch, &names, (*command)->name);
    expect(joined(completions("gres ")), format("%s --help --version", joined(names)));
    expect(joined(completions("gres help ")), joined(names));
    expect(joined(completions("gres re")), "retry reserve release report resume");
}

TEST(the_value_of_an_option_is_not_the_submitted_command)
{
    put_file("runs.txt", "");
    expect(joined(completions("gres submit --file ru")), "runs.txt");
    expect(joined(completions("gres submit -a ")), "");
    expect(joined(completions("gres submit --notify compge")), "compgen");
    expect(joined(completions("gres submit -a 0-3 --after L1 --after-any L2 compge")), "compgen");
    expect(joined(completions("gres submit --array 0-3 --file runs.txt --noti")), "--notify");
}

/* zsh completes only on a terminal. The result is the line as it then stands. */
static const char *zsh_completes(const char *line)
{
    static const char script[] =
        "zmodload zsh/zpty; zpty shell zsh -fi\n"
        "zpty -w shell \"path+=($1/build) fpath+=($PWD/share/zsh/site-functions); autoload "
        "compinit; compinit -uD\"\n"
        "zpty -w shell 'show() { BUFFER=\"print -r \\<\\<${(q)BUFFER}\\>\\>; exit\"; zle "
        "accept-line }; zle -N show; bindkey -e; bindkey ^X show; print A$?B'\n"
        "zpty -r shell seen '*A0B*'; zpty -wn shell \"$2\"$'\\t\\C-x'\n"
        "zpty -r shell seen '*<<gres*>>*'; print -rn -- ${${seen##*<<}%%>>*}";

    return output_of(ARGV("zsh", "-fc", script, "zsh", repository, line));
}

static void install_here(void)
{
    const char *here = pool_strdup(scratch, getcwd((char[PATH_MAX]){0}, PATH_MAX));

    (void)output_of(ARGV("make", "-s", "-C", repository, "-o", "all", "install",
                         format("DESTDIR=%s", here), "prefix=/", "pamdir=/pam"));
}

TEST(zsh_completes_commands_options_and_values)
{
    install_here();
    (void)output_of(ARGV("sed", "-i", "s|//share/|share/|", "share/zsh/site-functions/_gres"));
    expect(zsh_completes("gres hist"), "gres history ");
    expect(zsh_completes("gres unh"), "gres unhold ");
    expect(zsh_completes("gres submit --after-"), "gres submit --after-any ");
    expect(zsh_completes("gres check --qu"), "gres check --quiet ");
    expect(zsh_completes("gres setup --scheduler=sl"), "gres setup --scheduler=slurm ");
}

TEST(make_install_keeps_an_edited_hook)
{
    install_here();
    put_file("etc/gres/slurm-hook", "mine");
    put_file("etc/gres/torque-prologue", "of the last release");
    put_file("var/lib/pam-gres/torque-prologue", "of the last release");
    install_here();
    expect(file_value(scratch, "etc/gres/slurm-hook"), "mine");
    assert_non_null(strstr(file_value(scratch, "etc/gres/torque-prologue"), "gres=//bin/gres"));
}

TEST(each_command_completes_exactly_its_long_options)
{
    EACH (command, commands, ARRAY_SIZE(commands)) {
        const char *line = format("gres %s --", (*command)->name);
        expect_at(__FILE__, __LINE__, line, sorted(completions(line)),
                  sorted(long_options(*command)));
    }
}
