/* gres-admin: the commands of gres that change the node themselves, and so need no gresd. */
#include <stdio.h>
#include <systemd/sd-daemon.h>

#include "launcher/admin/hook.h"
#include "launcher/admin/hooked_gpus.h"
#include "launcher/admin/setup.h"
#include "launcher/show/finding_list.h"
#include "launcher/util/fatal_pool.h"

/* For the packages' scripts. */
static int before_reload(struct pool *pool)
{
    struct findings findings = {.pool = pool};
    struct screen screen = screen_open(pool);

    if (sd_booted() > 0)
        hooked_gpus_keep(&findings, false);
    findings_draw(&screen, &findings);
    screen_print(&screen);
    return 0;
}

int main(int argc, char **argv)
{
    FATAL_POOL(pool);
    struct cli cli = {.pool = &pool, .argc = argc - 1, .argv = argv + 1};
    bool is_hook = argc > 1 && streq(argv[1], hook_command.name);

    if (argc == 2 && streq(argv[1], "before-reload"))
        return before_reload(&pool);
    if (!is_hook && (argc < 2 || !streq(argv[1], setup_command.name))) {
        (void)fputs("This is a part of gres; run gres setup or gres hook.\n", stderr);
        return EXIT_USAGE;
    }
    cli.command = is_hook ? &hook_command : &setup_command;
    return cli_finish(&cli, is_hook ? hook_run(&cli) : setup_run(&cli));
}
