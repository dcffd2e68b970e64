/* The real queue over random histories of requests, releases, lost askers and edits of gres.conf.
 */
#include "tests/unit/fake/node.h"

#include <stdlib.h>

#include "launcher/allocate/allocate.h"
#include "launcher/ending/end_grant.h"
#include "launcher/leases/forecast.h"
#include "launcher/state/runs.h"
#include "launcher/state/turns.h"
#include "launcher/upkeep/tick.h"
#include "tests/unit/histories/dice.h"

#define MOST_GPUS 6
#define TOPOLOGY "pack:2 core:4 pu:2"

static int n_granted, n_waited, n_refused, n_outlived, n_contested;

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
