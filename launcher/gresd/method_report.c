/* The Report and History methods, from the grants in the journal and those that are live. */
#include <stdlib.h>
#include <systemd/sd-journal.h>

#include "launcher/gresd/methods.h"
#include "launcher/state/all_records.h"
#include "launcher/state/gpu_hours.h"
#include "launcher/state/history.h"
#include "launcher/state/lasting.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/grant/journal.h"

#define AUTO_JOURNAL CLEANUP(sd_journal_closep)

struct reading {
    struct pool *pool;
    uid_t reader;
    const char *boot;
    struct sighting *sightings;
    size_t count;
};

const char *journal_field(struct pool *pool, sd_journal *journal, const char *name)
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

static void add_entry(struct reading *reading, sd_journal *journal)
{
    FATAL_POOL(scratch);
    struct pool *pool = reading->pool;
    struct sighting sighting = {
        .kind = streq(journal_field(&scratch, journal, "GRES_EVENT"), "end") ? SEEN_ENDED
                                                                             : SEEN_GRANTED,
        .user = journal_field(pool, journal, "GRES_USER"),
        .id = journal_field(pool, journal, "GRES_GRANT"),
        .boot = journal_field(pool, journal, "_BOOT_ID"),
        .usage = or_else(journal_field(pool, journal, "GRES_USAGE"), ""),
        .time = entry_time(journal),
        .name = journal_field(pool, journal, "GRES_NAME"),
        .list = journal_field(pool, journal, "GRES_LIST"),
        .reason = journal_field(pool, journal, "GRES_REASON"),
        .status = journal_field(pool, journal, "GRES_STATUS"),
    };
    int64_t uid;

    if (!sighting.user || !sighting.id || !sighting.boot ||
        !parse_number(journal_field(&scratch, journal, "GRES_UID"), UINT32_MAX, &uid) ||
        !parse_number(journal_field(&scratch, journal, "GRES_START"), INT64_MAX, &sighting.start) ||
        !sighting.start)
        return;
    sighting.uid = (uid_t)uid;
    sighting.order = (int64_t)reading->count;
    *PUSH(pool, reading->sightings, reading->count) = sighting;
}

static int add_entries(struct reading *reading, sd_journal *journal)
{
    /* Anyone can send such fields, but journald has _UID from the kernel. */
    const char *matches[] = {"_UID=0", "GRES_EVENT=grant", "GRES_EVENT=end",
                             pool_printf(reading->pool, "GRES_UID=%u", reading->reader)};
    int r = 0;

    for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(matches) - (reading->reader == 0); i++)
        r = sd_journal_add_match(journal, matches[i], 0);
    while (r >= 0 && (r = sd_journal_next(journal)) > 0)
        add_entry(reading, journal);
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

static void find_boot_ends(struct reading *reading, sd_journal *journal)
{
    const struct sighting *before = NULL;

    EACH (sighting, reading->sightings, reading->count) {
        if (before && streq(before->boot, sighting->boot))
            sighting->boot_end = before->boot_end;
        else if (!streq(sighting->boot, reading->boot))
            sighting->boot_end = end_of_boot(reading->pool, journal, sighting->boot);
        before = sighting;
    }
}

static int read_journal(struct reading *reading, int64_t *ret_start, struct error *error)
{
    AUTO_JOURNAL sd_journal *journal = NULL;
    uint64_t oldest = 0;

    int r = sd_journal_open(&journal, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM);
    if (r >= 0)
        r = sd_journal_get_cutoff_realtime_usec(journal, &oldest, NULL);
    if (r == 0)
        return fail(error, ENODATA, "the journal is empty; see Storage= in journald.conf");
    if (r >= 0)
        r = add_entries(reading, journal);
    if (r < 0)
        return fail_result(error, r, "cannot read the journal");
    find_boot_ends(reading, journal);
    *ret_start = (int64_t)oldest / USEC_PER_SEC;
    return 0;
}

