/* Cores= and SharedCores=, against the sockets that the node really has. */
#include "launcher/allocate/pick_cores.h"
#include "launcher/check/checks.h"
#include "launcher/show/screen.h"

struct judge {
    struct findings *findings;
    const struct inventory *inventory;
    const struct topology *topology;
    struct idset all;
    int threads;
};

static const char *list(const struct judge *judge, struct idset set)
{
    return idset_format(judge->findings->pool, &set);
}

static int sockets_touched(const struct judge *judge, struct idset cores)
{
    struct idset sockets = topology_sockets_of(judge->topology, &cores);
    return idset_count(&sockets);
}

static bool is_whole_sockets(const struct judge *judge, struct idset cores)
{
    struct idset whole = topology_whole_sockets(judge->topology, &cores);
    return !idset_empty(&cores) && idset_equal(&whole, &cores);
}

/* "0-23 and 24-47": each socket that the cores touch. */
static const char *socket_ranges(const struct judge *judge, const struct idset *cores,
                                 const char *separator)
{
    struct idset sockets = topology_sockets_of(judge->topology, cores);
    struct text ranges = {.pool = judge->findings->pool};

    EACH_ID (socket, &sockets) {
        text_separate(&ranges, separator);
        text_add(&ranges, "%s", list(judge, topology_socket_cores(judge->topology, socket)));
    }
    return text_get(&ranges);
}

/* The cores that were meant, if the numbers are those of threads: the kernel's, or Slurm's. */
static struct idset cores_meant(const struct judge *judge, const struct idset *numbers)
{
    struct idset cores = topology_cores_of(judge->topology, numbers), counted_off = {0};
    struct idset cpus = topology_cpus_of(judge->topology, &cores);

    if (idset_within(numbers, &cpus) && sockets_touched(judge, cores) == 1 &&
        is_whole_sockets(judge, cores))
        return cores;
    if (idset_within(numbers, &judge->all))
        return (struct idset){0};
    if (idset_equal(numbers, &cpus))
        return cores;
    EACH_ID (number, numbers)
        idset_add(&counted_off, number / judge->threads);
    return idset_within(&counted_off, &judge->all) &&
                   idset_count(&counted_off) * judge->threads == idset_count(numbers)
               ? counted_off
               : (struct idset){0};
}

/* Returns false if they are not this node's core numbers at all. */
static bool check_numbers(const struct judge *judge, const struct gres *gres)
{
    struct idset meant = cores_meant(judge, &gres->cores);
    bool fits = idset_within(&gres->cores, &judge->all);

    if (!idset_empty(&meant) && (!fits || (sockets_touched(judge, gres->cores) > 1 &&
                                           !is_whole_sockets(judge, gres->cores)))) {
        finding_add(judge->findings, fits ? SEVERITY_WARNING : SEVERITY_ERROR, "cores-threads",
                    gres->place,
                    "Cores=%s holds thread (CPU) numbers, but it counts cores, and the node has %s",
                    list(judge, gres->cores), list(judge, judge->all));
        finding_fix(judge->findings,
                    "for the same CPUs write Cores=%s; cores are the \"Core L#\" of lstopo",
                    list(judge, meant));
        return false;
    }
    if (!fits) {
        finding_add(judge->findings, SEVERITY_ERROR, "cores-beyond", gres->place,
                    "Cores=%s exceeds the node, which has cores %s", list(judge, gres->cores),
                    list(judge, judge->all));
        finding_fix(judge->findings, "name the cores of the device's socket: %s",
                    socket_ranges(judge, &judge->all, " or "));
    }
    return fits;
}

