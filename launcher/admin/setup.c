#include "launcher/admin/setup.h"

#include <grp.h>
#include <signal.h>
#include <systemd/sd-daemon.h>

#include "launcher/admin/policy_text.h"
#include "launcher/admin/setup_fences.h"
#include "launcher/admin/setup_guard.h"
#include "launcher/check/checks.h"
#include "launcher/cli/admin_commands.h"
#include "launcher/cli/check.h"
#include "launcher/leases/reserve_in_use.h"
#include "launcher/node/open.h"
#include "launcher/util/fatal_pool.h"

static int view_result(struct setup *setup, int result)
{
    if (result < 0)
        *setup->error = setup->view->error;
    return result;
}

/* Leases would hand out the GPUs that such a daemon's scheduler counts as its own. */
static int check_no_scheduler_runs(struct setup *setup)
{
    struct daemons daemons = daemons_named(
        setup->pool, ARGV("slurmd", "slurmstepd", "slurmctld", "pbs_mom", "pbs_server", "sge_execd",
                          "sbatchd", "condor_startd", "flux-broker"));

    if (!daemons.n)
        return 0;
    return fail(setup->error, EEXIST,
                "%s runs here, but is no scheduler's daemon that pam_gres can follow; say which it "
                "is with --scheduler (%s), or lease out the GPUs all the same with "
                "--scheduler=none",
                daemons.at[0].program, scheduler_list(setup->pool));
}

/* Written down, so that installing a scheduler's package later does not change who gets in. */
static int plan_policy(struct setup *setup)
{
    struct view *view = setup->view;
    const struct setting *written = &view->policy.everyone.of[SET_SCHEDULER];
    bool given = setup->scheduler != SCHEDULER_AUTO;

    if (!setup->offline)
        view_find_slurmd(view);
    struct toolbox tools = view_scheduler_context(view, 0).tools;
    setup->source =
        scheduler_choose(setup->pool, &tools, given ? setup->scheduler : written->value);

    bool sees_none = !given && written->value == SCHEDULER_AUTO && has_leases(setup->source);
    setup->undecided = sees_none && setup->offline;
    int r = sees_none && !setup->offline ? check_no_scheduler_runs(setup) : 0;
    if (r < 0 || setup->undecided || (written->line && !given))
        return r;

    struct edit edit = {
        POLICY_PATH, view->policy.file.data,
        policy_with_scheduler(setup->pool, &view->policy, scheduler_words[setup->source])};
    edits_add(setup->pool, &setup->policy, edit);
    return policy_parse(
        setup->pool,
        &(struct file){.path = edit.path, .data = edit.after, .size = strlen(edit.after)},
        &view->policy, setup->error);
}

/* A chroot with /run mounted into it would pass for the system around it. */
static bool is_in_chroot(void)
{
    struct stat own, init;

    return stat("/", &own) == 0 && stat("/proc/1/root/", &init) == 0 &&
           (own.st_dev != init.st_dev || own.st_ino != init.st_ino);
}

/* What can be told of an image, whose directory, devices and name are yet to come. */
static void check_offline(struct setup *setup)
{
    struct findings *findings = &setup->findings;

    check_policy(findings, &setup->view->policy);
    check_pam_rules(findings, &pam_directories);
    EACH_STRING (group, setup->wishes.exempt_groups) {
        if (getgrnam(*group))
            continue;
        finding_add(findings, SEVERITY_WARNING, "group-missing", NOWHERE,
                    "the exempt group %s cannot be found here", *group);
        finding_fix(findings, "see that the running node has it, or correct its name");
    }
}

static int plan(struct setup *setup)
{
    struct view *view = setup->view;

    if (view->policy_problem)
        return fail(setup->error, EINVAL, "%s", view->policy_problem);
    if (!setup->offline && (sd_booted() <= 0 || is_in_chroot()))
        return fail(setup->error, ENOTSUP,
                    "systemd does not run this system; for an image or a chroot, use gres setup "
                    "--offline");
    setup->wishes.audit = view->policy.everyone.of[SET_MODE].value == MODE_AUDIT;

    int r = plan_policy(setup);
    if (r >= 0)
        r = setup_guard(view, &setup->wishes, setup->source, setup->offline, setup->error);
    if (r >= 0)
        r = plan_pam_setup(setup->pool, &setup->wishes, &setup->pam, &setup->by_hand, setup->error);
    if (r >= 0)
        r = setup_plan_drop_ins(setup);
    if (r >= 0)
        r = setup_plan_docker(setup);
    if (r < 0)
        return r;

    if (setup->offline)
        check_offline(setup);
    else
        setup->findings = check_before_setup(setup->cli, &setup->wishes.exempt_groups,
                                             &view->policy, setup->docker);
    if (findings_count(&setup->findings, SEVERITY_ERROR))
        return fail(setup->error, EINVAL, "nothing was changed; mend the errors above first");
    return 0;
}

