/* The Report method: finds the grants of the journal and those that are live, for report_sum(). */
#include <systemd/sd-journal.h>

#include "launcher/broker/census.h"
#include "launcher/broker/methods.h"
#include "launcher/broker/report.h"
#include "launcher/util/memory.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/grant/journal.h"

#define AUTO_JOURNAL CLEANUP(sd_journal_closep)

struct history {
    struct pool *pool;
    uid_t reader;
    const char *boot;
    struct sighting *sightings;
    size_t count;
};

static const char *entry_field(struct pool *pool, sd_journal *journal, const char *name)
{
    size_t size, skipped = strlen(name) + 1;
    const void *data;

    if (sd_journal_get_data(journal, name, &data, &size) < 0 || size < skipped)
        return NULL;
    return pool_strndup(pool, (const char *)data + skipped, size - skipped);
}

static int64_t entry_time(sd_journal *journal)
{
    uint64_t usec = 0;

    (void)sd_journal_get_realtime_usec(journal, &usec);
    return (int64_t)usec / USEC_PER_SEC;
}

static void add_entry(struct history *history, sd_journal *journal)
{
    FATAL_POOL(scratch);
    struct pool *pool = history->pool;
    struct sighting sighting = {
        .kind =
            streq(entry_field(&scratch, journal, "GRES_EVENT"), "end") ? SEEN_ENDED : SEEN_GRANTED,
        .user = entry_field(pool, journal, "GRES_USER"),
        .id = entry_field(pool, journal, "GRES_GRANT"),
        .boot = entry_field(pool, journal, "_BOOT_ID"),
        .usage = or_else(entry_field(pool, journal, "GRES_USAGE"), ""),
        .time = entry_time(journal),
    };
    int64_t uid;

    if (!sighting.user || !sighting.id || !sighting.boot ||
        !parse_number(entry_field(&scratch, journal, "GRES_UID"), UINT32_MAX, &uid) ||
        !parse_number(entry_field(&scratch, journal, "GRES_START"), INT64_MAX, &sighting.start) ||
        !sighting.start)
        return;
    sighting.uid = (uid_t)uid;
    *PUSH(pool, history->sightings, history->count) = sighting;
}

static int add_entries(struct history *history, sd_journal *journal)
{
    /* Anyone can send such fields, but journald has _UID from the kernel. */
    const char *matches[] = {"_UID=0", "GRES_EVENT=grant", "GRES_EVENT=end",
                             pool_printf(history->pool, "GRES_UID=%u", history->reader)};
    int r = 0;

    for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(matches) - (history->reader == 0); i++)
        r = sd_journal_add_match(journal, matches[i], 0);
    while (r >= 0 && (r = sd_journal_next(journal)) > 0)
        add_entry(history, journal);
    return r;
}

static int64_t end_of_boot(struct pool *pool, sd_journal *journal, const char *boot)
{
    sd_journal_flush_matches(journal);
    if (sd_journal_add_match(journal, pool_printf(pool, "_BOOT_ID=%s", boot), 0) < 0 ||
        sd_journal_seek_tail(journal) < 0 || sd_journal_previous(journal) <= 0)
        return 0;
    return entry_time(journal);
}

static void find_boot_ends(struct history *history, sd_journal *journal)
{
    const struct sighting *before = NULL;

    EACH (sighting, history->sightings, history->count) {
        if (before && streq(before->boot, sighting->boot))
            sighting->boot_end = before->boot_end;
        else if (!streq(sighting->boot, history->boot))
            sighting->boot_end = end_of_boot(history->pool, journal, sighting->boot);
        before = sighting;
    }
}

static int read_journal(struct history *history, struct report *report, struct error *error)
{
    AUTO_JOURNAL sd_journal *journal = NULL;
    uint64_t oldest = 0;

    int r = sd_journal_open(&journal, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM);
    if (r >= 0)
        r = sd_journal_get_cutoff_realtime_usec(journal, &oldest, NULL);
    if (r == 0)
        return fail(error, ENODATA, "the journal is empty; see Storage= in journald.conf");
    if (r >= 0)
        r = add_entries(history, journal);
    if (r < 0)
        return fail_result(error, r, "cannot read the journal");
    find_boot_ends(history, journal);
    report->journal_start = (int64_t)oldest / USEC_PER_SEC;
    return 0;
}

static void add_live_grants(struct history *history, const struct census *census, int64_t now)
{
    EACH_GRANT (grant, census)
        if (grant->start && (history->reader == 0 || history->reader == grant->uid))
            *PUSH(history->pool, history->sightings, history->count) = (struct sighting){
                .kind = SEEN_LIVE,
                .uid = grant->uid,
                .user = grant->user,
                .id = grant->id,
                .boot = history->boot,
                .usage = journal_gpu_usage(history->pool, grant),
                .start = grant->start,
                .time = now,
            };
}

int method_report(struct exchange *exchange)
{
    struct broker *broker = exchange->broker;
    int64_t now = time(NULL), until = exchange->call.until;
    struct report report = {.since = max_of(exchange->call.since, 0),
                            .until = until > 0 ? min_of(until, now) : now};
    sd_id128_t boot = SD_ID128_NULL;
    char boot_text[SD_ID128_STRING_MAX];
    struct census census;

    (void)sd_id128_get_boot(&boot);
    struct history history = {.pool = broker->pool,
                              .reader = exchange->caller->uid,
                              .boot = sd_id128_to_string(boot, boot_text)};
    /* In this order, a grant that ends meanwhile is seen twice, and not missed. */
    int r = census_load(&broker->store, &census, &broker->error);
    if (r >= 0)
        r = read_journal(&history, &report, &broker->error);
    if (r < 0)
        return r;
    add_live_grants(&history, &census, now);
    report_sum(broker->pool, history.sightings, history.count, &report);
    report_write(&exchange->rows, &report);
    return 0;
}
