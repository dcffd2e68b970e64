/* gres topo */
#include "launcher/allocate/pick_cores.h"
#include "launcher/cli/target.h"
#include "launcher/show/diagram.h"
#include "launcher/show/json.h"

enum { OPTION_SVG = OPTION_OWN };

/* From the files alone, only the cores that are set aside count: nothing tells which are free. */
static struct idset shared_cores(const struct view *view)
{
    const struct inventory *inventory = &view->inventory;
    struct idset all = topology_all_cores(&inventory->topology);
    struct idset kept = cores_kept(inventory, &view->policy.everyone.of[SET_SHARED_CORES]);

    if (view->node.name)
        return topology_cores_of(&inventory->topology, &view->node.shared_cpus);
    return idset_empty(&kept) ? idset_common(&inventory->reserved_cores, &all) : kept;
}

static json_t *describe_cores(const struct topology *topology, const char *key, int number,
                              const struct idset *cores)
{
    struct idset cpus = topology_cpus_of(topology, cores);
    json_t *object = json_object();

    json_put(object, key, json_integer(number));
    json_put(object, "cores", json_ids(cores));
    json_put(object, "cpus", json_ids(&cpus));
    return object;
}

static json_t *describe_socket(const struct inventory *inventory, int socket)
{
    const struct topology *topology = &inventory->topology;
    struct idset cores = topology_socket_cores(topology, socket), nodes = {0};
    json_t *object = describe_cores(topology, "socket", socket, &cores);
    json_t *numa = json_array(), *bound = json_array();

    EACH_ID (core, &cores)
        idset_add(&nodes, topology->cores[core].numa);
    EACH_ID (node, &nodes) {
        struct idset own = {0};
        EACH_ID (core, &cores)
            if (topology->cores[core].numa == node)
                idset_add(&own, core);
        json_push(numa, describe_cores(topology, "node", node, &own));
    }
    EACH (gres, inventory->gres.at, inventory->gres.n)
        if (idset_overlap(&gres->cores, &cores))
            json_push(bound, json_gres(gres));
    json_put(object, "numa", numa);
    json_put(object, "gres", bound);
    return object;
}

static void print_json(const struct diagram *diagram)
{
    const struct inventory *inventory = diagram->inventory;
    json_t *object = json_object(), *sockets = json_array(), *grants = json_array();

    for (int socket = 0; socket < topology_count_sockets(&inventory->topology); socket++)
        json_push(sockets, describe_socket(inventory, socket));
    EACH (key, diagram->keys, diagram->n_keys)
        json_push(grants, json_grant(key->grant, time(NULL)));
    json_put(object, "node", json_text(inventory->node));
    json_put(object, "summary", json_text(inventory->gres.n ? diagram->summary : NULL));
    json_put(object, "sockets", sockets);
    json_put(object, "gres", json_gres_list(inventory->gres.at, inventory->gres.n));
    json_put(object, "shared_cores", json_ids(&diagram->shared));
    json_put(object, "unbound_cores", json_ids(&diagram->unbound));
    json_put(object, "grants", grants);
    json_print(object);
}

static int write_svg(struct cli *cli, const char *svg, const char *path)
{
    FILE *file = path && !streq(path, "-") ? fopen(path, "we") : stdout;
    bool written = file && fputs(svg, file) >= 0;

    if (file == stdout || (file && fclose(file) == 0 && written))
        return 0;
    (void)fail_errno(&cli->error, "cannot write %s", path);
    return cli_fail(cli);
}

static int run_topo(struct cli *cli)
{
    struct target target = {0};
    struct all_records records = {0};
    const char *path = NULL;
    struct view view;
    bool svg = false;

    while (target_option(cli, &target) == OPTION_SVG) {
        svg = true;
        path = optarg;
    }
    cli_expect_arguments(cli, 0, svg && !path);
    if (svg && cli->json)
        cli_usage(cli, "--json and --svg exclude each other");
    if (target_load(cli, &target, &view) < 0)
        return cli_fail(cli);
    if (view.node.name)
        cli_recheck_jobs(cli, &view, false);
    if (view.node.name && cli_load_records(cli, &view, &records) < 0)
        return cli_fail(cli);

    struct idset shared = shared_cores(&view);
    struct diagram diagram =
        diagram_build(cli->pool, &view.inventory, &records, &shared, time(NULL));
    if (svg)
        return write_svg(cli, diagram_svg(cli->pool, &diagram), or_else(path, cli->argv[optind]));
    if (cli->json) {
        print_json(&diagram);
        return 0;
    }
    struct screen screen = screen_open(cli->pool);
    diagram_draw(&screen, &diagram);
    screen_print(&screen);
    return 0;
}

const struct command topo_command = {
    .name = "topo",
    .summary = "draw the sockets and cores with their GRES and holders",
    .help =
        "Usage: gres topo [--conf DIR] [--node NAME] [--topology T] [--policy FILE]\n"
        "                 [--svg [FILE] | --json]\n\n"
        "Draws each socket with its NUMA nodes and cores, a bar under the cores that each GRES\n"
        "is bound to, the shared cores, "
        "and a letter wherever a grant holds something. A GPU\n"
        "that is leased in shares has a letter for each, and a dot while there is "
        "room.\n\n" TARGET_HELP POLICY_HELP
        "  --svg [FILE]     write a picture, to FILE or to the standard output\n"
        "  --json           print JSON\n\n"
        "Examples:\n"
        "  gres topo\n"
        "  gres topo --conf /etc/slurm --node gpu017 --svg gpu017.svg\n",
    .options =
        (const struct option[]){
            TARGET_OPTIONS, POLICY_OPTION, {"svg", optional_argument, NULL, OPTION_SVG}, {0}},
    .reports = true,
    .run = run_topo,
};
