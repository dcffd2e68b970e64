/* gres check */
#include "launcher/cli/check.h"

#include "launcher/check/checks.h"
#include "launcher/check/host.h"
#include "launcher/cli/check_gpus.h"
#include "launcher/cli/target.h"
#include "launcher/inventory/discover.h"
#include "launcher/show/finding_list.h"
#include "launcher/show/json.h"
#include "launcher/util/fatal_pool.h"

#define CONTROLLER_PATIENCE (15 * USEC_PER_SEC)

enum { OPTION_MAUI = OPTION_OWN, OPTION_GPUS };

struct inspection {
    struct cli *cli;
    struct target target;
    const char *maui;
    const struct strv *coming_groups; /* set before setup */
    bool coming_docker;
    struct findings findings;
    struct view view;
};

/* Under AutoDetect= only root can ask slurmd, but gresd has done so. */
static void borrow_detected(struct inspection *inspection)
{
    struct inventory *inventory = &inspection->view.inventory;
    struct view recorded = {0};

    if (target_is_here(&inspection->target))
        view_load(inspection->cli->pool, &recorded);
    inventory->gres = recorded.inventory.gres;
    if (inventory->gres.n)
        return;
    finding_add(&inspection->findings, SEVERITY_NOTE, "autodetect",
                inventory->gres_conf.autodetect_place,
                "the files do not name the devices under AutoDetect=%s, so they were not checked",
                inventory->gres_conf.autodetect);
    finding_fix(&inspection->findings, "run gres check as root on the node, without --conf");
}

static const char *advice_on_node(const struct target *target)
{
    if (target->node)
        return "give --node the name as NodeName= has it";
    return target->directory ? "name the node with --node"
                             : "add the node to slurm.conf, or correct NodeName= in the policy";
}

/* Returns whether there is an inventory to check. */
static bool read_files(struct inspection *inspection)
{
    struct view *view = &inspection->view;
    const struct target *target = &inspection->target;
    const char *problem = inspection->cli->error.text;
    int r = target_read(inspection->cli, target, view);

    if (view->policy_problem)
        finding_from_text(&inspection->findings, SEVERITY_ERROR, "policy", view->policy_problem,
                          "correct it; see pam_gres.conf(5)");
    if (r >= 0)
        return true;
    if (view->inventory.undetected) {
        borrow_detected(inspection);
        return true;
    }
    if (r == -ENXIO)
        finding_from_text(&inspection->findings, SEVERITY_ERROR, "no-slurm-node", problem,
                          advice_on_node(target));
    else
        finding_from_text(&inspection->findings, SEVERITY_ERROR, "inventory", problem,
                          target_is_here(target)
                              ? "correct it; until then logins that need the inventory are refused"
                              : "correct it, or the option that names it");
    return false;
}

static void ask_controller(struct inspection *inspection)
{
    struct scheduler_context context =
        view_scheduler_context(&inspection->view, CONTROLLER_PATIENCE);
    struct error *error = &inspection->cli->error;
    const char *output;

    if (program_output(context.pool, &context.tools,
                       ARGV("scontrol", "--local", "show", "node", context.inventory->node),
                       &output, error) >= 0) {
        check_controller(&inspection->findings, context.inventory, output);
        return;
    }
    finding_add(&inspection->findings, SEVERITY_WARNING, "controller-silent", NOWHERE,
                "could not ask the controller about this node: %s", error->text);
    finding_fix(&inspection->findings, "see that scontrol show node %s works here",
                context.inventory->node);
}

