#include "launcher/show/diagram.h"

#include <inttypes.h>

#include "launcher/allocate/pick_cores.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

const char *const mark_meanings[MARKS] = {NULL, "free", "shared", "several grants",
                                          "GPU held in its other form"};

static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789?";

/* Shorter than grant_describe(), as the picture shows the rest. */
static const char *describe_holding(struct pool *pool, const struct topology *topology,
                                    const struct grant *grant, int64_t now)
{
    struct idset cores = topology_cores_of(topology, &grant->cpus), indexes = {0};
    struct text text = {.pool = pool};

    EACH (gres, grant->gres, grant->n_gres) {
        if (gres->index == NO_INDEX || gres_is_shared(gres) || gres->share) {
            text_separate(&text, ", ");
            gres_describe(&text, gres);
            continue;
        }
        idset_add(&indexes, gres->index);
        if (gres + 1 < grant->gres + grant->n_gres && gres[1].index != NO_INDEX &&
            streq(gres[1].name, gres->name))
            continue;
        text_separate(&text, ", ");
        text_add(&text, "%s %s", gres->name, idset_format(pool, &indexes));
        indexes = (struct idset){0};
    }
    if (!grant->n_gres)
        text_add(&text, "no GRES");
    if (!idset_empty(&cores))
        text_add(&text, ", %s", numbered(pool, "core", &cores));
    if (grant->suspended)
        text_add(&text, ", suspended");
    else if (grant->end)
        text_add(&text, ", %s left", format_duration(pool, max_of(grant->end - now, 0)));
    return text_get(&text);
}

static void add_keys(struct pool *pool, const struct all_records *records, int64_t now,
                     struct diagram *diagram)
{
    int users = 0;

    EACH (user, records->users, records->n_users) {
        EACH (grant, user->grants, user->n_grants) {
            size_t position = diagram->n_keys;
            *PUSH(pool, diagram->keys, diagram->n_keys) = (struct key){
                .grant = grant,
                .letter = letters[min_of((int64_t)position, (int64_t)strlen(letters) - 1)],
                .hue = users % HUES,
                .holds = describe_holding(pool, &diagram->inventory->topology, grant, now),
            };
        }
        users += user->n_grants > 0;
    }
}

static int mark_of(const struct diagram *diagram, const struct grant *grant)
{
    int mark = 0;

    while (diagram->keys[mark].grant != grant)
        mark++;
    return mark;
}

static void mark_cores(struct pool *pool, struct diagram *diagram)
{
    const struct topology *topology = &diagram->inventory->topology;

    diagram->marks = pool_alloc(pool, topology->n_cores, sizeof(int));
    for (int core = 0; (size_t)core < topology->n_cores; core++) {
        int *mark = &diagram->marks[core], holders = 0;
        *mark = idset_has(&diagram->shared, core) ? MARK_SHARED : MARK_FREE;
        for (int key = 0; (size_t)key < diagram->n_keys; key++)
            if (idset_overlap(&diagram->keys[key].grant->cpus, &topology->cores[core].cpus))
                *mark = holders++ ? MARK_SEVERAL : key;
    }
}

static void add_slot(struct lane *lane, int mark)
{
    if (lane->n_slots < LANE_SLOTS)
        lane->slots[lane->n_slots++] = mark;
    else
        lane->slots[LANE_SLOTS - 1] = MARK_SEVERAL;
}

/* A slot for each holder, and a free one while another share has room. */
static void add_share_slots(const struct diagram *diagram, const struct occupancy *occupancy,
                            struct lane *lane)
{
    int64_t room = occupancy->gres->room;

    EACH (share, occupancy->shares.at, occupancy->shares.n) {
        add_slot(lane, mark_of(diagram, share->grant));
        room -= share->held->room;
    }
    if (!share_fitting(room))
        return;
    if (lane->n_slots == LANE_SLOTS)
        lane->slots[--lane->n_slots - 1] = MARK_SEVERAL;
    add_slot(lane, MARK_FREE);
}

