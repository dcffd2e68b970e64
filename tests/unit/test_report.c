/* The sums of `gres report`, the list of `gres history`, their CSV and their periods. */
#include <stdlib.h>

#include "launcher/cli/moment.h"
#include "launcher/show/csv.h"
#include "launcher/state/gpu_hours.h"
#include "launcher/state/history.h"
#include "tests/unit/support.h"

#define A100 "a100:1/1"
#define SUM(since, until, ...) \
    summed(since, until, (struct sighting[]){__VA_ARGS__}, \
           ARRAY_SIZE(((struct sighting[]){__VA_ARGS__})))

static struct sighting seen(enum sighting_kind kind, const char *user, const char *id,
                            const char *usage, int64_t start, int64_t time)
{
    return (struct sighting){kind, (uid_t)*user, user, id, "now", usage, start, .time = time};
}

static struct sighting before_reboot(struct sighting sighting, int64_t boot_end)
{
    sighting.boot = "before";
    sighting.boot_end = boot_end;
    return sighting;
}

/* "user type grants seconds[~estimated]; ...[ ?unknown]" */
static const char *summed(int64_t since, int64_t until, struct sighting *sightings, size_t count)
{
    struct report report = {.since = since, .until = until};
    struct text text = {.pool = scratch};

    report_sum(scratch, sightings, count, &report);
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
    expect(SUM(0, 1000, seen(SEEN_ENDED, "bob", "L1", A100 "," A100 ",t4:1/1", 100, 200),
               seen(SEEN_GRANTED, "ana", "L2", "a100:1/4", 100, 100),
               seen(SEEN_ENDED, "ana", "L2", "a100:1/4", 100, 110),
               seen(SEEN_ENDED, "bob", "L3", A100, 300, 300),
               seen(SEEN_ENDED, "cy", "L4", "", 1, 900)),
           "ana a100 1 2.5; bob a100 2 200; bob t4 1 100");
}

TEST(only_the_period_counts)
{
    expect(
        SUM(100, 200, seen(SEEN_ENDED, "ana", "1", A100, 50, 100),
            seen(SEEN_ENDED, "ana", "2", A100, 90, 110),
            seen(SEEN_ENDED, "bob", "3", A100, 10, 900), seen(SEEN_LIVE, "cy", "4", A100, 195, 900),
            seen(SEEN_LIVE, "di", "5", A100, 200, 900), seen(SEEN_ENDED, "di", "6", A100, 20, 20)),
        "ana a100 1 10; bob a100 1 100; cy a100 1 5");
}

TEST(a_grant_counts_once)
{
    expect(SUM(0, 1000, seen(SEEN_LIVE, "ana", "7", A100, 100, 300),
               seen(SEEN_ENDED, "ana", "7", A100, 100, 260),
               seen(SEEN_ENDED, "ana", "7", A100, 100, 200),
               seen(SEEN_GRANTED, "ana", "7", A100, 101, 101)),
           "ana a100 1 100");
}

TEST(a_requeued_job_counts_each_run)
{
    expect(SUM(0, 1000, seen(SEEN_ENDED, "ana", "7", A100, 100, 200),
               seen(SEEN_GRANTED, "ana", "7", A100, 500, 500),
               seen(SEEN_LIVE, "ana", "7", A100, 500, 510)),
           "ana a100 2 110");
}

TEST(a_reboot_ends_a_grant_and_frees_its_id)
{
    expect(SUM(0, 1000, before_reboot(seen(SEEN_GRANTED, "ana", "L1", A100, 100, 100), 160),
               before_reboot(seen(SEEN_GRANTED, "ana", "L2", A100, 100, 100), 160),
               before_reboot(seen(SEEN_ENDED, "ana", "L2", A100, 100, 101), 160),
               seen(SEEN_GRANTED, "ana", "L1", A100, 500, 500),
               seen(SEEN_ENDED, "ana", "L1", A100, 500, 510)),
           "ana a100 3 71~60");
}

TEST(a_lost_end_is_not_guessed)
{
    expect(SUM(0, 1000, seen(SEEN_GRANTED, "ana", "L1", A100, 100, 100)), "?1");
    expect(SUM(0, 1000, seen(SEEN_ENDED, "ana", "L1", "x,y:1/0,z:5/2,w:,t4:1/1", 100, 101)),
           "ana t4 1 1");
}

