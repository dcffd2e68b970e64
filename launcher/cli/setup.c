/* gres setup: turns confinement on and off. */
#include <signal.h>
#include <stdio.h>
#include <systemd/sd-daemon.h>

#include "launcher/broker/upkeep.h"
#include "launcher/cli/check.h"
#include "launcher/setup/fences.h"
#include "launcher/setup/guard.h"
#include "launcher/setup/plan.h"
#include "launcher/util/memory.h"
#include "pam_gres/confine/unit.h"

#define LOGIND_DIRECTORY "/etc/systemd/logind.conf.d"
#define LOGIND_DROP_IN LOGIND_DIRECTORY "/90-pam-gres.conf"
#define LOGIND_SETTINGS \
    "# Written by gres setup: a last logout must not delete a running job's shared memory.\n" \
    "[Login]\nRemoveIPC=no\n"
#define POLICY_HEADING "# Who gets in, and with what: see pam_gres.conf(5).\n"

enum { OPTION_EXEMPT = OPTION_FIRST, OPTION_UNDO };

struct setup {
    struct cli *cli;
    struct pool *pool;
    struct error *error;
    bool dry_run;
    struct broker *broker;
    enum source source;
    struct pam_wishes wishes;
    struct edits policy, logind, pam;
};

static int carry_out(struct setup *setup, const struct edits *edits)
{
    EACH (edit, edits->at, edits->n) {
        if (setup->dry_run) {
            printf("Would %s %s\n%s", edit->after ? "write" : "remove", edit->path,
                   edit_difference(setup->pool, edit));
            continue;
        }
        int r = edit_apply(setup->pool, edit, setup->error);
        if (r < 0)
            return r;
        printf("%s %s\n", edit->after ? "Wrote" : "Removed", edit->path);
    }
    return 0;
}

static int broker_result(struct setup *setup, int result)
{
    if (result < 0)
        *setup->error = setup->broker->error;
    return result;
}

/* `settings` is NULL to take them out. */
static int plan_logind(struct setup *setup, const char *settings)
{
    struct edit edit;
    int r = edit_start(setup->pool, LOGIND_DROP_IN, &edit, setup->error);

    if (r < 0)
        return r;
    edit.after = settings;
    edits_add(setup->pool, &setup->logind, edit);
    return 0;
}

/* SIGHUP makes logind read its files again. If it does not run, it reads them when it starts. */
static int change_logind(struct setup *setup)
{
    struct cli *cli = setup->cli;
    struct error ignored;

    if (!setup->logind.n || setup->dry_run)
        return carry_out(setup, &setup->logind);
    int r = directory_make(LOGIND_DIRECTORY, setup->error);
    if (r >= 0)
        r = carry_out(setup, &setup->logind);
    (void)rmdir(LOGIND_DIRECTORY); /* if that left it empty */
    if (r >= 0 && sd_booted() > 0 && bus_connect_systemd(&cli->bus, &ignored) >= 0)
        (void)sd_bus_call_method(cli->bus, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER, "KillUnit",
                                 NULL, NULL, "ssi", "systemd-logind.service", "main", SIGHUP);
    return r;
}

/* Written down, so that installing a scheduler's package later does not change who gets in. */
static int plan_policy(struct setup *setup)
{
    static const char *const names[] = {
        [SOURCE_LOCAL] = "none", [SOURCE_SLURM] = "slurm", [SOURCE_TORQUE] = "torque"};
    struct edit edit;

    if (setup->broker->policy.everyone.of[SET_SCHEDULER].line)
        return 0;
    int r = edit_start(setup->pool, POLICY_PATH, &edit, setup->error);
    if (r < 0)
        return r;

    /* The blank line also ends a last line that has a backslash. */
    const char *text = or_else(edit.before, POLICY_HEADING);
    edit.after = pool_printf(setup->pool, "%s%s\nScheduler=%s\n", text,
                             ends_with(text, "\n") ? "" : "\n", names[setup->source]);
    edits_add(setup->pool, &setup->policy, edit);
    return 0;
}

