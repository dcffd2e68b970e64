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

/* For the packages' triggers: gives Cockpit the lines that gres setup has given sshd. */
static int cover_cockpit(struct pool *pool)
{
    struct pam_use use = pam_files_inspect(pool);
    struct pam_wishes wishes = {.in = &pam_directories, .exempt_groups = use.exempt_groups};
    struct edits edits = {0};
    const char *by_hand = NULL;
    struct policy policy;
    struct error error;

    (void)policy_load(pool, POLICY_PATH, &policy, &error);
    wishes.audit = policy.everyone.of[SET_MODE].value == MODE_AUDIT;
    int r = use.set_up ? plan_pam_service(pool, &wishes, "cockpit", &edits, &by_hand, &error) : 0;
    if (r >= 0 && edits.n && (r = edit_apply(pool, edits.at, &error)) >= 0)
        printf("pam-gres: logins to Cockpit are now confined, by %s\n", edits.at->path);
    if (r < 0)
        (void)fprintf(stderr, "pam-gres: logins to Cockpit are not confined: %s\n%s", error.text,
                      or_else(by_hand, ""));
    return r < 0 ? EXIT_REFUSED : 0;
}

int main(int argc, char **argv)
{
    FATAL_POOL(pool);
    struct cli cli = {.pool = &pool, .argc = argc - 1, .argv = argv + 1};
    bool is_hook = argc > 1 && streq(argv[1], hook_command.name);

    if (argc == 2 && streq(argv[1], "before-reload"))
        return before_reload(&pool);
    if (argc == 2 && streq(argv[1], "cover-cockpit"))
        return cover_cockpit(&pool);
    if (!is_hook && (argc < 2 || !streq(argv[1], setup_command.name))) {
        (void)fputs("This is a part of gres; run gres setup or gres hook.\n", stderr);
        return EXIT_USAGE;
    }
    cli.command = is_hook ? &hook_command : &setup_command;
    return cli_finish(&cli, is_hook ? hook_run(&cli) : setup_run(&cli));
}
