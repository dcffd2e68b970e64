/*
 * The allocator over random histories of requests, releases and restarts. As in gresd, the ledger
 * is made anew from the grants' records, and the queue is served in order.
 * $HISTORIES sets how many are tried; history N always has the seed N.
 */
#include "tests/unit/support.h"

#include <stdlib.h>

#include "launcher/sched/cores.h"

#define STEPS 40
#define MOST_GPUS 6

struct world {
    struct inventory inventory;
    struct idset kept;
    struct grant grants[STEPS];
    struct demand queue[STEPS];
    size_t n_grants, n_queued;
};

static unsigned seed, state_of_dice;
static int n_granted, n_waited, n_refused;

#define require(condition) require_at(__LINE__, #condition, (condition))

static void require_at(int line, const char *what, bool holds)
{
    if (holds)
        return;
    print_error("history %u breaks: %s\n", seed, what);
    _fail(__FILE__, line);
}

static int roll(size_t sides)
{
    state_of_dice = state_of_dice * 1664525 + 1013904223;
    return (int)((state_of_dice >> 8) % sides);
}

#define ONE_OF(...) \
    ((const char *[]){__VA_ARGS__})[roll(sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))]

static void make_node(struct world *world)
{
    struct text conf = {.pool = scratch};
    int gpus = 1 + roll(MOST_GPUS);

    for (int i = 0; i < gpus; i++) {
        const char *type = ONE_OF("a", "b");
        const char *cores = ONE_OF("", "Cores=0-3", "Cores=4-7", "Cores=2-5", "Cores=7");
        text_add(&conf,
                 roll(4) ? "Name=gpu Type=%s %s File=/d%d\n"
                         : "Name=gpu Type=%s %s MultipleFiles=/p,/dev/nvidia-caps/%d\n",
                 type, cores, i);
    }
    text_add(&conf, "%s\n", ONE_OF("", "Name=shard Count=12", "Name=shard Count=4 File=/d0"));
    text_add(&conf, "%s\n", ONE_OF("", "Name=mps Count=12"));
    text_add(&conf, "Name=fpga File=/f\nName=seat Count=3");
    world->inventory = inventory_of(text_get(&conf), "pack:2 core:4 pu:2");
    world->kept = ids(ONE_OF("", "", "0,4", "0-3"));
}

static struct demand random_demand(void)
{
    struct request request = {0};
    struct text gres = {.pool = scratch};
    struct demand demand;

    request.cpus = roll(2) ? 0 : 1 + roll(10);
    request.binding = roll(2) ? BINDING_PREFER : (enum binding)roll(3);
    for (int items = roll(8) ? 1 + !roll(3) : 0; items > 0; items--) {
        const char *name = ONE_OF("gpu", "gpu", "gpu:a", "gpu:b", "shard", "mps", "seat", "fpga");
        text_separate(&gres, ",");
        text_add(&gres, "%s:%d", name, roll(2) ? 1 : 1 + roll(3));
    }
    request.gres = gres.data;
    if (!request.gres && roll(2))
        idset_add(&request.indexes, roll(4));
    expect_ok(demand_of_request(scratch, &request, &demand, &problem));
    return demand;
}

static struct ledger ledger_of(const struct world *world)
{
    struct ledger ledger = ledger_new(scratch, &world->inventory);

    ledger.kept = world->kept;
    EACH (grant, world->grants, world->n_grants)
        ledger_book(&ledger, grant);
    return ledger;
}

/* From the grants alone, so that a fault of the ledger cannot hide one of the allocator. */
static void check_nothing_is_booked_twice(const struct world *world)
{
    EACH (entry, world->inventory.gres.at, world->inventory.gres.n) {
        int64_t held = 0;
        bool used_otherwise = false;
        EACH (grant, world->grants, world->n_grants) {
            EACH (gres, grant->gres, grant->n_gres) {
                bool same_name = streq(gres->name, entry->name);
                held += same_name && gres->index == entry->index ? gres->count : 0;
                used_otherwise |= !same_name && gres->files.n && entry->files.n &&
                                  streq(joined(gres->files), joined(entry->files));
            }
        }
        require(held <= entry->count);
        require(!held || !used_otherwise);
    }
}

static void check_gres(const struct demand *demand, const struct grant *grant)
{
    int64_t surplus = 0;

    EACH (gres, grant->gres, grant->n_gres) {
        surplus += gres->count;
        require(idset_empty(&demand->indexes) || idset_has(&demand->indexes, gres->index));
    }
    EACH (want, demand->wants.at, demand->wants.n) {
        int64_t got = 0;
        EACH (gres, grant->gres, grant->n_gres)
            if (streq(gres->name, want->name) && (!want->type || streq(gres->type, want->type)))
                got += gres->count;
        require(got >= want->count);
        surplus -= want->count;
    }
    require(surplus == 0);
}