static void check_sockets(const struct judge *judge, const struct gres *gres)
{
    struct findings *findings = judge->findings;
    bool slurm = judge->inventory->slurm_conf_path;
    struct idset sockets = topology_sockets_of(judge->topology, &gres->cores);

    if (idset_count(&sockets) > 1 && !idset_equal(&gres->cores, &judge->all)) {
        finding_add(findings, SEVERITY_WARNING, "cores-cross", gres->place,
                    "Cores=%s crosses sockets %s%s", list(judge, gres->cores), list(judge, sockets),
                    !slurm ? ""
                    : is_whole_sockets(judge, gres->cores)
                        ? ", which Slurm 25.11 and later reject"
                        : ", which Slurm 24.11 and later reject");
        finding_fix(findings, "name the cores of the device's socket: %s",
                    socket_ranges(judge, &gres->cores, " or "));
    } else if (slurm && !is_whole_sockets(judge, gres->cores)) {
        /* Leases do keep to a part of a socket, so without Slurm it is a fair thing to ask. */
        finding_add(findings, SEVERITY_WARNING, "cores-partial", gres->place,
                    "Cores=%s covers only part of socket %s; Slurm binds to whole sockets, and "
                    "from 24.11 rejects the node",
                    list(judge, gres->cores), list(judge, sockets));
        if (judge->inventory->gres_conf.autodetect)
            finding_fix(
                findings,
                "add Parameters=numa_node_as_socket to the node's line, with Sockets= to match");
        else
            finding_fix(findings, "write Cores=%s", socket_ranges(judge, &gres->cores, ","));
    }
}

static void check_locality(const struct judge *judge, const struct gres *gres)
{
    struct idset near = topology_whole_sockets(judge->topology, &gres->local_cores);

    if (idset_empty(&near) ||
        (idset_within(&gres->cores, &near) && idset_overlap(&gres->cores, &gres->local_cores)))
        return;
    finding_add(judge->findings, SEVERITY_WARNING, "cores-locality", gres->place,
                "Cores=%s differs from the hardware, by which %s is local to cores %s",
                list(judge, gres->cores), gres->files.n ? gres->files.at[0] : gres->name,
                list(judge, gres->local_cores));
    finding_fix(judge->findings, "write Cores=%s",
                list(judge, judge->inventory->slurm_conf_path ? near : gres->local_cores));
}

/* The line that comes closest to the core from below is the likeliest to be cut short. */
static struct place place_before(const struct inventory *inventory, int core)
{
    struct place place = NOWHERE;
    int closest = -1;

    EACH (gres, inventory->gres.at, inventory->gres.n) {
        int nearest = place.path ? -1 : 0;
        EACH_ID (bound, &gres->cores)
            nearest = bound < core ? bound + 1 : nearest;
        if (gres->cores_configured && nearest > closest) {
            closest = nearest;
            place = gres->place;
        }
    }
    return place;
}

static void check_unbound(const struct judge *judge, const struct idset *kept)
{
    struct idset unbound = cores_unbound(judge->inventory);
    struct idset left = idset_without(&unbound, kept);

    left = idset_without(&left, &judge->inventory->reserved_cores);
    if (idset_empty(&left) || idset_equal(&unbound, &judge->all))
        return;

    /* A socket without devices, or the hardware's own word, is no mistake. */
    struct place place = place_before(judge->inventory, idset_next(&left, 0));
    bool suspect =
        place.path && !is_whole_sockets(judge, unbound) && !judge->inventory->gres_conf.autodetect;
    EACH (gres, judge->inventory->gres.at, judge->inventory->gres.n)
        suspect &= !idset_equal(&gres->cores, &gres->local_cores) || idset_empty(&gres->cores);
    finding_add(judge->findings, suspect ? SEVERITY_WARNING : SEVERITY_NOTE, "cores-unbound",
                suspect ? place : NOWHERE, "no GRES is bound to %s",
                numbered(judge->findings->pool, "core", &left));
    finding_fix(judge->findings, "%sSharedCores=unbound keeps them for logins without a grant",
                suspect ? "widen Cores= if that is a slip; if it is meant, " : "none is needed; ");
}

/* CpuSpecList= has Slurm's own numbers, in which a core's threads follow each other. */
static struct idset slurm_cpus(const struct inventory *inventory, const struct idset *cores)
{
    int threads = (int)max_of(inventory->slurm_threads, 1);
    struct idset cpus = {0};

    EACH_ID (core, cores)
        for (int thread = 0; thread < threads; thread++)
            idset_add(&cpus, core * threads + thread);
    return cpus;
}