/* A slot for each unit; where there are too many for that, one for each holder. */
static void add_slots(const struct diagram *diagram, const struct occupancy *occupancy,
                      struct lane *lane)
{
    int64_t count = occupancy->gres->count, left = count;

    /* The slices of a GPU have one lane, and one slot each. */
    if (is_held_in_shares(occupancy) && !gres_is_slice(occupancy->gres)) {
        add_share_slots(diagram, occupancy, lane);
        return;
    }
    if (count == 1 && occupancy->shares.n > 1) {
        add_slot(lane, MARK_SEVERAL);
        return;
    }
    EACH (share, occupancy->shares.at, occupancy->shares.n)
        for (int64_t units = count > LANE_SLOTS ? 1 : min_of(share->held->count, left); units > 0;
             units--, left--)
            add_slot(lane, mark_of(diagram, share->grant));
    for (; count <= LANE_SLOTS && left > 0; left--)
        add_slot(lane, occupancy->rival ? MARK_RIVAL : MARK_FREE);
}

static bool shares_lane(const struct gres *first, const struct gres *next)
{
    if (first->index == NO_INDEX || gres_is_shared(first) || !streq(first->name, next->name) ||
        !streq(first->type, next->type) || !idset_equal(&first->cores, &next->cores))
        return false;
    return !gres_is_gpu(first) || (gres_is_slice(first) && gres_is_slice(next) &&
                                   streq(first->files.at[0], next->files.at[0]));
}

static const char *lane_label(struct pool *pool, const struct occupancy *first, size_t count)
{
    const struct gres *gres = first->gres;
    struct text label = {.pool = pool};

    text_add(&label, "%s", gres_label(pool, gres));
    if (count > 1)
        text_add(&label, "-%d", first[count - 1].gres->index);
    if (gres->type)
        text_add(&label, " %s", gres->type);
    if (gres->count > LANE_SLOTS)
        text_add(&label, " (%" PRId64 "/%" PRId64 " free)", first->free, gres->count);
    return printable_copy(pool, text_get(&label));
}

static void add_lanes(struct pool *pool, const struct all_records *records, struct diagram *diagram)
{
    const struct inventory *inventory = diagram->inventory;
    struct idset all = topology_all_cores(&inventory->topology);
    struct shares rest;
    const struct occupancy *list = occupancy_list(pool, inventory, records, &rest);

    for (size_t first = 0, next = 0; first < inventory->gres.n; first = next) {
        struct lane *lane = PUSH(pool, diagram->lanes, diagram->n_lanes);
        do
            add_slots(diagram, &list[next++], lane);
        while (next < inventory->gres.n && next - first < LANE_SLOTS &&
               shares_lane(list[first].gres, list[next].gres));
        lane->label = lane_label(pool, &list[first], next - first);
        lane->cores = idset_common(&list[first].gres->cores, &all);
        diagram->widest_label = (int)max_of(diagram->widest_label, text_width(lane->label));
        diagram->most_slots = (int)max_of(diagram->most_slots, lane->n_slots);
    }
}

static void add_boxes(struct pool *pool, struct diagram *diagram)
{
    const struct topology *topology = &diagram->inventory->topology;
    int sockets = topology_count_sockets(topology);
    bool as_one = sockets > 1 && (size_t)sockets == topology->n_cores;

    for (int core = 0; (size_t)core < topology->n_cores; core++) {
        int socket = topology->cores[core].socket;
        if (!core || (!as_one && socket != topology->cores[core - 1].socket))
            PUSH(pool, diagram->boxes, diagram->n_boxes)->title =
                as_one ? pool_printf(pool, "Sockets 0-%d", sockets - 1)
                       : pool_printf(pool, "Socket %d", socket);
        idset_add(&diagram->boxes[diagram->n_boxes - 1].cores, core);
    }
}

