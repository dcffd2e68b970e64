/* The sums of `gres report`, the list of `gres history`, their CSV and their periods. */
#include <stdlib.h>

#include "launcher/db/history_rows.h"
#include "launcher/db/store.h"
#include "launcher/ending/end_grant.h"
#include "launcher/show/csv.h"
#include "launcher/state/lasting.h"
#include "launcher/upkeep/tick.h"
#include "launcher/util/moment.h"
#include "tests/unit/fake/node.h"

#define A100 "a100:1/1"

static struct recent recent;

static void begin(void)
{
    fake_boot(THREE_GPUS, "");
    recent = (struct recent){.now = time(NULL)};
}

/* An entry of the journal, which a new database takes in. */
static struct logged *logged(const char *event, const char *user, const char *id, const char *usage,
                             int64_t start, int64_t time)
{
    struct logged *added = PUSH(scratch, fake.logged, fake.n_logged);

    *added = (struct logged){
        event,
        NULL,
        boot_id(scratch),
        time,
        {.id = id, .user = user, .uid = (uid_t)*user, .usage = usage, .start = start}};
    return added;
}

static struct history_entry *live(const char *user, const char *id, int64_t start)
{
    struct history_entry *added = PUSH(scratch, recent.at, recent.n);

    *added = (struct history_entry){
        .id = id, .name = id, .user = user, .uid = (uid_t)*user, .usage = A100, .start = start};
    return added;
}

static void reboot_at(int64_t time)
{
    (void)logged("admit", "root", "", "", time, time);
    fake.boots++;
}

/* "user type grants seconds[~estimated]; ...[ ?unknown]" */
static const char *summed(int64_t since, int64_t until)
{
    struct report report = {.since = since, .until = until};
    struct text text = {.pool = scratch};
    AUTO_DB(db);

    expect_done(store_read(view, &db));
    expect_done(history_sum(&db, &recent, &(struct history_filter){0}, &report));
    EACH (total, report.totals, report.n_totals) {
        text_separate(&text, "; ");
        text_add(&text, "%s %s %d %g", total->user, total->type, total->grants,
                 (double)total->milliseconds / 1000);
        if (total->estimated)
            text_add(&text, "~%g", (double)total->estimated / 1000);
    }
    if (report.unknown)
        text_add(&text, "?%d", report.unknown);
    return text_get(&text);
}

TEST(sums_by_user_and_type)
{
    begin();
    logged("end", "bob", "L1", A100 "," A100 ",t4:1/1", 100, 200);
    logged("grant", "ana", "L2", "a100:1/4", 100, 100);
    logged("end", "ana", "L2", "a100:1/4", 100, 110);
    logged("end", "bob", "L3", A100, 300, 300);
    logged("end", "cy", "L4", "", 1, 900);
    logged("end", "di", "L5", "x,y:1/0,z:5/2,w:,t4:1/1", 100, 101);
    logged("end", "ed", "L6", A100, 100, 200)->cause = "not-begun";
    expect(summed(0, 1000), "ana a100 1 2.5; bob a100 2 200; bob t4 1 100; di t4 1 1");
}

TEST(only_the_period_counts)
{
    begin();
    logged("end", "ana", "1", A100, 50, 100);
    logged("end", "ana", "2", A100, 90, 110);
    logged("end", "bob", "3", A100, 10, 900);
    live("cy", "4", 195);
    live("di", "5", 200);
    logged("end", "di", "6", A100, 20, 20);
    expect(summed(100, 200), "ana a100 1 10; bob a100 1 100; cy a100 1 5");
}

TEST(a_grant_of_any_length_is_found_in_its_last_second)
{
    int64_t end = INT64_C(1) << 30;

    begin();
    for (int bits = 0; bits < 29; bits++)
        for (int more = 0; more < 3; more++)
            logged("end", "ana", format("%d.%d", bits, more), A100, end - (2 << bits) + 1 - more,
                   end);
    expect(summed(end - 1, end + 5), "ana a100 87 87");
}

TEST(a_grant_counts_once)
{
    begin();
    logged("grant", "ana", "7", A100, 101, 101);
    logged("end", "ana", "7", A100, 100, 200);
    logged("end", "ana", "7", A100, 100, 260);
    live("ana", "7", 100);
    expect(summed(0, 1000), "ana a100 1 100");
}

TEST(a_requeued_job_counts_each_run)
{
    begin();
    logged("end", "ana", "7", A100, 100, 200);
    live("ana", "7", 500);
    expect(summed(0, 510), "ana a100 2 110");
}

