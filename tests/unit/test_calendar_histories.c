/*
 * The real queue over random histories of bookings, requests, runs that yield, extensions, drains
 * and maintenance. Time passes only up to the wake-ups that the tick asks for.
 */
#include "tests/unit/fake/node.h"

#include <signal.h>

#include "launcher/ending/end_grant.h"
#include "launcher/upkeep/tick.h"
#include "launcher/util/moment.h"
#include "tests/unit/fake/calendar.h"
#include "tests/unit/histories/dice.h"

#define CARD (INT64_C(24) << 30)
#define GPUS 4
#define GRACE 10
#define LONGEST_LEAD 200
#define MOST_IDS (STEPS + 1) /* each step takes one at most */

/* What the test itself knows of an id. */
static struct promise {
    int64_t begin; /* of a booking that has to begin then */
    int64_t end;   /* of a lease that does not yield */
    int64_t gone;  /* when its processes will be, once it is ending */
    bool may_be_late;
} promises[MOST_IDS];

static bool is_drained[GPUS];
static int64_t maintenance;
static int n_on_time, n_first_times, n_gave_way, n_misfits, n_extended, n_not_extended;

static struct promise *promise_of(const char *id)
{
    require(lease_number(id) < MOST_IDS);
    return &promises[lease_number(id)];
}

static int64_t latest_begin(const struct promise *promise)
{
    return promise->begin + 1 + (promise->may_be_late ? LONGEST_LEAD + GRACE : 0);
}

static struct all_records all_records(void)
{
    struct all_records records;

    expect_ok(all_records_load(&view->store, &records, &problem));
    return records;
}

static void check_no_gpu_is_granted_twice(const struct all_records *records)
{
    int64_t taken[GPUS] = {0};

    EACH_GRANT (lease, records)
        EACH (held, lease->gres, lease->n_gres)
            taken[held->index] += held->share ? held->share + CONTEXT_OVERHEAD : CARD;
    EACH (sum, taken, GPUS)
        require(*sum <= CARD);
}

static void check_lease(const struct grant *lease)
{
    struct promise *promise = promise_of(lease->id);
    int64_t end = lease->end ? lease->end : INT64_MAX;

    if (promise->begin) {
        require(lease->start >= promise->begin && lease->start <= latest_begin(promise));
        promise->begin = 0;
        n_on_time++;
    }
    if (lease->yields)
        return;
    require(!lease->yields_at && end >= promise->end);
    require(end == promise->end || !maintenance || end <= maintenance - GRACE);
    require(lease->state != GRANT_ENDING || lease->cause == END_RELEASED || time(NULL) >= end);
    promise->end = end;
}

static void check_bookings(void)
{
    struct calendar calendar = fake_calendar();
    bool lacks_hardware = memchr(is_drained, true, sizeof(is_drained));

    EACH (booking, calendar.bookings, calendar.n_bookings) {
        struct promise *promise = promise_of(booking->id);
        require(!promise->begin || !booking->trouble || lacks_hardware);
        n_misfits += promise->begin && booking->trouble;
        if (booking->trouble || (maintenance && maintenance <= booking->begin + GRACE))
            promise->begin = 0;
    }
    /* A short one can be over before the run in its way has saved. */
    EACH (promise, promises, MOST_IDS)
        require(!promise->begin || latest_begin(promise) >= time(NULL) ||
                (promise->may_be_late &&
                 !calendar_find(&calendar, lease_id(scratch, promise - promises))));
}

/* One tick, and what gresd's workers do after it. Returns when the next is due. */
static int64_t serve(void)
{
    struct wakeups wakeups = {0};

    tick(view, &wakeups);
    struct all_records records = all_records();
    int64_t now = time(NULL),
            next = lower_limit(
                wakeups.wake_date,
                wakeups.wake ? (wakeups.wake + fake.epoch + USEC_PER_SEC - 1) / USEC_PER_SEC : 0);

    check_no_gpu_is_granted_twice(&records);
    EACH_GRANT (lease, &records) {
        struct promise *promise = promise_of(lease->id);
        check_lease(lease);
        if (lease->state != GRANT_ENDING && lease_is_preparing(lease)) {
            (void)fake_begin(lease->uid, lease->id);
            next = now;
        }
        if (lease->state != GRANT_ENDING)
            continue;
        /* Half of them need all of their grace. */
        promise->gone = promise->gone ? promise->gone : now + (int64_t)roll(2) * GRACE;
        next = lower_limit(next, promise->gone);
        if (promise->gone > now)
            continue;
        n_gave_way += lease->cause == END_GAVE_WAY;
        require(grant_end(view, lease, AS_MARKED) >= 0);
        promise->gone = 0;
    }
    check_bookings();
    return next;
}

