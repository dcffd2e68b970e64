/*
 * The real queue over random histories of requests, releases, lost askers and edits of gres.conf,
 * and of arrays, chains and reordering.
 * $HISTORIES sets how many are tried; history N always has the seed N.
 */
#include "tests/unit/fake/node.h"

#include <stdlib.h>

#include "launcher/allocate/allocate.h"
#include "launcher/allocate/pick_cores.h"
#include "launcher/ending/end_grant.h"
#include "launcher/leases/forecast.h"
#include "launcher/runs/mend.h"
#include "launcher/state/runs.h"
#include "launcher/state/turns.h"
#include "launcher/upkeep/tick.h"

#define STEPS 40
#define MOST_GPUS 6
#define TOPOLOGY "pack:2 core:4 pu:2"

static unsigned seed, state_of_dice;
static int n_granted, n_waited, n_refused, n_outlived, n_contested;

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

static const char *random_gres_conf(void)
{
    struct text conf = {.pool = scratch};
    int gpus = 1 + roll(MOST_GPUS);

    for (int i = 0; i < gpus; i++) {
        const char *type = ONE_OF("a", "b");
        const char *cores = ONE_OF("", "Cores=0-3", "Cores=4-7", "Cores=2-5", "Cores=7");
        const char *files =
            roll(3)   ? format("File=/d%d", i)
            : roll(2) ? format("MultipleFiles=/d%d,/e%d", i, i)
                      : format("MultipleFiles=/d%d,/dev/nvidia-caps/%d", MOST_GPUS - 1, i);
        /* A GPU is either sliced or whole. */
        if (i < MOST_GPUS - 1 || !strstr(text_get(&conf), "caps"))
            text_add(&conf, "Name=gpu Type=%s %s %s\n", type, cores, files);
    }
    text_add(&conf, "%s\n", ONE_OF("", "Name=shard Count=12", "Name=shard Count=4 File=/d0"));
    text_add(&conf, "%s\n", ONE_OF("", "Name=mps Count=12"));
    text_add(&conf, "Name=fpga File=/f\nName=seat Count=3");
    return text_get(&conf);
}