/* Logins will depend on gresd, so it has to answer before they do. */
static int open_view(struct setup *setup)
{
    struct view *view = setup->view;
    struct reply reply;

    if (setup->dry_run) {
        struct policy coming = view->policy;
        int r = cli_load_node(setup->cli, view);
        view->policy = coming;
        /* gresd's view is of the scheduler that the node has now. */
        return view->node.source == setup->source ? r : 0;
    }
    int r = cli_call(setup->cli, "Survey", &(struct call){0}, &reply, NULL);
    if (r >= 0)
        r = view_result(setup, root_open(setup->pool, view));
    if (r >= 0 && view->node.problem)
        return fail(setup->error, EINVAL, "%s", view->node.problem);
    return r;
}

/* Before the PAM lines, so that no fence ever stands between a user and a GPU in use. */
static int reserve_work(struct setup *setup)
{
    if (!has_leases(setup->source) || setup->wishes.audit)
        return 0;
    setup->view->node.exempt_groups = setup->wishes.exempt_groups;
    return view_result(setup,
                       reserve_devices_in_use(setup->view, setup->dry_run, &setup->reservations));
}

static int set_up(struct setup *setup)
{
    int r = plan(setup);

    if (r >= 0)
        r = setup_carry_out(setup, &setup->policy);
    if (r >= 0 && !setup->offline)
        r = open_view(setup);
    if (r >= 0)
        r = setup_change_drop_ins(setup);
    if (r >= 0 && !setup->offline)
        r = reserve_work(setup);
    if (r < 0)
        return r;

    r = setup_carry_out(setup, &setup->pam);
    if (r >= 0 && !setup->dry_run && !setup->offline)
        r = view_result(setup, setup_raise_fences(setup->view));
    if (r >= 0)
        r = setup_change_docker(setup);
    if (r < 0)
        return fail(setup->error, -r, "%s; run gres setup again, or gres setup --undo",
                    setup->error->text);
    return 0;
}

static int undo_docker(struct setup *setup)
{
    int r = setup_plan_docker(setup);

    return r < 0 ? r : setup_change_docker(setup);
}

static int undo(struct setup *setup)
{
    int r = plan_pam_undo(setup->pool, &pam_directories, &setup->pam, setup->error);

    if (r >= 0)
        r = setup_carry_out(setup, &setup->pam);
    if (r < 0)
        return r;
    if (!setup->dry_run && pam_files_inspect(setup->pool).set_up)
        return fail(setup->error, EEXIST, "a file in %s names " PAM_MODULE "; take that line out",
                    pam_directories.vendor);

    int lifted = setup->dry_run || setup->offline
                     ? 0
                     : setup_lift_fences(setup->pool, setup->view, &setup->needs_reload);
    r = setup_plan_drop_ins(setup);
    if (r >= 0)
        r = setup_change_drop_ins(setup);
    if (r >= 0)
        r = undo_docker(setup);
    if (r < 0)
        return r;
    if (lifted < 0)
        return fail(setup->error, -lifted, "the PAM lines are out, but a fence may remain: %s",
                    setup->view->error.text);
    return 0;
}

/* Returns whether --exempt is among them. */
static bool read_options(struct cli *cli, struct setup *setup)
{
    bool groups_given = false;

    for (int option; (option = cli_option(cli)) >= 0;) {
        struct strv groups = split(cli->pool, option == OPTION_EXEMPT ? optarg : NULL, ",");
        EACH_STRING (group, groups)
            strv_add_new(cli->pool, &setup->wishes.exempt_groups, *group);
        if (option == OPTION_SCHEDULER &&
            (setup->scheduler = word_index(scheduler_words, optarg)) < 0)
            cli_usage(cli, "--scheduler takes %s or none, not '%.60s'", scheduler_list(cli->pool),
                      optarg);
        groups_given |= option == OPTION_EXEMPT;
        setup->dry_run |= option == 'n';
        setup->undoing |= option == OPTION_UNDO;
        setup->offline |= option == OPTION_OFFLINE;
        setup->docker |= option == OPTION_DOCKER;
    }
    cli_expect_arguments(cli, 0, 0);
    if (setup->undoing && (groups_given || setup->scheduler != SCHEDULER_AUTO))
        cli_usage(cli, "--%s does not go with --undo", groups_given ? "exempt" : "scheduler");
    return groups_given;
}

int setup_run(struct cli *cli)
{
    struct view view = {0};
    struct setup setup = {
        .cli = cli,
        .pool = cli->pool,
        .error = &cli->error,
        .view = &view,
        .scheduler = SCHEDULER_AUTO,
        .wishes = {.in = &pam_directories, .first_ordinary_uid = first_ordinary_uid(cli->pool)},
        .findings.pool = cli->pool};
    int r;

    if (!read_options(cli, &setup))
        setup.wishes.exempt_groups = pam_files_inspect(cli->pool).exempt_groups;
    view_load(cli->pool, &view);
    if (setup.offline) /* what runs is the build host */
        view.slurmd = (struct slurmd){0};
    if (geteuid() != 0)
        r = fail(&cli->error, EPERM, "only root can set the node up; try sudo gres setup");
    else if (setup.undoing)
        r = setup.docker ? undo_docker(&setup) : undo(&setup);
    else
        r = set_up(&setup);

    (cli->json ? setup_print_json : setup_print_text)(&setup, r < 0 ? cli->error.text : NULL);
    return r < 0 ? EXIT_REFUSED : 0;
}