static void check_shared(const struct judge *judge, const struct policy *policy,
                         const struct idset *kept)
{
    const struct setting *setting = &policy->everyone.of[SET_SHARED_CORES];
    struct idset written = *kept,
                 handed_out = idset_without(kept, &judge->inventory->reserved_cores);
    struct place place = {policy->path, setting->line};
    struct findings *findings = judge->findings;
    struct error checked_before;

    if (setting->value == SHARED_LIST)
        (void)idset_parse(setting->text, &written, &checked_before);
    if (idset_empty(kept) || !idset_equal(&written, kept) || idset_equal(kept, &judge->all)) {
        finding_add(findings, SEVERITY_WARNING, "shared-range", place,
                    "SharedCores=%s %s the node's cores, which are %s", setting->text,
                    !idset_equal(&written, kept) ? "goes beyond"
                    : idset_empty(kept)          ? "keeps none of"
                                                 : "keeps all of",
                    list(judge, judge->all));
        finding_fix(findings, "keep a few, as with SharedCores=1/socket");
    }
    /* A socket that no GRES is bound to is the best place for them. */
    struct idset socket = topology_whole_sockets(judge->topology, kept),
                 unbound = cores_unbound(judge->inventory);
    if (sockets_touched(judge, *kept) == 1 && !idset_equal(&socket, &judge->all) &&
        (!idset_within(&socket, &unbound) || idset_equal(&unbound, &judge->all))) {
        finding_add(findings, SEVERITY_WARNING, "shared-one-socket", place,
                    "the shared cores (%s) all lie on one socket, whose GRES are left with fewer "
                    "cores than the others",
                    list(judge, *kept));
        finding_fix(findings, "spread them with SharedCores=%d/socket",
                    (int)max_of(idset_count(kept) / sockets_touched(judge, judge->all), 1));
    }
    if (judge->inventory->slurm_conf_path && !idset_empty(&handed_out)) {
        finding_add(findings, SEVERITY_WARNING, "shared-overlap", place,
                    "Slurm also hands the shared cores %s to jobs", list(judge, handed_out));
        finding_fix(findings, "reserve them with CpuSpecList=%s on the node's line of slurm.conf",
                    list(judge, slurm_cpus(judge->inventory, kept)));
    }
}

static void check_geometry(const struct judge *judge)
{
    const struct slurm_conf *slurm = &judge->inventory->slurm;
    int sockets = topology_count_sockets(judge->topology), cores = idset_count(&judge->all);

    if (!slurm->sockets || !slurm->cores_per_socket ||
        (slurm->sockets == sockets && slurm->sockets * slurm->cores_per_socket == cores))
        return;
    finding_add(judge->findings, SEVERITY_WARNING, "geometry", slurm->place,
                "the node's line has %d x %d cores and the hardware %d x %d, so Cores= and (S:) "
                "mean other cores to Slurm",
                slurm->sockets, slurm->cores_per_socket, sockets, cores / sockets);
    finding_fix(judge->findings, "write Sockets=%d CoresPerSocket=%d, as slurmd -C prints", sockets,
                cores / sockets);
}

static void check_online(struct judge *judge)
{
    struct idset online = topology_online_cores(judge->topology);
    struct idset offline = idset_without(&judge->all, &online);
    struct idset cpus = topology_cpus_of(judge->topology, &offline);

    if (idset_empty(&offline))
        return;
    finding_add(judge->findings, SEVERITY_WARNING, "cpus-offline", NOWHERE,
                "CPUs %s are offline, so logins and leases get others",
                idset_format(judge->findings->pool, &cpus));
    finding_fix(judge->findings, "bring them back with chcpu -e %s",
                idset_format(judge->findings->pool, &cpus));
}

void check_cores(struct findings *findings, const struct inventory *inventory,
                 const struct policy *policy)
{
    const struct setting *shared = &policy->everyone.of[SET_SHARED_CORES];
    struct judge judge = {findings, inventory, &inventory->topology,
                          topology_all_cores(&inventory->topology), 1};
    struct idset kept = cores_kept(inventory, shared);
    bool numbers_hold = true;

    if (idset_empty(&judge.all))
        return;
    judge.threads = (int)max_of(idset_count(&inventory->topology.cores[0].cpus), 1);
    check_online(&judge);
    check_geometry(&judge);
    EACH (gres, inventory->gres.at, inventory->gres.n) {
        if (!gres->cores_configured || gres_is_shared(gres))
            continue;
        if (!check_numbers(&judge, gres)) {
            numbers_hold = false;
            continue;
        }
        check_sockets(&judge, gres);
        check_locality(&judge, gres);
    }
    if (numbers_hold)
        check_unbound(&judge, &kept);
    if (shared->value != SHARED_AUTO)
        check_shared(&judge, policy, &kept);
}