static const char *describe_size(struct pool *pool, const struct topology *topology)
{
    struct idset cores = topology_all_cores(topology), cpus = topology_cpus_of(topology, &cores),
                 numa = {0};

    EACH (core, topology->cores, topology->n_cores)
        idset_add(&numa, core->numa);
    return pool_printf(
        pool, "%s, %s, %s, %s", counted(pool, topology_count_sockets(topology), "socket"),
        counted(pool, idset_count(&numa), "NUMA node"), counted(pool, idset_count(&cores), "core"),
        counted(pool, idset_count(&cpus), "CPU"));
}

static void note_marks(struct diagram *diagram, const int *marks, size_t count)
{
    EACH (mark, marks, count)
        if (*mark < 0)
            diagram->uses[-*mark] = true;
}

static void add_remark(struct pool *pool, struct diagram *diagram, const char *words,
                       const struct idset *cores)
{
    if (!idset_empty(cores))
        strv_add(pool, &diagram->remarks,
                 pool_printf(pool, "%s %s", words, diagram_describe_cores(pool, diagram, cores)));
}

struct diagram diagram_build(struct pool *pool, const struct inventory *inventory,
                             const struct all_records *records, const struct idset *shared,
                             int64_t now)
{
    struct diagram diagram = {
        .inventory = inventory,
        .size = describe_size(pool, &inventory->topology),
        .summary = inventory->gres.n ? inventory_summary(pool, inventory, true) : "no GRES",
        .shared = *shared,
        .unbound = cores_unbound(inventory),
    };

    if ((size_t)idset_count(&diagram.unbound) == inventory->topology.n_cores)
        diagram.unbound = (struct idset){0};
    add_boxes(pool, &diagram);
    add_keys(pool, records, now, &diagram);
    mark_cores(pool, &diagram);
    add_lanes(pool, records, &diagram);
    note_marks(&diagram, diagram.marks, inventory->topology.n_cores);
    EACH (lane, diagram.lanes, diagram.n_lanes)
        note_marks(&diagram, lane->slots, (size_t)lane->n_slots);
    add_remark(pool, &diagram, "Shared, for logins without a grant:", &diagram.shared);
    add_remark(pool, &diagram, "No GRES is bound to", &diagram.unbound);
    return diagram;
}

const char *diagram_describe_cores(struct pool *pool, const struct diagram *diagram,
                                   const struct idset *cores)
{
    struct idset cpus = topology_cpus_of(&diagram->inventory->topology, cores);
    const char *list = idset_format(pool, &cpus);

    /* Where the kernel's numbers alternate between sockets, the list would fill lines. */
    if (strlen(list) > 32)
        list = pool_printf(pool, "%.*s,...", 16 + (int)strcspn(list + 16, ","), list);
    return pool_printf(pool, "%s, CPU%s %s", numbered(pool, "core", cores),
                       idset_count(&cpus) == 1 ? "" : "s", list);
}

int band_size(const struct idset *cores, int most)
{
    int count = (int)max_of(idset_count(cores), 1), bands = (count + most - 1) / most;
    return (count + bands - 1) / bands;
}

int band_take(struct idset *cores, int size, int *band)
{
    int count = 0;

    for (; count < size && !idset_empty(cores); count++) {
        band[count] = idset_next(cores, 0);
        idset_remove(cores, band[count]);
    }
    return count;
}

int band_numa_run(const struct topology *topology, const int *band, int count, int from)
{
    int end = from + 1;

    while (end < count && topology->cores[band[end]].numa == topology->cores[band[from]].numa)
        end++;
    return end - from;
}

int band_lane_run(const struct lane *lane, const int *band, int count, int from)
{
    int end = from;

    while (end < count && idset_has(&lane->cores, band[end]))
        end++;
    return end - from;
}

bool band_touches(const int *band, int count, const struct lane *lane)
{
    EACH (core, band, count)
        if (idset_has(&lane->cores, *core))
            return true;
    return false;
}