static void pass(int64_t seconds)
{
    for (int64_t until = time(NULL) + seconds, turns = 0;; turns++) {
        int64_t next = serve();
        require(turns < 2000);
        fake_wait(max_of(lower_limit(next, until) - time(NULL), 0));
        if (!next || next > until)
            return;
    }
}

static struct request random_request(void)
{
    return (struct request){
        .gres = ONE_OF("gpu", "gpu", "gpu:2", "gpu:a:1", "gpu:b:1", "gpu:a:2", "gpu:3"),
        .gpu_share = roll(4) ? 0 : (int64_t)(4 + roll(12)) << 30,
        .time = 30 + roll(300)};
}

static void book(uid_t uid)
{
    struct request request = random_request();
    int64_t begin = time(NULL) + roll(400);
    const char *id = fake_book(uid, begin, request);
    const char *first = id ? NULL : strstr(problem.text, "--begin='");

    if (first) {
        const char *text = first + strlen("--begin='");
        expect_ok(moment_parse(pool_strndup(scratch, text, strcspn(text, "'")), time(NULL), FUTURE,
                               &begin, &problem));
        require((id = fake_book(uid, begin, request)));
        n_first_times++;
    }
    if (id)
        promise_of(id)->begin = begin;
}

static void change_a_lease(bool extends)
{
    struct all_records records = all_records();
    struct grant *leases[MOST_IDS];
    size_t count = 0;

    EACH_GRANT (lease, &records)
        if (lease->state != GRANT_ENDING && (!extends || lease->end))
            leases[count++] = lease;
    struct grant *lease = count ? leases[roll(count)] : NULL;
    if (lease && extends)
        ++*(fake_extend(lease->uid, lease->id, 1 + roll(200)) < 0 ? &n_not_extended : &n_extended);
    else if (lease)
        require(grant_mark_ending(view, lease, RELEASED) >= 0);
}

static void cancel_a_booking(void)
{
    struct calendar calendar = fake_calendar();

    if (!calendar.n_bookings)
        return;
    const char *id = calendar.bookings[roll(calendar.n_bookings)].id;
    fake_unbook(id);
    promise_of(id)->begin = 0;
}

static void happen(uid_t uid, bool has_faults)
{
    struct request request = random_request();
    int event = roll(has_faults ? 22 : 19), gpu = roll(GPUS);

    request.time *= roll(8) > 0;
    if (event < 6) {
        book(uid);
    } else if (event < 8) {
        (void)fake_reserve(uid, request);
    } else if (event < 13) {
        request.yields = event > 9;
        request.time *= !request.yields || roll(2);
        request.signal = request.yields && roll(2) ? SIGUSR1 : 0;
        request.signal_lead = request.signal ? roll(request.time ? 30 : LONGEST_LEAD) : 0;
        (void)fake_submit(uid, request);
    } else if (event < 18) {
        change_a_lease(/* extends = */ event < 16);
    } else if (event == 18) {
        cancel_a_booking();
    } else if (event < 21) {
        fake_drain(gpu, is_drained[gpu] = !is_drained[gpu] && roll(2));
        /* One that has to change GPUs at the last minute can find a run still saving there. */
        EACH (promise, promises, is_drained[gpu] ? MOST_IDS : 0)
            promise->may_be_late |=
                promise->begin && promise->begin < time(NULL) + LONGEST_LEAD + GRACE;
    } else {
        expect_ok(fake_maintenance(maintenance = maintenance ? 0 : time(NULL) + roll(300)));
    }
}

static void live_history(void)
{
    bool has_faults = roll(2);

    memset(promises, 0, sizeof(promises));
    memset(is_drained, 0, sizeof(is_drained));
    maintenance = 0;
    boot_on_monday("Name=gpu Type=a File=/dev/nvidia[0-1]\nName=gpu Type=b File=/dev/nvidia[2-3]",
                   ONE_OF("", "Queue=fair", "MaxGRES=gpu:3"));
    fake_size_gpus(CARD);
    for (int step = 0; step < STEPS; step++) {
        happen(ANA + (uid_t)roll(3), has_faults);
        pass(roll(3) ? roll(40) : 0);
    }
    pass(600);
}

TEST(bookings_begin_on_time_and_no_lease_ends_early)
{
    int count = (int)try_histories(live_history, 2);

    /* The histories must reach every outcome to prove anything. */
    assert_true(n_on_time > count && n_first_times > count && n_gave_way > count / 4 &&
                n_extended > count && n_not_extended > count / 4 && n_misfits > 0);
}