static void check_inventory(struct inspection *inspection, bool here)
{
    const struct inventory *inventory = &inspection->view.inventory;
    struct findings *findings = &inspection->findings;
    struct discovery discovery = {.pool = findings->pool,
                                  .root = "",
                                  .drivers = inspection->view.drivers,
                                  .topology = &inventory->topology};
    bool known = inventory->gres.n || !inventory->gres_conf.autodetect;
    struct file file;

    /* Without Slurm there are no counts to compare, only the absence of GRES to note. */
    if (here || known || inventory->slurm.node)
        check_counts(findings, inventory);
    check_files(findings, inventory, here);
    check_cores(findings, inventory, &inspection->view.policy);
    if (inventory->gres.n && has_leases(inspection->view.node.source))
        check_lease_policy(findings, inventory, &inspection->view.policy);
    check_login_limits(findings, inventory, &inspection->view.policy, inspection->view.node.source);
    if (here && known) {
        discover_gpus(&discovery);
        check_unlisted(findings, inventory, &discovery.gpus);
        check_outages(findings, &inspection->view,
                      !inspection->coming_groups && access(STATE_DIRECTORY "/node", F_OK) == 0);
    }
    if (here && known && !inspection->coming_groups)
        check_shares(findings, &inspection->view);
    if (here && known && inventory->slurm_conf_path && !inspection->target.quick)
        ask_controller(inspection);
    const struct scheduler *scheduler = scheduler_of(inspection->view.node.source);
    struct scheduler_context context =
        view_scheduler_context(&inspection->view, CONTROLLER_PATIENCE);
    if (here && scheduler->check_server && !inspection->target.quick && !inspection->coming_groups)
        scheduler->check_server(findings, &context);
    if (!inspection->maui)
        return;
    if (file_read(findings->pool, inspection->maui, &file, &inspection->cli->error) < 0)
        finding_from_text(findings, SEVERITY_ERROR, "maui-unread", inspection->cli->error.text,
                          "give --maui the path of maui.cfg");
    else
        check_maui(findings, inventory, &file);
}

/* Returns how bad a missing hook is. */
static enum severity check_machine(struct inspection *inspection)
{
    struct pam_use use = pam_files_inspect(inspection->cli->pool);
    struct host host = {.set_up = use.set_up,
                        .pam_problem = use.problem,
                        .quick = inspection->target.quick,
                        .docker.set_up = inspection->coming_docker,
                        .before_setup = inspection->coming_groups != NULL};
    const struct policy *policy = &inspection->view.policy;
    struct place mode = {policy->path, policy->everyone.of[SET_MODE].line};
    bool audit = policy->everyone.of[SET_MODE].value == MODE_AUDIT;

    host.audit = audit;
    host_inspect(&inspection->view,
                 host.before_setup ? inspection->coming_groups : &use.exempt_groups, &host);
    check_host(&inspection->findings, &host);
    if (audit) {
        finding_add(&inspection->findings, SEVERITY_NOTE, "audit", mode,
                    "Mode=audit only logs; nothing is enforced");
        finding_fix(&inspection->findings, "set Mode=enforce once journalctl GRES_EVENT=lockout "
                                           "shows only those who should be refused");
    }
    check_pam_rules(&inspection->findings, &pam_directories);
    if (!host.set_up || host.before_setup)
        return SEVERITY_WARNING;
    check_pam(&inspection->findings, &pam_directories, audit);
    return audit ? SEVERITY_WARNING : SEVERITY_ERROR;
}

static void inspect(struct inspection *inspection)
{
    struct view *view = &inspection->view;
    bool here = target_is_here(&inspection->target);

    inspection->findings.pool = inspection->cli->pool;
    /* What is left of an inventory without its driver would only give false errors. */
    if (read_files(inspection) && !view->inventory.awaits)
        check_inventory(inspection, here);
    if (here)
        check_drivers(&inspection->findings, view);
    check_policy(&inspection->findings, &view->policy);

    enum severity unwired = here ? check_machine(inspection) : SEVERITY_NOTE;
    struct scheduler_context context = view_scheduler_context(view, 0);
    if (!has_leases(view->node.source))
        scheduler_of(view->node.source)->check_hooks(&inspection->findings, &context, unwired);
}

struct findings check_before_setup(struct cli *cli, const struct strv *exempt_groups,
                                   const struct policy *policy, bool with_docker)
{
    struct inspection inspection = {.cli = cli,
                                    .coming_groups = exempt_groups,
                                    .coming_docker = with_docker,
                                    .target.coming_policy = policy};

    inspect(&inspection);
    return inspection.findings;
}

struct findings check_health(struct cli *cli, bool wakes_no_gpu)
{
    struct inspection inspection = {.cli = cli,
                                    .target = {.quick = true, .wakes_no_gpu = wakes_no_gpu}};
    struct findings errors = {.pool = cli->pool};

    inspect(&inspection);
    EACH (finding, inspection.findings.at, inspection.findings.n)
        if (finding->severity == SEVERITY_ERROR)
            *PUSH(cli->pool, errors.at, errors.n) = *finding;
    return errors;
}

/* A line each, as a health check gives the first as its reason. */
static void print_errors(const struct findings *errors)
{
    struct screen screen = screen_open(errors->pool);

    EACH (error, errors->at, errors->n) {
        screen_add(&screen, PLAIN, "gres: ");
        if (error->place.path)
            screen_add(&screen, PLAIN, "%s: ",
                       error->place.line ? pool_printf(errors->pool, "%s:%u", error->place.path,
                                                       error->place.line)
                                         : error->place.path);
        screen_line(&screen, PLAIN, "%s; %s", error->cause, error->fix);
    }
    screen_print(&screen);
}