static struct request random_request(void)
{
    struct request request = {0};
    struct text gres = {.pool = scratch};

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
    request.cpus += !request_asks(&request);
    request.time = roll(4) ? 100000 * (1 + roll(9)) : 0;
    return request;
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

/* Every allocation that the queue makes, or only weighs, is held against its demand. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(allocate) __wrap_allocate, __real_allocate;
enum shortage __wrap_allocate(struct pool *pool, const struct ledger *ledger,
                              const struct demand *demand, struct allocation *ret)
{
    enum shortage shortage = __real_allocate(pool, ledger, demand, ret);
    struct grant grant = {0};

    if (shortage)
        return shortage;
    allocation_fill(scratch, ledger->inventory, ret, &grant);
    check_gres(demand, &grant);
    check_cores(ledger, demand, &grant);
    return shortage;
}

/* From the files alone, so that no fault of the ledger can hide one of the allocator. */
static void check_pair(const struct gres *a, const struct gres *b)
{
    bool shared =
        gres_is_shared(a) && streq(a->name, b->name) && streq(joined(a->files), joined(b->files));

    EACH_STRING (file, a->files) {
        bool parent = gres_is_slice(a) && gres_is_slice(b) && !strstr(*file, "caps");
        require(!strv_has(&b->files, *file) || shared || parent);
    }
}

static void check_no_file_is_in_two_grants(const struct all_records *records, bool was_edited)
{
    EACH_GRANT (grant, records) {
        EACH (gres, grant->gres, grant->n_gres) {
            int64_t held = 0;
            n_outlived += inventory_position(&view->inventory, gres) < 0;
            EACH_GRANT (other, records) {
                EACH (theirs, other->gres, other->n_gres) {
                    held += gres_same(gres, theirs) ? theirs->count : 0;
                    if (other != grant)
                        check_pair(gres, theirs);
                }
            }
            require(held <= gres->capacity || was_edited); /* an edit can lower a count */
        }
    }
}

/*
 * A later request may not take what one could use that waits before it, for others' leases that all
 * have an end; unless it is over before one of those is.
 */
static void check_fairness(struct all_records *records, const struct grant *grant)
{
    bool excused = view->policy.everyone.of[SET_QUEUE].value == QUEUE_FAIR;
    struct demand earlier;

    EACH_GRANT (other, records)
        excused |= other != grant &&
                   (lease_is_endless(other) || (grant->passed && grant->end < other->end));
    EACH (ticket, records->tickets, excused ? 0 : records->n_tickets) {
        bool holds = false;
        EACH_GRANT (own, records)
            holds |= own->uid == ticket->uid;
        if (holds || strverscmp(ticket->id, grant->id) > 0)
            continue;
        n_contested++;
        expect_ok(demand_of_request(scratch, &ticket->request, &earlier, &problem));
        EACH (want, earlier.wants.at, earlier.wants.n)
            EACH (gres, grant->gres, grant->n_gres)
                require(
                    !streq(want->name, gres->name) ||
                    (want->type && !streq(want->type, gres->type)) ||
                    (!idset_empty(&earlier.indexes) && !idset_has(&earlier.indexes, gres->index)));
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

static void submit(const struct all_records *records)
{
    struct request request = random_request();
    struct ledger ledger = ledger_of_records(view, records);
    struct demand demand;

    const char *outcome = fake_reserve(ANA + (uid_t)roll(3), request);
    n_waited += outcome && strstr(outcome, "waits");
    if (outcome)
        return;
    expect_ok(demand_of_request(scratch, &request, &demand, &problem));
    check_refusal(&ledger, demand);
    n_refused++;
}

/* Returns false if there is none. */
static bool release_one(const struct all_records *records)
{
    const struct grant *grants[STEPS];
    size_t count = 0;

    EACH_GRANT (grant, records)
        grants[count++] = grant;
    if (count)
        require(grant_end(view, grants[roll(count)], RELEASED) >= 0);
    return count;
}

static void serve_and_check(struct all_records *records, bool was_edited)
{
    struct all_records before = *records;

    tick(view, &(struct wakeups){0});
    expect_ok(all_records_load(&view->store, records, &problem));
    expect_ok(tickets_load(view, records, &problem));
    check_no_file_is_in_two_grants(records, was_edited);
    EACH_GRANT (grant, records) {
        require(grant->state == GRANT_ACTIVE);
        if (all_records_find(&before, grant->id))
            continue;
        check_fairness(records, grant);
        n_granted++;
    }
}

static void live_history(void)
{
    struct all_records records = {0};
    bool was_edited = false;

    fake_boot(THREE_GPUS, ONE_OF("", "", "Queue=fair", "SharedCores=0,4", "SharedCores=0-3"));
    fake_change_inventory(random_gres_conf(), TOPOLOGY);
    for (int step = 0; step < STEPS; step++) {
        int event = roll(20);
        was_edited |= event < 2;
        if (event < 2)
            fake_change_inventory(random_gres_conf(), TOPOLOGY);
        else if (event == 2 && fake.n_processes)
            fake.processes[roll(fake.n_processes)].alive = false;
        else if (event < 14)
            submit(&records);
        else
            (void)release_one(&records);
        serve_and_check(&records, was_edited);
    }
    /* Everything that was accepted is served or refused in the end. */
    while (release_one(&records))
        serve_and_check(&records, was_edited);
    require(!records.n_tickets);
}

static unsigned try_histories(void (*live)(void), unsigned divisor)
{
    unsigned count = (unsigned)strtoul(or_else(getenv("HISTORIES"), "100"), NULL, 10) / divisor;

    for (seed = 1; seed <= count; seed++) {
        state_of_dice = seed * 2654435761U;
        put_file(format("%u/.keep", seed), "");
        assert_int_equal(chdir(format("%u", seed)), 0);
        live();
        assert_int_equal(chdir(".."), 0);
        pool_free(scratch);
    }
    return count;
}

/*
 * Each hour, runs of up to four hours come faster than they can be served, the short ones always
 * with a limit, so that they try to pass. Each user's first large request must start all the same.
 */
static void flood(void)
{
    const char *large[3] = {0};
    struct all_records records;
    int started = 0;

    fake_boot(THREE_GPUS, ONE_OF("", "Queue=fair"));
    for (int hour = 0; started < 3; hour++) {
        require(hour < 40);
        for (int i = 0; i < 3; i++) {
            if (hour == 1)
                large[i] =
                    fake_submit(ANA + (uid_t)i,
                                (struct request){.gres = ONE_OF("gpu:3", "gpu:2", "gpu:a100:2")});
            fake_submit(ANA + (uid_t)roll(3), (struct request){.gres = ONE_OF("gpu", "gpu:a100"),
                                                               .time = 3000 + 3600 * roll(4)});
        }
        tick(view, &(struct wakeups){0});
        expect_ok(all_records_load(&view->store, &records, &problem));
        EACH_GRANT (grant, &records)
            if (lease_is_preparing(grant))
                (void)fake_begin(grant->uid, grant->id);
        fake_wait(3600);
        EACH_GRANT (grant, &records) {
            if (!grant->end || grant->end <= time(NULL) || !roll(4))
                require(grant_end(view, grant, BECAUSE(END_WORK_OVER, "done")) >= 0);
        }
        started = 0;
        for (int i = 0; i < 3; i++)
            started += large[i] && run_of(ANA + (uid_t)i, large[i]).end;
    }
}

#define CARD (INT64_C(24) << 30)

static void check_no_gpu_is_overbooked(const struct all_records *records)
{
    int64_t booked[3] = {0};

    EACH_GRANT (grant, records)
        EACH (held, grant->gres, grant->n_gres)
            booked[held->index] += held->share ? held->share + CONTEXT_OVERHEAD : CARD;
    EACH (sum, booked, ARRAY_SIZE(booked))
        require(*sum <= CARD);
}

static void share_history(void)
{
    struct all_records records = {0};

    fake_boot(THREE_GPUS, ONE_OF("", "Queue=fair", "MaxGRES=gpu:2"));
    fake_size_gpus(CARD);
    for (int step = 0; step < STEPS || release_one(&records); step++) {
        struct request request = {.gres = ONE_OF("gpu", "gpu", "gpu:a100", "gpu:2"),
                                  .gpu_share = roll(4) ? (int64_t)(1 + roll(16)) << 30 : 0,
                                  .time = roll(4) ? 100000 * (1 + roll(9)) : 0};
        if (step < STEPS && roll(3))
            require(fake_reserve(ANA + (uid_t)roll(3), request));
        else if (step < STEPS)
            (void)release_one(&records);
        fake_wait(1);
        tick(view, &(struct wakeups){0});
        expect_ok(all_records_load(&view->store, &records, &problem));
        check_no_gpu_is_overbooked(&records);
    }
    expect_ok(tickets_load(view, &records, &problem));
    require(!records.n_tickets);
}

/* The test's own account of a history of experiments on THREE_GPUS, by the leases' numbers. */
#define MOST_ENTRIES (4 * STEPS + 1)

/* `usable` has a bit for each GPU that would do. */
static const struct shape {
    const char *gres;
    int count;
    unsigned usable;
} shapes[] = {{"gpu", 1, 7}, {"gpu:2", 2, 7}, {"gpu:a100", 1, 3}, {"gpu:tesla", 1, 4}};

static struct entry {
    uid_t uid;
    const struct shape *shape;
    enum { UNUSED, WAITS, RUNS, SUCCEEDED, WENT_OTHERWISE } state;
    bool is_interactive, is_held;
    int array, most_at_once, after, after_any, rank;
    unsigned gpus;
    /* Of CY's: how many turns each other user had before it, for each shape. */
    int turns_ahead[2][ARRAY_SIZE(shapes)];
} entries[MOST_ENTRIES];

static int n_entries, top_rank;
static int n_kept_waiting, n_passed_over, n_lent, n_cancelled, n_moved;

static const char *id_of(const struct entry *entry)
{
    return lease_id(scratch, entry - entries);
}

static unsigned gpus_of(uid_t uid)
{
    unsigned gpus = 0;

    EACH (entry, entries + 1, n_entries)
        if (entry->state == RUNS && (!uid || entry->uid == uid))
            gpus |= entry->gpus;
    return gpus;
}

static bool may_start(const struct entry *entry)
{
    int running = 0;

    EACH (other, entries + 1, n_entries)
        running += other->array == entry->array && other->state == RUNS;
    return entry->state == WAITS && !entry->is_held &&
           (!entry->after || entries[entry->after].state == SUCCEEDED) &&
           (!entry->after_any || entries[entry->after_any].state >= SUCCEEDED) &&
           (!entry->most_at_once || running < entry->most_at_once);
}

static void add_entries(struct entry entry, int count)
{
    struct run run = {
        .ticket = {.request.gres = entry.shape->gres,
                   .most_at_once = entry.most_at_once,
                   .after = entry.after ? id_of(&entries[entry.after]) : NULL,
                   .after_any = entry.after_any ? id_of(&entries[entry.after_any]) : NULL}};
    /* With a limit, so that others wait for it; and too long a one to pass anybody. */
    struct request request = {.gres = entry.shape->gres, .time = 100000};
    const char *outcome = entry.is_interactive
                              ? fake_reserve(entry.uid, request)
                              : fake_submit_runs(entry.uid, run, count > 1 ? (size_t)count : 0);

    require(outcome && strtol(outcome + 1, NULL, 10) == n_entries + 1);
    EACH (other, entries + 1, n_entries)
        if (other->uid != CY && other->state == WAITS)
            entry.turns_ahead[other->uid - ANA][other->shape - shapes]++;
    entry.state = WAITS;
    entry.array = n_entries + 1;
    while (count-- > 0)
        entries[++n_entries] = entry;
}

/* One of a user's submitted runs that wait, or with `may_run` also run; 0 if there is none. */
static int pick_run(uid_t uid, bool may_run)
{
    int found[MOST_ENTRIES] = {0}, count = 0;

    EACH (entry, entries + 1, n_entries)
        if (entry->uid == uid && !entry->is_interactive &&
            (entry->state == WAITS || (may_run && entry->state == RUNS)))
            found[count++] = (int)(entry - entries);
    return found[roll((size_t)max_of(count, 1))];
}

static void move_entry(struct entry *entry, enum move move)
{
    require(streq(or_else(fake_move(entry->uid, id_of(entry), move), ""), id_of(entry)));
    if (move == MOVE_TO_TOP)
        entry->rank = ++top_rank;
    else
        entry->is_held = move == MOVE_HOLD;
}

static void end_work_on(int gpu, int status)
{
    EACH (entry, entries + 1, n_entries) {
        if (entry->state != RUNS || !(entry->gpus & 1U << gpu))
            continue;
        struct grant lease = recorded(entry->uid, id_of(entry));
        if (entry->is_interactive)
            require(grant_end(view, &lease, RELEASED) >= 0);
        else
            fake_exit(entry->uid, lease.id, status);
        entry->state = status ? WENT_OTHERWISE : SUCCEEDED;
    }
    EACH (entry, entries + 1, n_entries) {
        if (entry->state == WAITS && entries[entry->after].state == WENT_OTHERWISE) {
            entry->state = WENT_OTHERWISE;
            n_cancelled++;
        }
    }
    expect_done(runs_mend(view));
}

static bool goes_before(const struct entry *a, const struct entry *b)
{
    if (a->is_interactive != b->is_interactive)
        return a->is_interactive;
    return a->rank != b->rank ? a->rank > b->rank : a < b;
}

/*
 * CY never reorders, and so can tell what the others' reordering costs. By arrival, each passes CY
 * only as often as that user had like requests before CY's. Fairly, only a user who holds no
 * more GPUs than CY has earlier requests does.
 */
static void check_start(const struct entry *entry, const struct all_records *records)
{
    bool fair = view->policy.everyone.of[SET_QUEUE].value == QUEUE_FAIR, cy_holds = false;
    int of_cy = 0;

    require(may_start(entry));
    EACH_GRANT (grant, records)
        cy_holds |= grant->uid == CY;
    EACH (other, entries + 1, n_entries) {
        if (!may_start(other) || all_records_find(records, id_of(other)))
            continue;
        require(other->uid != entry->uid || other->shape != entry->shape ||
                !goes_before(other, entry));
        of_cy += other->uid == CY;
        /* One who waits for a lease of their own keeps nothing from others. */
        if (other->uid != CY || cy_holds || !(entry->gpus & other->shape->usable))
            continue;
        require(fair ? __builtin_popcount(gpus_of(entry->uid)) < of_cy
                     : other->turns_ahead[entry->uid - ANA][entry->shape - shapes]-- > 0);
        n_lent += !fair && entry > other;
        break; /* CY's later ones wait behind this */
    }
}

/* A free GPU that a request could start on is kept only for another that may start. */
static void check_nothing_is_held_back(void)
{
    unsigned free = 7 & ~gpus_of(0), wanted = 0, offered = 0;

    EACH (entry, entries + 1, n_entries) {
        bool fits = __builtin_popcount(free & entry->shape->usable) >= entry->shape->count;
        if (may_start(entry))
            *(fits ? &offered : &wanted) |= entry->shape->usable;
        else
            n_kept_waiting += entry->state == WAITS && fits;
    }
    require(!offered || (offered & wanted));
}

/* Serves the queue and checks what starts. Returns whose each GPU is. */
static const char *serve_entries(void)
{
    struct all_records records;
    char owners[] = "---";

    tick(view, &(struct wakeups){0});
    expect_ok(all_records_load(&view->store, &records, &problem));
    EACH (entry, entries + 1, n_entries) {
        const struct grant *lease = all_records_find(&records, id_of(entry));
        require(lease || entry->state != RUNS);
        if (!lease || entry->state == RUNS)
            continue;
        EACH (gres, lease->gres, lease->n_gres)
            entry->gpus |= 1U << gres->index;
        check_start(entry, &records);
        EACH (earlier, entries + 1, (size_t)(entry - entries - 1))
            n_passed_over += earlier->state == WAITS && !may_start(earlier) &&
                             earlier->uid != entry->uid && earlier->shape->usable & entry->gpus;
        if (!entry->is_interactive)
            (void)fake_begin(entry->uid, lease->id);
        entry->state = RUNS;
    }
    check_nothing_is_held_back();
    EACH_GRANT (grant, &records)
        EACH (gres, grant->gres, grant->n_gres)
            owners[gres->index] = *grant->user;
    fake_wait(1 + roll(100));
    return format("%s ", owners);
}

static void boot_for_entries(void)
{
    fake_boot(THREE_GPUS, ONE_OF("Queue=arrival", "Queue=arrival", "Queue=fair"));
    n_entries = 0;
}

static void add_experiment(uid_t uid)
{
    struct entry entry = {.uid = uid, .shape = &shapes[roll(2) ? 0 : roll(ARRAY_SIZE(shapes))]};
    int kind = uid == CY ? -1 : roll(6), count = kind >= 0 && roll(3) == 0 ? 2 + roll(3) : 1;

    entry.is_interactive = kind == 0;
    entry.after = kind == 1 || kind == 2 ? pick_run(uid, true) : 0;
    entry.after_any = kind == 2 || kind == 3 ? pick_run(uid, true) : 0;
    entry.most_at_once = count > 1 && kind ? roll(3) : 0;
    add_entries(entry, kind ? count : 1);
}

static void experiment_history(void)
{
    boot_for_entries();
    for (int step = 0; step < STEPS; step++) {
        int event = roll(20), picked = pick_run(ANA + (uid_t)roll(2), false);
        if (event < 8)
            add_experiment(ANA + (uid_t)roll(3));
        else if (event < 11 && picked)
            move_entry(&entries[picked], MOVE_TO_TOP);
        else if (event < 14 && picked)
            move_entry(&entries[picked], entries[picked].is_held ? MOVE_UNHOLD : MOVE_HOLD);
        else
            end_work_on(roll(3), !roll(3));
        (void)serve_entries();
    }
    EACH (entry, entries + 1, n_entries)
        if (entry->state == WAITS && entry->is_held)
            move_entry(entry, MOVE_UNHOLD);
    for ((void)serve_entries(); gpus_of(0); (void)serve_entries())
        end_work_on(roll(3), !roll(3));
    EACH (entry, entries + 1, n_entries) {
        require(entry->state >= SUCCEEDED);
        if (!entry->is_interactive)
            require(run_state_of((struct run[]){run_of(entry->uid, id_of(entry))}) ==
                    (entry->state == SUCCEEDED ? RUN_SUCCEEDED
                     : entry->gpus             ? RUN_FAILED
                                               : RUN_CANCELLED));
    }
}

/* Requests for one GPU each. Without `reorders`, the same dice give plain runs and no gres top. */
static const char *owners_through_history(bool reorders, const char **ret_ids)
{
    struct text owners = {.pool = scratch}, running = {.pool = scratch};
    const char *directory = reorders ? "reordered" : "plain";

    put_file(format("%s/.keep", directory), "");
    assert_int_equal(chdir(directory), 0);
    boot_for_entries();
    for (int step = 0; step < STEPS || gpus_of(0); step++) {
        uid_t uid = ANA + (uid_t)roll(3);
        int event = step < STEPS ? roll(10) : 9, picked = pick_run(uid, false);
        bool moves = reorders && uid != CY;
        if (event < 5)
            add_entries((struct entry){uid, shapes, .is_interactive = moves && event < 2}, 1);
        else if (event < 7 && moves && picked)
            move_entry(&entries[picked], MOVE_TO_TOP);
        else if (event >= 7)
            end_work_on(roll(3), 0);
        text_add(&owners, "%s", serve_entries());
        text_add(&running, "%s,", all_grants());
    }
    assert_int_equal(chdir(".."), 0);
    *ret_ids = text_get(&running);
    return text_get(&owners);
}

static void twin_histories(void)
{
    unsigned dice = state_of_dice;
    const char *plain_ids, *reordered_ids, *plain = owners_through_history(false, &plain_ids);

    state_of_dice = dice;
    require(streq(plain, owners_through_history(true, &reordered_ids)));
    n_moved += !streq(plain_ids, reordered_ids);
}

TEST(reordering_changes_which_run_has_a_gpu_and_never_which_user)
{
    unsigned count = try_histories(twin_histories, 12);

    assert_true(n_moved > (int)count / 2);
}

TEST(holds_chains_and_arrays_pass_nobody_and_hold_nothing_back)
{
    (void)try_histories(experiment_history, 5);
    assert_true(n_kept_waiting && n_passed_over && n_lent && n_cancelled);
}

TEST(shares_never_overbook_and_all_are_served)
{
    (void)try_histories(share_history, 4);
}

TEST(nothing_starves)
{
    (void)try_histories(flood, 4);
}

TEST(random_histories)
{
    unsigned count = try_histories(live_history, 1);

    /* The histories must reach every outcome to prove anything. */
    assert_true(n_granted > (int)count && n_waited > (int)count && n_refused > (int)count &&
                n_outlived > (int)count && n_contested > 0);
}
