/*
 * Kills gresd, or fails its writes, at every write of a few runs' lives. The submitters and the
 * supervisors do as gres does. $HISTORIES sets how many seeds are tried; each picks the users,
 * the requests and the order of the steps.
 */
#include "tests/unit/fake/node.h"

#include <stdlib.h>

#include "launcher/db/store.h"
#include "launcher/ending/end_grant.h"
#include "launcher/records/renew_terms.h"
#include "launcher/runs/mend.h"
#include "launcher/runs/start.h"
#include "launcher/runs/submit.h"
#include "launcher/upkeep/tick.h"

#define RUNS 2
#define MOST_STEPS 400

#define give_up(...) expect(format(__VA_ARGS__), "each run starts once")

enum answer { ANSWER_YES, ANSWER_NO, ANSWER_NONE };
enum phase { ABSENT, FETCHING, BEGINNING, FINISHING, FAILING };

struct life {
    uid_t uid;
    const char *gres;
    const char *id; /* once it is acknowledged */
    bool is_refused, is_repeated;
    int starts;
    enum phase phase; /* of its supervisor */
    struct fake_process *supervisor;
};

static struct life lives[RUNS];
static struct process_id submitter;
static unsigned dice;
static int n_kills, n_refusals, n_failed_starts;

static unsigned roll(unsigned sides)
{
    return (unsigned)rand_r(&dice) % sides;
}

/* What the caller hears of a worker that has returned this. The next worker is alive. */
static enum answer answer_of(int result)
{
    if (!fake_worker_is_dead())
        return result < 0 ? ANSWER_NO : ANSWER_YES;
    fake.first_fault = 0;
    n_kills++;
    return ANSWER_NONE;
}

static void submit(struct life *life)
{
    int64_t token = life - lives + 1;
    struct lease_request asked = {.ticket = {.uid = life->uid,
                                             .user = fake.names[life->uid - ANA],
                                             .kind = GRANT_SUBMIT,
                                             .token = token}};
    struct run run = {.ticket.request.gres = life->gres, .log = "/log", .launch = "secret"};
    const char *id;

    if (life->is_repeated &&
        answer_of(runs_find_submitted(view, life->uid, token, &life->id)) != ANSWER_YES)
        life->id = NULL;
    else if (!life->id)
        switch (answer_of(runs_submit(view, &asked, submitter, &run, (struct tasks){0}, &id))) {
        case ANSWER_YES:
            life->id = id;
            break;
        case ANSWER_NO:
            life->is_refused = true;
            n_refusals++;
            break;
        case ANSWER_NONE:
            life->is_repeated = true;
        }
}

static void leave(struct life *life)
{
    life->phase = ABSENT;
    life->supervisor->alive = false;
}

static void supervise(struct life *life, const char *id)
{
    struct process_id self = {life->supervisor->pid, 1};
    struct grant lease = recorded(life->uid, id);
    struct run run;

    enum answer answer =
        answer_of(!lease.id                  ? -ENOENT
                  : life->phase == FETCHING  ? run_fetch(view, id, &lease, self, &run)
                  : life->phase == BEGINNING ? run_begin(view, &lease)
                  : life->phase == FINISHING ? run_finish(view, &lease, 7, 0, "it exited")
                                             : run_fail(view, &lease, FAULT_OF_RUN, "refused"));
    if (answer == ANSWER_NONE || (answer == ANSWER_NO && life->phase >= FINISHING && lease.id))
        return;
    if (life->phase >= FINISHING) {
        leave(life);
    } else if (answer == ANSWER_NO) {
        life->phase = FAILING;
        n_failed_starts++;
    } else {
        life->starts += life->phase == BEGINNING;
        life->phase++;
    }
}

/* A run can start before its submitter has heard of it. */
static struct life *life_of(const char *id)
{
    const char *token = stored(format("SELECT token FROM runs WHERE id = %s", id + 1));

    assert_true(*token >= '1' && *token < '1' + RUNS);
    return &lives[*token - '1'];
}

static const char *supervised[RUNS];

/* systemd starts what it was asked for: a supervisor, or a trial. */
static void start_services(void)
{
    EACH_STRING (id, fake.started) {
        struct life *life = life_of(*id);
        if (!recorded(life->uid, *id).id) {
            (void)answer_of(run_tried(view, *id, NO_FAULT, NULL));
        } else if (!life->phase) {
            supervised[life - lives] = *id;
            life->supervisor = fake_start(life->uid, run_unit(scratch, *id), NULL);
            life->phase = FETCHING;
        }
    }
    fake.started.n = 0;
}