static void print_json(const struct findings *findings, const char *node)
{
    json_t *object = json_object();

    json_put(object, "node", json_text(node));
    json_put(object, "errors", json_integer(findings_count(findings, SEVERITY_ERROR)));
    json_put(object, "warnings", json_integer(findings_count(findings, SEVERITY_WARNING)));
    json_put(object, "findings", findings_json(findings));
    json_print(object);
}

static void print_text(const struct findings *findings, const char *node)
{
    int errors = findings_count(findings, SEVERITY_ERROR),
        warnings = findings_count(findings, SEVERITY_WARNING);
    struct screen screen = screen_open(findings->pool);

    findings_draw(&screen, findings);
    if (findings->n)
        screen_end_line(&screen);
    screen_add(&screen, BOLD, "%s: ", or_else(node, "the node"));
    if (errors)
        screen_add(&screen, RED, "%s%s", counted(findings->pool, errors, "error"),
                   warnings ? ", " : "");
    if (warnings)
        screen_add(&screen, YELLOW, "%s", counted(findings->pool, warnings, "warning"));
    screen_line(&screen, GREEN, "%s", errors || warnings ? "" : "all is well");
    screen_print(&screen);
}

static int run_check(struct cli *cli)
{
    struct inspection inspection = {.cli = cli};
    bool gpus = false, quiet = false;

    for (int option; (option = target_option(cli, &inspection.target)) >= 0;) {
        inspection.maui = option == OPTION_MAUI ? optarg : inspection.maui;
        gpus |= option == OPTION_GPUS;
        quiet |= option == 'q';
    }
    cli_expect_arguments(cli, 0, 0);
    if (quiet && (gpus || cli->json || inspection.maui || inspection.target.policy ||
                  !target_is_here(&inspection.target)))
        cli_usage(cli, "--quiet goes with no other option");
    if (quiet) {
        struct findings errors = check_health(cli, /* wakes_no_gpu = */ false);
        print_errors(&errors);
        return errors.n ? EXIT_REFUSED : 0;
    }
    if (gpus && !target_is_here(&inspection.target))
        cli_usage(cli, "--gpus tries this node's own GPUs");
    if (gpus && geteuid() != 0) {
        cli_say("only root can try the GPUs; run sudo gres check --gpus");
        return EXIT_REFUSED;
    }
    inspect(&inspection);
    if (gpus)
        check_gpus(cli, &inspection.findings);
    if (cli->json)
        print_json(&inspection.findings, inspection.view.inventory.node);
    else
        print_text(&inspection.findings, inspection.view.inventory.node);
    return findings_count(&inspection.findings, SEVERITY_ERROR) ? EXIT_REFUSED : 0;
}

const struct command check_command = {
    .name = "check",
    .summary = "say what is wrong with the node, and how to mend it",
    .help =
        "Usage: gres check [--conf DIR] [--node NAME] [--topology T] [--policy FILE]\n"
        "                  [--maui FILE] [--gpus] [--json]\n"
        "       gres check --quiet\n\n"
        "Checks gres.conf, slurm.conf and the policy against each other and the hardware. On the\n"
        "node it also checks the device files, the controller, the kernel, systemd, the PAM files\n"
        "and the hooks, and says what keeps a share of each GPU; as root it tries a device\n"
        "filter. It exits with 1 if it finds an error.\n\n" TARGET_HELP POLICY_HELP
        "  --maui FILE      also hold this maui.cfg against the node's GRES\n"
        "  --gpus           as root: start CUDA on each free NVIDIA GPU, confined as a login is\n"
        "  -q, --quiet      for a health check: only errors, and no call to the scheduler\n"
        "  --json           print JSON\n\n"
        "Examples:\n"
        "  sudo gres check\n"
        "  gres check --conf /etc/slurm --node gpu017 --topology gpu017.xml\n",
    .letters = "q",
    .options = (const struct option[]){TARGET_OPTIONS,
                                       POLICY_OPTION,
                                       {"maui", required_argument, NULL, OPTION_MAUI},
                                       {"gpus", no_argument, NULL, OPTION_GPUS},
                                       {"quiet", no_argument, NULL, 'q'},
                                       {0}},
    .reports = true,
    .run = run_check,
};
