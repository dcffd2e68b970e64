/* The real queue over random histories of arrays, chains and reordering. */
#include "tests/unit/fake/node.h"

#include <stdlib.h>

#include "launcher/ending/end_grant.h"
#include "launcher/runs/mend.h"
#include "launcher/state/runs.h"
#include "launcher/upkeep/tick.h"
#include "tests/unit/histories/dice.h"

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