static int plan(struct setup *setup, const char **ret_by_hand)
{
    struct broker *broker = setup->broker;
    const struct settings *everyone = &broker->policy.everyone;
    struct toolbox tools = broker_source(broker, 0).tools;

    if (broker->policy_problem)
        return fail(setup->error, EINVAL, "%s", broker->policy_problem);
    setup->source = source_choose(setup->pool, &tools, everyone->of[SET_SCHEDULER].value);
    setup->wishes.audit = everyone->of[SET_MODE].value == MODE_AUDIT;

    int r = setup_guard(broker, &setup->wishes, setup->source, setup->error);
    if (r >= 0)
        r = plan_pam_setup(setup->pool, &setup->wishes, &setup->pam, ret_by_hand, setup->error);
    if (r >= 0)
        r = plan_policy(setup);
    if (r >= 0)
        r = plan_logind(setup, LOGIND_SETTINGS);
    if (r >= 0 && check_before_setup(setup->cli, &setup->wishes.exempt_groups) > 0)
        return fail(setup->error, EINVAL, "nothing was changed; mend the errors above first");
    return r;
}

/* Logins will depend on gresd, so it has to answer before they do. */
static int open_broker(struct setup *setup)
{
    struct broker *broker = setup->broker;
    struct reply reply;

    broker_close(broker);
    if (setup->dry_run)
        return cli_load_node(setup->cli, broker);
    int r = cli_call(setup->cli, "Survey", &(struct call){0}, &reply, NULL);
    if (r >= 0)
        r = broker_result(setup, broker_open(setup->pool, broker));
    if (r >= 0 && broker->node.problem)
        return fail(setup->error, EINVAL, "%s", broker->node.problem);
    return r;
}

/* Before the PAM lines, so that no fence ever stands between a user and a GPU in use. */
static int adopt_work(struct setup *setup)
{
    struct strv lines = {0};

    if (setup->source != SOURCE_LOCAL || setup->wishes.audit)
        return 0;
    setup->broker->node.exempt_groups = setup->wishes.exempt_groups;
    int r = adopt_devices_in_use(setup->broker, setup->dry_run, &lines);
    EACH_STRING (line, lines)
        puts(*line);
    return broker_result(setup, r);
}

static void print_next_steps(enum source source)
{
    if (source == SOURCE_SLURM)
        puts("\nslurm.conf needs these lines, and then scontrol reconfigure. If it has a prolog\n"
             "or an epilog already, call /etc/gres/slurm-hook from that.\n"
             "  Prolog=/etc/gres/slurm-hook\n"
             "  Epilog=/etc/gres/slurm-hook\n"
             "  PrologFlags=Alloc    # unless it has Alloc or Contain already");
    else if (source == SOURCE_TORQUE)
        puts("\npbs_mom needs the hooks. In its mom_priv directory, run these, or call the hooks\n"
             "from the scripts that are there already.\n"
             "  install -m 755 /etc/gres/torque-prologue prologue\n"
             "  install -m 755 /etc/gres/torque-prologue prologue.parallel\n"
             "  install -m 755 /etc/gres/torque-epilogue epilogue\n"
             "  install -m 755 /etc/gres/torque-epilogue epilogue.parallel\n"
             "If Torque itself counts GPUs, add this line to the file config there:\n"
             "  $cuda_visible_devices false");
    else
        puts("\nUsers get a GPU with gres run, gres shell or gres reserve.");
}

static void print_outcome(const struct setup *setup)
{
    const struct strv *groups = &setup->wishes.exempt_groups;

    if (!setup->pam.n && !setup->policy.n && !setup->logind.n)
        puts("The files are set up already.");
    if (!setup->dry_run && setup->wishes.audit)
        puts("Logins are only logged, as the policy has Mode=audit.");
    else if (!setup->dry_run)
        printf("Logins are confined, except those of root%s%s. gres setup --undo takes it back.\n",
               groups->n ? " and the members of " : "", strv_join(setup->pool, groups, ", "));
    print_next_steps(setup->source);
}