static const char *moment(const char *text)
{
    int64_t parsed;

    assert_int_equal(setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1), 0);
    tzset();
    /* 2025-03-31 12:00, the day after the clocks went forward. */
    return moment_parse(text, 1743415200, &parsed, &problem) < 0 ? NULL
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
        {"14:30", FAILS "is not a time"},
        {"-", FAILS "is not a time"},
    };
    expect_each(moment, examples);
}

TEST(a_lease_over_which_the_clock_was_set_back_counts_once)
{
    struct sighting sightings[] = {seen(SEEN_GRANTED, "ana", "L1", "a100:1/1", 9000, 9000),
                                   seen(SEEN_ENDED, "ana", "L1", "a100:1/1", 1800, 1810)};
    struct report report = {.until = 10000};

    sightings[1].order = 1;
    report_sum(scratch, sightings, ARRAY_SIZE(sightings), &report);
    assert_true(report.n_totals == 1 && report.totals[0].milliseconds == 10000 && !report.unknown);
}

static struct sighting holding(struct sighting sighting, const char *list, const char *reason)
{
    sighting.list = list;
    sighting.reason = reason;
    return sighting;
}

static const char *listed(const char *user, const char *indexes)
{
    struct sighting sightings[] = {
        holding(seen(SEEN_LIVE, "ana", "L9", A100, 900, 1000), "gpu 12 (a100), nic 2", NULL),
        holding(seen(SEEN_ENDED, "bob", "L2", A100, 300, 400), "2 tape, 3 shard of gpu 2 (t4)",
                "idle"),
        holding(seen(SEEN_ENDED, "bob", "L1", A100, 10, 20), "gpu 2", "before the period"),
        holding(before_reboot(seen(SEEN_GRANTED, "ana", "L2", A100, 50, 50), 200), "gpu 1, gpu 2",
                "run"),
        holding(seen(SEEN_GRANTED, "cy", "L3", "", 500, 500), NULL, "run"),
    };
    struct history history = {.since = 100, .until = 1000};
    struct text text = {.pool = scratch};
    struct idset gpus = {0};

    if (indexes)
        expect_ok(idset_parse(indexes, &gpus, &problem));
    history_select(scratch, spans_of(scratch, sightings, ARRAY_SIZE(sightings)), user, &gpus,
                   &history);
    EACH (entry, history.entries, history.n_entries) {
        text_separate(&text, "; ");
        text_add(&text, "%s %s %d %s", entry->user, entry->name, (int)entry->end,
                 or_else(entry->reason, history_state_names[entry->state]));
    }
    return text_get(&text);
}

TEST(history_is_by_start_and_tells_why)
{
    expect(listed(NULL, NULL), "ana L2 200 the node went down; bob L2 400 idle; cy L3 0 the "
                               "journal does not have its end; ana L9 0 live");
    expect(listed(NULL, "2"), "ana L2 200 the node went down; bob L2 400 idle");
    expect(listed("ana", "3,12"), "ana L9 0 live");
}

TEST(history_keeps_the_newest)
{
    struct sighting *sightings = pool_alloc(scratch, HISTORY_LIMIT + 2, sizeof(*sightings));
    struct history history = {.until = INT32_MAX};

    for (int i = 0; i < HISTORY_LIMIT + 2; i++)
        sightings[i] = seen(SEEN_ENDED, "ana", format("%d", i), A100, i + 1, i + 2);
    history_select(scratch, spans_of(scratch, sightings, HISTORY_LIMIT + 2), NULL,
                   &(struct idset){0}, &history);
    assert_int_equal(history.left_out, 2);
    expect(history.entries[0].id, "2");
}

TEST(csv_has_no_formulas)
{
    struct text csv = {.pool = scratch};

    CSV_ROW(&csv, "ana@lab", "=1+1", " @SUM(A1)", "a;-2", "say \"x\", y", NULL, "a\nb");
    expect(text_get(&csv), "ana@lab,'=1+1,\" '@SUM(A1)\",\"a;'-2\",\"say \"\"x\"\", y\",,a?b\r\n");
}
