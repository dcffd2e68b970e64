/* gres inventory */
#include <inttypes.h>

#include "launcher/cli/target.h"
#include "launcher/scheduler/scheduler.h"
#include "launcher/show/export.h"
#include "launcher/show/gpu_budget_json.h"
#include "launcher/show/screen.h"

enum { OPTION_FORMAT = OPTION_OWN, OPTION_ACCEPT };
enum { FORMAT_TABLE, FORMAT_JSON, FORMAT_GRES_CONF, FORMAT_MAUI };

static const char *const format_names[] = {"table", "json", "gres.conf", "maui", NULL};

static void print_json(struct pool *pool, const struct view *view)
{
    const struct inventory *inventory = &view->inventory;
    json_t *object = json_object(), *list = json_array();

    EACH (gres, inventory->gres.at, inventory->gres.n) {
        json_t *entry = json_gres(gres);
        json_put(entry, "gpu_memory", json_gpu_memory(share_rules_of(view), gres));
        json_push(list, entry);
    }
    json_put(object, "node", json_text(inventory->node));
    json_put(object, "gres", list);
    json_put(object, "summary", json_text(inventory_summary(pool, inventory, true)));
    json_print(object);
}

static void draw_table(struct screen *screen, const struct inventory *inventory)
{
    struct table table = {
        .headings = {"NAME", ">INDEX", "TYPE", ">COUNT", "CORES", "CPUS", "PCI", "FILES"}};
    struct pool *pool = screen->text.pool;

    screen_add(screen, BOLD, "%s", inventory->node);
    screen_line(screen, PLAIN, ": %s",
                inventory->gres.n ? inventory_summary(pool, inventory, true) : "no GRES");
    EACH (gres, inventory->gres.at, inventory->gres.n) {
        struct cell *cell = table_add_row(pool, &table);
        cell++->text = gres->name;
        cell++->text = gres->index == NO_INDEX ? NULL : pool_printf(pool, "%d", gres->index);
        cell++->text = gres->type;
        cell++->text = pool_printf(pool, "%" PRId64, gres->count);
        cell++->text = idset_format(pool, &gres->cores);
        cell++->text = idset_format(pool, &gres->cpus);
        cell++->text = gres->pci;
        cell->text = strv_join(pool, &gres->files, ",");
    }
    if (table.n_rows)
        screen_end_line(screen);
    screen_add_table(screen, &table);
}

static void print_text(struct pool *pool, const struct inventory *inventory, int format,
                       const struct scheduler *scheduler)
{
    struct screen screen = screen_open(pool);

    if (scheduler || format == FORMAT_GRES_CONF) {
        struct strv lines =
            (scheduler ? scheduler->export_inventory : export_gres_conf)(pool, inventory);
        EACH_STRING (line, lines)
            screen_line(&screen, PLAIN, "%s", *line);
    } else if (format == FORMAT_MAUI) {
        screen_line(&screen, PLAIN, "%s", export_maui(pool, inventory));
    } else {
        draw_table(&screen, inventory);
    }
    screen_print(&screen);
    if (format == FORMAT_MAUI && inventory_totals(pool, inventory).n > MAUI_NAMES_LIMIT)
        cli_say("Maui has room for %d GRES names, so the others are left out; swap in those that "
                "jobs ask for",
                MAUI_NAMES_LIMIT);
}

static int accept_loss(struct cli *cli)
{
    struct reply reply;

    if (geteuid() != 0)
        return fail(&cli->error, EPERM, "only root may accept an inventory");
    int r = cli_call(cli, "Survey", &(struct call){.force = true}, &reply, NULL);
    return r >= 0 && reply.notice ? fail(&cli->error, EINVAL, "%s", reply.notice) : r;
}

static int run_inventory(struct cli *cli)
{
    struct target target = {0};
    struct view view;
    int format = FORMAT_TABLE;
    const struct scheduler *scheduler = NULL;
    const char *word = NULL;
    bool accept = false;

    for (int option; (option = target_option(cli, &target)) >= OPTION_OWN;) {
        accept |= option == OPTION_ACCEPT;
        word = option == OPTION_FORMAT ? optarg : word;
    }
    if (word && (format = word_index(format_names, word)) < 0) {
        int source = word_index(scheduler_words, word);
        scheduler = source < 0 ? NULL : scheduler_of((enum source)source);
        if (!scheduler || !scheduler->export_inventory)
            cli_usage(cli, "--format takes table, json, gres.conf, maui or pbs, not '%.60s'", word);
    }
    cli_expect_arguments(cli, 0, 0);
    if (cli->json && (scheduler || format > FORMAT_JSON))
        cli_usage(cli, "--json and --format=%s exclude each other", word);
    if (accept && !target_is_here(&target))
        cli_usage(cli, "--accept is for this node's own files");

    if ((accept && accept_loss(cli) < 0) || target_load(cli, &target, &view) < 0)
        return cli_fail(cli);
    if (cli->json || format == FORMAT_JSON)
        print_json(cli->pool, &view);
    else
        print_text(cli->pool, &view.inventory, format, scheduler);
    return 0;
}

const struct command inventory_command = {
    .name = "inventory",
    .summary = "list the node's GRES, or print them for a scheduler",
    .help =
        "Usage: gres inventory [--conf DIR] [--node NAME] [--topology T] [--format F | --json]\n"
        "       gres inventory --accept\n\n"
        "Lists the node's GRES with their device files and the cores that they are bound to.\n"
        "CORES are Slurm's core numbers, and CPUS the kernel's numbers for them.\n\n" TARGET_HELP
        "  --format F       table, json, gres.conf (lines for Slurm), maui (a NODECFG line) or\n"
        "                   pbs (input for qmgr)\n"
        "  --accept         as root: agree that the node is meant to have no GPU any more\n"
        "  --json           print JSON, with each GPU's memory and what keeps a share of it\n\n"
        "Examples:\n"
        "  gres inventory --format=gres.conf\n"
        "  gres inventory --conf /etc/slurm --node gpu017 --topology 'pack:2 core:32 pu:2'\n",
    .options = (const struct option[]){TARGET_OPTIONS,
                                       {"format", required_argument, NULL, OPTION_FORMAT},
                                       {"accept", no_argument, NULL, OPTION_ACCEPT},
                                       {0}},
    .reports = true,
    .run = run_inventory,
};