TEST(a_reboot_ends_a_grant_and_frees_its_id)
{
    begin();
    logged("grant", "ana", "L1", A100, 100, 100);
    logged("grant", "ana", "L2", A100, 100, 100);
    logged("end", "ana", "L2", A100, 100, 101);
    reboot_at(160);
    logged("grant", "ana", "L1", A100, 500, 500);
    logged("end", "ana", "L1", A100, 500, 510);
    expect(summed(0, 1000), "ana a100 3 71~60");
}

TEST(a_reservation_that_outlasted_reboots_counts_once)
{
    begin();
    for (int64_t boot = 1; boot <= 2; boot++) {
        logged("grant", "ana", "L1", A100, 100, 100 * boot);
        logged("grant", "bob", "L2", A100, 100, 100 * boot);
        reboot_at(100 * boot + 50);
    }
    logged("end", "ana", "L1", A100, 100, 400);
    expect(summed(0, 1000), "ana a100 1 300; bob a100 1 150~150");
}

TEST(a_lost_end_is_not_guessed)
{
    begin();
    logged("grant", "ana", "L1", A100, 100, 100);
    expect(summed(0, 1000), "?1");
}

TEST(a_lease_over_which_the_clock_was_set_back_counts_once)
{
    begin();
    logged("grant", "ana", "L1", A100, 9000, 9000);
    logged("end", "ana", "L1", A100, 1800, 1810);
    expect(summed(0, 10000), "ana a100 1 10");
}

static const char *moment(const char *text)
{
    int64_t parsed;

    assert_int_equal(setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1), 0);
    tzset();
    /* 2025-03-31 12:00, the day after the clocks went forward. */
    return moment_parse(text, 1743415200, PAST, &parsed, &problem) < 0
               ? NULL
               : moment_format(scratch, parsed);
}

TEST(moments)
{
    static const struct example examples[] = {
        {"now", "2025-03-31 12:00"},
        {"Today", "2025-03-31 00:00"},
        {"yesterday", "2025-03-30 00:00"},
        {"90m", "2025-03-31 10:30"},
        {"-1d", "2025-03-30 12:00"},
        {"2025-01-05", "2025-01-05 00:00"},
        {"2025-07-05 14:30", "2025-07-05 14:30"},
        {"2025-07-05T14:30:59", "2025-07-05 14:30"},
        {"@0", "1970-01-01 01:00"},
        {"2025-02-30", FAILS "is not a time"},
        {"01-03-25", FAILS "is not a time"},
        {"01/02/2025", FAILS "is not a time"},
        {"2025", FAILS "is not a time"},
        {"14:30", "2025-03-30 14:30"},
        {"fri", "2025-03-28 00:00"},
        {"2024-10-27 02:30", "2024-10-27 02:30"},
        {"-", FAILS "is not a time"},
    };
    expect_each(moment, examples);
}

static struct history selected(int64_t since, int64_t until, struct history_filter filter)
{
    struct history history = {.since = since, .until = until};
    AUTO_DB(db);

    expect_done(store_read(view, &db));
    expect_done(history_select(&db, &recent, &filter, &history));
    return history;
}

static const char *listed(struct history_filter filter)
{
    struct history history = selected(100, 1000, filter);
    struct text text = {.pool = scratch};

    EACH (entry, history.entries, history.n_entries) {
        text_separate(&text, "; ");
        text_add(&text, "%s %s %d %s", entry->user, entry->name, (int)entry->end,
                 or_else(entry->reason, history_state_names[entry->state]));
    }
    return text_get(&text);
}

TEST(history_is_by_start_and_tells_why)
{
    begin();
    logged("grant", "ana", "L2", A100, 50, 50)->entry.gres = "gpu 1, gpu 2";
    logged("end", "bob", "L1", A100, 10, 20)->entry.gres = "gpu 2";
    reboot_at(200);
    struct logged *idle = logged("end", "bob", "L2", A100, 300, 400);
    idle->entry.gres = "2 tape, 3 shard of gpu 2 (t4)";
    idle->entry.reason = "idle";
    logged("grant", "cy", "L3", "", 500, 500);
    live("ana", "L9", 900)->gres = "gpu 12 (a100), nic 2";

    expect(listed((struct history_filter){0}),
           "ana L2 200 the node went down; bob L2 400 idle; cy L3 0 the "
           "journal does not have its end; ana L9 0 live");
    expect(listed((struct history_filter){.gpus = ids("2")}),
           "ana L2 200 the node went down; bob L2 400 idle");
    expect(listed((struct history_filter){.user = "ana", .gpus = ids("3,12")}), "ana L9 0 live");
    expect(listed((struct history_filter){.has_uid = true, .uid = 'b', .user = "bob"}),
           "bob L2 400 idle");
    /* The next owner of bob's uid. */
    expect(listed((struct history_filter){.has_uid = true, .uid = 'b', .user = "bea"}), "");
}