static void add_live_grants(struct reading *reading, const struct all_records *records, int64_t now)
{
    EACH_GRANT (grant, records)
        if (grant->start && (reading->reader == 0 || reading->reader == grant->uid))
            *PUSH(reading->pool, reading->sightings, reading->count) = (struct sighting){
                .kind = SEEN_LIVE,
                .uid = grant->uid,
                .user = grant->user,
                .id = grant->id,
                .boot = reading->boot,
                .usage = journal_gpu_usage(reading->pool, grant),
                .start = grant->start,
                .time = now,
                .order = INT64_MAX,
                .name = grant->name,
                .list = grant_describe_gres(reading->pool, grant),
            };
}

/* Also settles the call's period. */
static int read_sightings(struct exchange *exchange, struct reading *ret,
                          int64_t *ret_journal_start)
{
    struct view *view = exchange->view;
    struct call *call = &exchange->call;
    int64_t now = time(NULL);
    struct all_records records;

    call->since = max_of(call->since, 0);
    call->until = call->until > 0 ? min_of(call->until, now) : now;
    *ret = (struct reading){
        .pool = view->pool, .reader = exchange->caller->uid, .boot = boot_id(view->pool)};
    /* In this order, a grant that ends meanwhile is seen twice, and not missed. */
    int r = all_records_load(&view->store, &records, &view->error);
    if (r >= 0)
        r = read_journal(ret, ret_journal_start, &view->error);
    if (r >= 0)
        add_live_grants(ret, &records, now);
    return r;
}

int method_report(struct exchange *exchange)
{
    struct report report = {0};
    struct reading reading;

    int r = read_sightings(exchange, &reading, &report.journal_start);
    if (r < 0)
        return r;
    report.since = exchange->call.since;
    report.until = exchange->call.until;
    report_sum(reading.pool, reading.sightings, reading.count, &report);
    report_write(&exchange->rows, &report);
    return 0;
}

/* The journal lacks the runs that never started, and after a power cut its last minutes. */
static void add_closed_runs(struct view *view, struct reading *reading, int64_t since)
{
    struct strv users = names_in(view->pool, "%s", lasting_path(view, "ended")), known = {0};
    struct run run;
    int64_t uid;

    EACH (sighting, reading->sightings, reading->count)
        if (sighting->kind != SEEN_GRANTED || sighting->boot_end)
            strv_add(view->pool, &known, sighting->id);
    strv_sort(&known);
    EACH_STRING (user, users) {
        if (!parse_number(*user, UINT32_MAX, &uid) ||
            (reading->reader != 0 && reading->reader != uid))
            continue;
        struct strv ids = runs_closed(view, (uid_t)uid);
        EACH_STRING (id, ids)
            if (!strv_sorted_has(&known, *id) && run_load(view, (uid_t)uid, *id, &run) >= 0 &&
                run.end >= since)
                *PUSH(view->pool, reading->sightings, reading->count) = (struct sighting){
                    .kind = SEEN_ENDED,
                    .uid = run.ticket.uid,
                    .user = run.ticket.user,
                    .id = *id,
                    .boot = or_else(run.boot, ""),
                    .start = run.start ? run.start : run.end,
                    .time = run.end,
                    .order = INT64_MAX,
                    .list = or_else(run.gres, "never started"),
                    .reason = run.reason,
                    .status = run.has_status ? pool_printf(view->pool, "%d", run.status) : NULL};
    }
}

int method_history(struct exchange *exchange)
{
    const struct call *call = &exchange->call;
    struct history history = {0};
    struct reading reading;

    int r = read_sightings(exchange, &reading, &history.journal_start);
    if (r < 0)
        return r;
    add_closed_runs(exchange->view, &reading, call->since);
    history.since = call->since;
    history.until = call->until;
    history_select(reading.pool, spans_of(reading.pool, reading.sightings, reading.count),
                   call->user, &call->request.indexes, &history);
    history_write(&exchange->rows, &history);
    return 0;
}
