/* gres check */
#include "launcher/cli/check.h"

#include "launcher/check/host.h"
#include "launcher/cli/target.h"
#include "launcher/inventory/discover.h"

#define CONTROLLER_PATIENCE (15 * USEC_PER_SEC)
#define MOM_PRIV "/var/spool/torque/mom_priv"

enum { OPTION_MAUI = OPTION_OWN };

struct inspection {
    struct cli *cli;
    struct target target;
    const char *maui;
    const struct strv *coming_groups; /* set before setup */
    struct findings findings;
    struct broker broker;
};

/* Under AutoDetect= only root can ask slurmd, but gresd has done so. */
static void borrow_detected(struct inspection *inspection)
{
    struct inventory *inventory = &inspection->broker.inventory;
    struct broker recorded = {0};

    if (target_is_here(&inspection->target))
        broker_load(inspection->cli->pool, &recorded);
    inventory->gres = recorded.inventory.gres;
    if (inventory->gres.n)
        return;
    finding_add(&inspection->findings, SEVERITY_NOTE, "autodetect",
                inventory->gres_conf.autodetect_place,
                "the files do not name the devices under AutoDetect=%s, so they were not checked",
                inventory->gres_conf.autodetect);
    finding_fix(&inspection->findings, "run gres check as root on the node, without --conf");
}

/* With the files and the topology read, it is slurmd or the drivers that could not be asked. */
static bool lacks_only_detection(const struct inspection *inspection)
{
    const struct inventory *inventory = &inspection->broker.inventory;

    return inventory->topology.n_cores && strstr(inspection->cli->error.text, ": AutoDetect=") &&
           (inventory->slurm.node || !inventory->gres_conf.warnings.n) &&
           (inspection->target.directory || geteuid() != 0);
}

static const char *advice_on_node(const struct target *target)
{
    if (target->node)
        return "give --node the name as NodeName= has it";
    return target->directory ? "name the node with --node"
                             : "add the node to slurm.conf; a host that runs no jobs needs no "
                               "pam_gres, or Scheduler=none";
}

/* Returns whether there is an inventory to check. */
static bool read_files(struct inspection *inspection)
{
    struct broker *broker = &inspection->broker;
    const struct target *target = &inspection->target;
    const char *problem = inspection->cli->error.text;
    int r = target_read(inspection->cli, target, broker);

    if (broker->policy_problem)
        finding_from_text(&inspection->findings, SEVERITY_ERROR, "policy", broker->policy_problem,
                          "correct it; see pam_gres.conf(5)");
    if (r >= 0)
        return true;
    if (lacks_only_detection(inspection)) {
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
    struct source_context context = broker_source(&inspection->broker, CONTROLLER_PATIENCE);
    struct error *error = &inspection->cli->error;
    const char *output;

    if (program_output(context.pool, &context.tools,
                       ARGV("scontrol", "show", "node", context.inventory->node), &output,
                       error) >= 0) {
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
    const struct inventory *inventory = &inspection->broker.inventory;
    struct findings *findings = &inspection->findings;
    struct discovery discovery = {
        .pool = findings->pool, .root = "", .topology = &inventory->topology};
    bool known = inventory->gres.n || !inventory->gres_conf.autodetect;
    struct file file;

    /* Without Slurm there are no counts to compare, only the absence of GRES to note. */
    if (here || known || inventory->slurm.node)
        check_counts(findings, inventory);
    check_files(findings, inventory, here);
    check_cores(findings, inventory, &inspection->broker.policy);
    if (inventory->gres.n && inspection->broker.node.source == SOURCE_LOCAL)
        check_lease_policy(findings, inventory, &inspection->broker.policy);
    if (here && known) {
        discover_gpus(&discovery);
        check_unlisted(findings, inventory, &discovery.gpus);
    }
    if (here && known && inventory->slurm_conf_path)
        ask_controller(inspection);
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
    struct host host = {.set_up = use.set_up, .before_setup = inspection->coming_groups != NULL};
    const struct policy *policy = &inspection->broker.policy;
    struct place mode = {policy->path, policy->everyone.of[SET_MODE].line};
    bool audit = policy->everyone.of[SET_MODE].value == MODE_AUDIT;

    host_inspect(inspection->cli, &inspection->broker,
                 host.before_setup ? inspection->coming_groups : &use.exempt_groups, &host);
    broker_close(&inspection->broker);
    check_host(&inspection->findings, &host);
    if (audit) {
        finding_add(&inspection->findings, SEVERITY_NOTE, "audit", mode,
                    "Mode=audit only logs; nothing is enforced");
        finding_fix(&inspection->findings, "set Mode=enforce once the journal shows what you want");
    }
    if (!host.set_up || host.before_setup)
        return SEVERITY_WARNING;
    check_pam(&inspection->findings, &pam_directories, audit);
    return audit ? SEVERITY_WARNING : SEVERITY_ERROR;
}

static void inspect(struct inspection *inspection)
{
    const struct broker *broker = &inspection->broker;
    bool here = target_is_here(&inspection->target);

    inspection->findings.pool = inspection->cli->pool;
    if (read_files(inspection))
        check_inventory(inspection, here);
    check_policy(&inspection->findings, &broker->policy);

    enum severity unwired = here ? check_machine(inspection) : SEVERITY_NOTE;
    if (broker->inventory.slurm_conf_path)
        check_slurm_hooks(&inspection->findings, &broker->inventory, unwired);
    else if (here && broker->node.source == SOURCE_TORQUE)
        check_torque_hooks(&inspection->findings, MOM_PRIV, unwired);
}

int check_before_setup(struct cli *cli, const struct strv *exempt_groups)
{
    struct inspection inspection = {.cli = cli, .coming_groups = exempt_groups};
    struct screen screen = screen_open(cli->pool);

    inspect(&inspection);
    findings_draw(&screen, &inspection.findings);
    screen_print(&screen);
    return findings_count(&inspection.findings, SEVERITY_ERROR);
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

    while (target_option(cli, &inspection.target) == OPTION_MAUI)
        inspection.maui = optarg;
    cli_expect_arguments(cli, 0, 0);
    inspect(&inspection);
    if (cli->json)
        print_json(&inspection.findings, inspection.broker.inventory.node);
    else
        print_text(&inspection.findings, inspection.broker.inventory.node);
    return findings_count(&inspection.findings, SEVERITY_ERROR) ? EXIT_REFUSED : 0;
}

const struct command check_command = {
    .name = "check",
    .summary = "say what is wrong with the node, and how to mend it",
    .help =
        "Usage: gres check [--conf DIR] [--node NAME] [--topology T] [--policy FILE]\n"
        "                  [--maui FILE] [--json]\n\n"
        "Checks gres.conf, slurm.conf and the policy against each other and the hardware. On the\n"
        "node it also checks the device files, the controller, the kernel, systemd, the PAM files\n"
        "and the hooks; as root it tries a device filter. "
        "It exits with 1 if it finds an error.\n\n" TARGET_HELP POLICY_HELP
        "  --maui FILE      also hold this maui.cfg against the node's GRES\n"
        "  --json           print JSON\n\n"
        "Examples:\n"
        "  sudo gres check\n"
        "  gres check --conf /etc/slurm --node gpu017 --topology gpu017.xml\n",
    .options =
        (const struct option[]){
            TARGET_OPTIONS, POLICY_OPTION, {"maui", required_argument, NULL, OPTION_MAUI}, {0}},
    .reports = true,
    .run = run_check,
};
