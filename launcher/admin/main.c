/* gres-admin: the commands of gres that change the node themselves, and so need no gresd. */
#include <stdio.h>

#include "launcher/admin/hook.h"
#include "launcher/admin/setup.h"
#include "launcher/util/fatal_pool.h"

int main(int argc, char **argv)
{
    FATAL_POOL(pool);
    struct cli cli = {.pool = &pool, .argc = argc - 1, .argv = argv + 1};
    bool is_hook = argc > 1 && streq(argv[1], hook_command.name);

    if (!is_hook && (argc < 2 || !streq(argv[1], setup_command.name))) {
        (void)fputs("This is a part of gres; run gres setup or gres hook.\n", stderr);
        return EXIT_USAGE;
    }
    cli.command = is_hook ? &hook_command : &setup_command;
    return cli_finish(&cli, is_hook ? hook_run(&cli) : setup_run(&cli));
}