static void tick_with_errands(void)
{
    struct wakeups wakeups = {0};

    tick(view, &wakeups);
    if (answer_of(0) == ANSWER_NONE)
        return;
    EACH (errand, wakeups.errands.at, wakeups.errands.n) {
        struct grant lease = recorded(errand->uid, errand->id);
        bool is_supervised = false;
        for (size_t i = 0; i < RUNS; i++)
            is_supervised |= lives[i].phase && streq(supervised[i], lease.id);
        if (errand->kind == ERRAND_LAUNCH)
            (void)answer_of(run_launch(view, &lease));
        else if (lease.state == GRANT_ENDING && !is_supervised) /* an end waits for it */
            (void)answer_of(grant_end(view, &lease, AS_MARKED));
    }
}

static bool is_settled(void)
{
    EACH (life, lives, RUNS)
        if (life->phase || (!life->is_refused && !(life->id && life->starts)))
            return false;
    return !*all_grants();
}

/* Returns how many writes it took. */
static int live(unsigned seed, int first_fault, int faults)
{
    fake_boot("Name=gpu File=/dev/nvidia[0-1]", "");
    submitter = (struct process_id){fake_start(0, "submitter.service", NULL)->pid, 1};
    dice = seed;
    EACH (life, lives, RUNS) {
        *life = (struct life){.uid = ANA + roll(2), .gres = roll(2) ? "gpu" : "gpu:2"};
        expect_done(terms_renew(view, life->uid));
    }
    expect_done(store_keep(view, false));
    fake.writes = 0;
    fake.first_fault = first_fault;
    fake.faults = faults;

    for (int step = 0; !is_settled(); step++) {
        struct life *life = &lives[roll(RUNS)];
        unsigned what = roll(8);
        if (step == MOST_STEPS)
            give_up("seed %u, %d faults from write %d: a run never starts", seed, faults,
                    first_fault);
        if (what == 0)
            (void)answer_of(runs_mend(view));
        else if (what < 4)
            tick_with_errands();
        else if (!life->id && !life->is_refused)
            submit(life);
        else if (life->phase)
            supervise(life, supervised[life - lives]);
        int first = fake.first_fault;
        fake.first_fault = 0; /* the test's own look at the database */
        start_services();
        fake.first_fault = first;
    }
    int writes = fake.writes;

    /* Whatever else would start does so now. */
    fake.first_fault = 0;
    expect_done(runs_mend(view));
    tick_with_errands();
    expect(format("%s|%s", all_grants(), stored("SELECT id FROM runs WHERE state != 'ended'")),
           "|");
    EACH (life, lives, RUNS)
        if (life->starts != !life->is_refused ||
            (life->id && faults == KILLED && run_of(life->uid, life->id).status != 7))
            give_up("seed %u, %d faults from write %d: %s started %d times", seed, faults,
                    first_fault, or_else(life->id, "a refused run"), life->starts);
    return writes;
}

static int live_apart(unsigned seed, int first_fault, int faults)
{
    const char *directory = format("%u.%d.%d", seed, first_fault, faults);

    put_file(format("%s/.keep", directory), "");
    assert_int_equal(chdir(directory), 0);
    int writes = live(seed, first_fault, faults);
    assert_int_equal(chdir(".."), 0);
    pool_free(scratch);
    return writes;
}

static void at_every_write(int faults)
{
    unsigned seeds = (unsigned)strtoul(or_else(getenv("HISTORIES"), "100"), NULL, 10) / 100;

    n_kills = n_refusals = n_failed_starts = 0;
    for (unsigned seed = 1; seed <= seeds || seed == 1; seed++)
        for (int write = live_apart(seed, 0, faults); write > 0; write--)
            (void)live_apart(seed, write, faults);
}

TEST(gresd_is_killed)
{
    at_every_write(KILLED);
    assert_true(n_kills > 100);
}

TEST(one_write_fails)
{
    at_every_write(1);
    assert_true(n_refusals > 10 && n_failed_starts > 10);
}

TEST(many_writes_in_a_row_fail)
{
    at_every_write(12);
    assert_true(n_refusals > 10 && n_failed_starts > 10);
}