static int set_up(struct setup *setup, const char **ret_by_hand)
{
    int r = plan(setup, ret_by_hand);

    if (r >= 0)
        r = carry_out(setup, &setup->policy);
    if (r >= 0)
        r = open_broker(setup);
    if (r >= 0)
        r = change_logind(setup);
    if (r >= 0)
        r = adopt_work(setup);
    if (r < 0)
        return r;

    r = carry_out(setup, &setup->pam);
    if (r >= 0 && !setup->dry_run)
        r = broker_result(setup, setup_raise_fences(setup->broker));
    if (r < 0)
        return fail(setup->error, -r, "%s; run gres setup again, or gres setup --undo",
                    setup->error->text);
    print_outcome(setup);
    return 0;
}

static int undo(struct setup *setup)
{
    int r = plan_pam_undo(setup->pool, &pam_directories, &setup->pam, setup->error);

    if (r >= 0)
        r = carry_out(setup, &setup->pam);
    if (r < 0)
        return r;
    if (!setup->dry_run && pam_files_inspect(setup->pool).set_up)
        return fail(setup->error, EEXIST, "a file in %s names " PAM_MODULE "; take that line out",
                    pam_directories.vendor);

    int lifted = setup->dry_run ? 0 : setup_lift_fences(setup->pool, setup->broker);
    r = plan_logind(setup, NULL);
    if (r >= 0)
        r = change_logind(setup);
    if (r < 0)
        return r;
    if (lifted < 0)
        return fail(setup->error, -lifted, "the PAM lines are out, but a fence may remain: %s",
                    setup->broker->error.text);
    puts(setup->dry_run ? "Would lift every fence." : "Logins are not confined.");
    return 0;
}

static int run(struct cli *cli)
{
    AUTO_BROKER struct broker broker = {0};
    struct setup setup = {.cli = cli, .pool = cli->pool, .error = &cli->error, .broker = &broker};
    const char *by_hand = NULL;
    bool undoing = false, groups_given = false;

    for (int option; (option = cli_option(cli)) >= 0;) {
        struct strv groups = split(cli->pool, option == OPTION_EXEMPT ? optarg : NULL, ",");
        EACH_STRING (group, groups)
            strv_add_new(cli->pool, &setup.wishes.exempt_groups, *group);
        groups_given |= option == OPTION_EXEMPT;
        setup.dry_run |= option == 'n';
        undoing |= option == OPTION_UNDO;
    }
    cli_expect_arguments(cli, 0, 0);
    if (undoing && groups_given)
        cli_usage(cli, "--exempt does not go with --undo");
    if (geteuid() != 0) {
        error_set(&cli->error, "only root can set the node up; try sudo gres setup");
        return cli_fail(cli);
    }

    broker_load(cli->pool, &broker);
    setup.wishes.in = &pam_directories;
    setup.wishes.first_ordinary_uid = first_ordinary_uid(cli->pool);
    if (!groups_given)
        setup.wishes.exempt_groups = pam_files_inspect(cli->pool).exempt_groups;
    if ((undoing ? undo(&setup) : set_up(&setup, &by_hand)) >= 0)
        return 0;

    int status = cli_fail(cli);
    if (by_hand)
        (void)fputs(by_hand, stdout);
    return status;
}

const struct command setup_command = {
    .name = "setup",
    .summary = "start or stop confining this node's logins (root)",
    .help = "Usage: gres setup [--exempt GROUPS] [--dry-run]\n"
            "       gres setup --undo [--dry-run]\n\n"
            "Checks the node, and adds pam_gres to the PAM files of sshd, login, cron, atd and\n"
            "systemd-user. Without a scheduler, GPUs that are in use become reservations of\n"
            "their users. It is safe to run again, and it never edits the scheduler's files.\n\n"
            "      --exempt GROUPS  members of these groups get in unconfined, whatever is\n"
            "                       broken; without it the last list stays, and '' clears it\n"
            "  -n, --dry-run        show the changes, and make none\n"
            "      --undo           take the PAM lines out, and lift every fence\n\n"
            "Example:\n  sudo gres setup --exempt sudo\n",
    .letters = "n",
    .options = (const struct option[]){{"exempt", required_argument, NULL, OPTION_EXEMPT},
                                       {"dry-run", no_argument, NULL, 'n'},
                                       {"undo", no_argument, NULL, OPTION_UNDO},
                                       {0}},
    .run = run,
};
