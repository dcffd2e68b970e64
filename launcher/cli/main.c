/* gres: picks the command. */
#include <stdio.h>

#include "launcher/cli/cli.h"
#include "launcher/cli/suggest.h"
#include "launcher/util/fatal_pool.h"

static const struct command *const commands[] = {
    &run_command,     &shell_command,    &submit_command, &logs_command,      &wait_command,
    &show_command,    &retry_command,    &hold_command,   &unhold_command,    &top_command,
    &reserve_command, &calendar_command, &extend_command, &release_command,   &use_command,
    &env_command,     &status_command,   &info_command,   &inventory_command, &topo_command,
    &check_command,   &explain_command,  &report_command, &history_command,   &metrics_command,
    &drain_command,   &resume_command,   &fence_command,  &setup_command,     &hook_command,
};

static void print_overview(FILE *to)
{
    (void)fputs("Usage: gres COMMAND [OPTIONS]\n\n"
                "Runs commands on just the GPUs and cores that you hold on this node.\n\n",
                to);
    EACH (command, commands, ARRAY_SIZE(commands))
        (void)fprintf(to, "  %-10s %s\n", (*command)->name, (*command)->summary);
    (void)fputs("\nExample:\n  gres run -G1 -- python train.py\n\n"
                "gres COMMAND --help has each command's options, and man gres the rest.\n",
                to);
}

static const struct command *find_command(const char *name)
{
    EACH (command, commands, ARRAY_SIZE(commands))
        if (streq((*command)->name, name))
            return *command;
    return NULL;
}

static int run(struct cli *cli)
{
    const char *name = cli->argv[0];

    if (streq(name, "--version") || streq(name, "-V")) {
        puts("gres " VERSION);
        return 0;
    }
    if (streq(name, "--help") || streq(name, "-h") || streq(name, "help")) {
        const struct command *topic = find_command(cli->argv[1]);
        if (topic)
            (void)fputs(topic->help, stdout);
        else
            print_overview(stdout);
        return 0;
    }
    if (streq(name, "--supervise") && cli->argc == 2)
        return supervise(cli, cli->argv[1]);
    if (streq(name, "--notify") && cli->argc == 2)
        return notify(cli, cli->argv[1]);
    if (streq(name, "--keep-session") && cli->argc == 2)
        return keep_session(cli, cli->argv[1]);
    cli->command = find_command(name);
    if (!cli->command) {
        struct strv names = {0};
        EACH (command, commands, ARRAY_SIZE(commands))
            strv_add(cli->pool, &names, (*command)->name);
        cli_say("%s", suggest_command(cli->pool, name, &names));
        return EXIT_USAGE;
    }
    return cli->command->run(cli);
}

int main(int argc, char **argv)
{
    FATAL_POOL(pool);
    struct cli cli = {.pool = &pool, .argc = argc - 1, .argv = argv + 1};

    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    return cli_finish(&cli, run(&cli));
}