TEST(a_grant_of_this_second_stays_listed_if_the_second_turns_meanwhile)
{
    begin();
    (void)live("ana", "L9", 1000);
    expect(listed((struct history_filter){0}), "");
    recent.now = 1000;
    expect(listed((struct history_filter){0}), "ana L9 0 live");
}

TEST(failed_is_the_submitted_runs_that_went_wrong)
{
    struct history_filter filter = {.failed = true};

    begin();
    for (int i = 1; i <= 3; i++) {
        const char *id = fake_submit(ANA, (struct request){.gres = "gpu"});
        tick(view, &(struct wakeups){0});
        (void)fake_begin(ANA, id);
        if (i < 3)
            fake_exit(ANA, id, i - 1);
    }
    struct grant other = fake_grant(BEN, "L9", "2", "4-5");
    expect_done(grant_end(view, &other, BECAUSE(END_TIME_UP, "its time is up")));
    expect_done(store_keep(view, false));
    (void)stored("UPDATE runs SET command = printf('%.*c', 2000, 'x')");

    struct history history = selected(0, INT32_MAX, filter);
    assert_int_equal(history.n_entries, 1);
    expect(history.entries->id, "L2");
    assert_int_equal(strlen(history.entries->command), LISTED_LIMIT);

    /* An end that is still in the outbox, and a lease of another user with a run's id. */
    for (uid_t uid = ANA; uid <= BEN; uid++)
        *PUSH(scratch, recent.at, recent.n) = (struct history_entry){"L3",
                                                                     "L3",
                                                                     "ana",
                                                                     uid,
                                                                     .start = time(NULL),
                                                                     .end = time(NULL),
                                                                     .state = HISTORY_ENDED,
                                                                     .reason = "its time is up"};
    assert_int_equal(selected(0, INT32_MAX, filter).n_entries, 2);
}

TEST(history_keeps_the_newest)
{
    begin();
    for (int i = 0; i < 2 * HISTORY_LIMIT + 2; i++)
        logged("end", "ana", format("%d", i), A100, i + 1, i + 2 + i % 7);
    struct history history = selected(0, INT32_MAX, (struct history_filter){0});
    assert_int_equal(history.left_out, HISTORY_LIMIT + 2);
    expect(history.entries[0].id, "5002");
    expect(history.entries[HISTORY_LIMIT - 1].id, "10001");
}

TEST(csv_has_no_formulas)
{
    struct text csv = {.pool = scratch};

    CSV_ROW(&csv, "ana@lab", "=1+1", " @SUM(A1)", "a;-2", "say \"x\", y", NULL, "a\nb");
    expect(text_get(&csv), "ana@lab,'=1+1,\" '@SUM(A1)\",\"a;'-2\",\"say \"\"x\"\", y\",,a?b\r\n");
}

TEST(hours_used_and_of_runs_that_yield_are_summed_by_user_or_type)
{
    const struct history_entry entries[] = {
        {.user = "ana", .usage = "a100:1/1,tesla:1/1", .end = 100, .has_load = true, .load = 50},
        {.user = "ana", .usage = "a100:1/2", .end = 40, .yields = true},
        {.user = "bob", .usage = "a100:1/1", .end = 10, .has_load = true}};
    struct report users = {.until = 1000, .sums_types = true},
                  types = {.until = 1000, .sums_users = true};

    EACH (entry, entries, ARRAY_SIZE(entries)) {
        struct history_entry ended = *entry;
        ended.state = HISTORY_ENDED;
        report_add(scratch, &users, &ended);
        report_add(scratch, &types, &ended);
    }
    const struct total *ana = users.totals, *a100 = types.totals;
    assert_true(users.n_totals == 2 && !ana->type && ana->grants == 2);
    assert_true(ana->milliseconds == 220000 && ana->yielding == 20000);
    assert_true(ana->measured == 200000 && ana->used == 100000);
    assert_true(types.n_totals == 2 && !a100->user && a100->grants == 3);
    assert_true(a100->milliseconds == 130000 && a100->measured == 110000 && a100->used == 50000);
}
