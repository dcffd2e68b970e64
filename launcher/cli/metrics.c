/* gres metrics */
#include "launcher/cli/metrics.h"

#include <stdio.h>

#include "launcher/cli/check.h"

#define GRESD_PATIENCE (15 * USEC_PER_SEC)

static const char *measure(struct cli *cli)
{
    struct measurements measured = {.health = check_health(cli, /* wakes_no_gpu = */ true)};
    struct status status = {0};
    struct reply reply;
    struct view view;

    int r = gresd_call(cli->pool, &cli->bus, "Refusals", &(struct call){0}, GRESD_PATIENCE, &reply,
                       NULL, &cli->error);
    view_load(cli->pool, &view);
    measured.gresd_answers = r >= 0 || r == -EREMOTEIO;
    measured.audit = view.policy.everyone.of[SET_MODE].value == MODE_AUDIT;
    struct refusals refusals = refusals_load(&view);
    measured.refusals = r >= 0 ? &refusals : NULL;
    if (view.node.has_inventory &&
        status_gather(cli, &view, /* wakes_no_gpu = */ true, &status) >= 0)
        measured.status = &status;
    if (!has_leases(view.node.source))
        measured.contact = scheduler_contact_load(&view);
    measured.monotonic_now = monotonic_usec();
    return metrics_format(cli->pool, &measured);
}

static int run_metrics(struct cli *cli)
{
    const char *path = NULL;

    while (cli_option(cli) == 'o')
        path = cli_output_file(cli, optarg);
    cli_expect_arguments(cli, 0, 0);
    if (path)
        return file_write(path, measure(cli), 0644, &cli->error) < 0 ? cli_fail(cli) : 0;
    (void)fputs(measure(cli), stdout);
    return 0;
}

const struct command metrics_command = {
    .name = "metrics",
    .summary = "print the node's state for Prometheus",
    .help =
        "Usage: gres metrics [--output FILE]\n\n"
        "Prints holders, load, GPU memory and its shares, the queue, drains, strays, refusals and\n"
        "the node's health in Prometheus's text format. It never asks the scheduler. Only root\n"
        "sees all of the health.\n"
        "gres-metrics.timer runs it each minute for node_exporter, once you enable it.\n\n"
        "  -o, --output FILE   replace this file in one step\n\n"
        "Example:\n"
        "  sudo gres metrics -o /var/lib/prometheus/node-exporter/gres.prom\n",
    .letters = "o:",
    .options = (const struct option[]){{"output", required_argument, NULL, 'o'}, {0}},
    .run = run_metrics,
};