static void check_cores(const struct ledger *before, const struct demand *demand,
                        const struct grant *grant)
{
    const struct topology *topology = &before->inventory->topology;
    struct idset cores = topology_cores_of(topology, &grant->cpus), bound = {0};
    struct idset whole = topology_cpus_of(topology, &cores), unheld = cores_free(before);
    struct idset usable = idset_without(&unheld, &before->cores_awaited);

    require(idset_equal(&whole, &grant->cpus));
    require(!idset_overlap(&cores, &before->kept));
    require(!idset_overlap(&cores, &before->cores_awaited));
    require(!demand->cpus || idset_count(&cores) == (demand->cpus + 1) / 2);
    /* A core is shared only when none is free, and never one that was asked for. */
    require(idset_within(&cores, &usable) || (idset_empty(&usable) && !demand->cpus));

    EACH (gres, grant->gres, grant->n_gres)
        if (gres->files.n)
            idset_merge(&bound, idset_empty(&gres->cores) ? &cores : &gres->cores);
    if (idset_empty(&bound) || demand->binding == BINDING_DISABLE)
        return;
    require(grant->unbound == !idset_within(&cores, &bound));
    require(!grant->unbound || demand->binding != BINDING_ENFORCE);
}

/* A later request may not take what one that waits before it could use. */
static void check_fairness(const struct demand *waiting, size_t n_waiting,
                           const struct grant *grant)
{
    EACH (earlier, waiting, n_waiting)
        EACH (want, earlier->wants.at, earlier->wants.n)
            EACH (gres, grant->gres, grant->n_gres)
                require(!streq(want->name, gres->name) ||
                        (want->type && !streq(want->type, gres->type)) ||
                        (!idset_empty(&earlier->indexes) &&
                         !idset_has(&earlier->indexes, gres->index)));
}

static void serve_queue(struct world *world)
{
    struct ledger ledger = ledger_of(world);
    size_t n_waiting = 0;

    for (size_t i = 0; i < world->n_queued; i++) {
        struct demand demand = world->queue[i];
        struct allocation allocation;
        enum shortage shortage = allocate(scratch, &ledger, &demand, &allocation);
        if (shortage) {
            ledger_await(&ledger, &demand, shortage);
            world->queue[n_waiting++] = demand;
            n_waited++;
            continue;
        }
        struct grant *grant = &world->grants[world->n_grants++];
        *grant = (struct grant){.id = format("L%d", ++n_granted), .user = "ana", .uid = 1001};
        allocation_fill(scratch, &world->inventory, &allocation, grant);
        check_gres(&demand, grant);
        check_cores(&ledger, &demand, grant);
        check_fairness(world->queue, n_waiting, grant);
        ledger_book(&ledger, grant);
        check_nothing_is_booked_twice(world);
    }
    world->n_queued = n_waiting;
    require(world->n_grants || !world->n_queued);
}

/* Only the records are left. */
static void restart(struct world *world)
{
    EACH (grant, world->grants, world->n_grants) {
        struct text body = {.pool = scratch};
        struct record record;
        grant_write(&body, grant);
        expect_ok(record_parse(scratch, "grant", record_seal(&body), &record, &problem));
        expect_ok(grant_read(&record, grant, &problem));
    }
}

/* A request for one device is refused only if no device would do. */
static void check_refusal(const struct ledger *ledger, struct demand demand)
{
    if (demand.wants.n != 1 || !idset_empty(&demand.indexes) ||
        (demand.wants.at[0].count > 1 && !gres_name_is_shared(demand.wants.at[0].name)))
        return;
    for (int index = 0; index < MOST_GPUS; index++) {
        demand.indexes = ids(format("%d", index));
        require(demand_check(scratch, ledger, &demand, &problem) < 0);
    }
}

static void submit(struct world *world)
{
    struct ledger ledger = ledger_of(world);

    world->queue[world->n_queued] = random_demand();
    if (demand_check(scratch, &ledger, &world->queue[world->n_queued], &problem) >= 0) {
        world->n_queued++;
        return;
    }
    check_refusal(&ledger, world->queue[world->n_queued]);
    n_refused++;
}

static void release(struct world *world)
{
    struct grant *ended = &world->grants[roll(world->n_grants)];
    *ended = world->grants[--world->n_grants];
}

static void live_history(void)
{
    struct world world = {0};

    make_node(&world);
    for (int step = 0; step < STEPS; step++) {
        int event = roll(10);
        if (event < 6)
            submit(&world);
        else if (event == 6)
            restart(&world);
        else if (world.n_grants)
            release(&world);
        serve_queue(&world);
    }
    /* Everything that was accepted is served in the end. */
    while (world.n_grants) {
        release(&world);
        serve_queue(&world);
    }
}

TEST(random_histories)
{
    unsigned count = (unsigned)strtoul(or_else(getenv("HISTORIES"), "200"), NULL, 10);

    for (seed = 1; seed <= count; seed++) {
        state_of_dice = seed * 2654435761U;
        live_history();
        pool_free(scratch);
    }
    /* The histories must reach every outcome to prove anything. */
    assert_true(n_granted > (int)count && n_waited > (int)count && n_refused > (int)count);
}
