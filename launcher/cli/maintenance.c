#include "launcher/cli/maintenance.h"

#include "launcher/calendar/calendar.h"
#include "launcher/util/fatal_pool.h"
#include "launcher/util/moment.h"

#define MOST_NAMED 6

void maintenance_remind(struct cli *cli)
{
    struct file notice;

    if (file_read(cli->pool, STATE_DIRECTORY "/" MAINTENANCE_NOTICE, &notice, &(struct error){0}) >=
        0)
        cli_say("%s", or_else(after_prefix(
                                  pool_strndup(cli->pool, notice.data, strcspn(notice.data, "\n")),
                                  "gres: "),
                              "?"));
}

static const char *name_leases(struct pool *pool, const struct all_records *records)
{
    struct strv names = {0};

    EACH_GRANT (lease, records) {
        /* A login that got no GPU for the maintenance has a lease of nothing. */
        if (!lease->n_gres && !lease->memory && idset_empty(&lease->cpus) && !lease->within)
            continue;
        strv_add(pool, &names,
                 names.n == MOST_NAMED
                     ? "and others"
                     : pool_printf(pool, "%s of %s (%s)", lease->id, lease->user,
                                   lease->end      ? pool_printf(pool, "until %s",
                                                                 moment_format(pool, lease->end))
                                   : lease->yields ? "it yields"
                                                   : "no limit"));
        names.n = (size_t)min_of((int64_t)names.n, MOST_NAMED + 1);
    }
    return names.n ? strv_join(pool, &names, ", ") : NULL;
}

/* Returns 1 while there is something to wait for, which `shown` then names. */
static int look(struct cli *cli, struct error *shown)
{
    FATAL_POOL(pool);
    struct view view = {
        .pool = &pool, .store = {&pool, STATE_DIRECTORY}, .lasting = LASTING_DIRECTORY};
    struct all_records records;
    struct calendar calendar;
    struct error line;

    int r = calendar_load(&view, &calendar, &cli->error);
    int64_t at = calendar.maintenance.at;
    bool has_begun = at <= time(NULL);
    if (r < 0 || (r = all_records_load(&view.store, &records, &cli->error)) < 0)
        return r;
    if (!at)
        return fail(&cli->error, ECANCELED, "gres resume --all has ended the maintenance");

    const char *leases = name_leases(&pool, &records);
    if (has_begun && !leases)
        return 0;
    error_set(&line, "waiting for %s", has_begun ? leases : moment_format_zoned(&pool, at));
    if (!streq(line.text, shown->text))
        cli_say("%s", line.text);
    *shown = line;
    return 1;
}

int maintenance_await(struct cli *cli)
{
    struct error shown = {0};
    int r;

    /* The bus allows each user only so many connections. */
    cli->bus = sd_bus_close_unref(cli->bus);
    while ((r = look(cli, &shown)) > 0)
        (void)sleep(1);
    return r;
}
