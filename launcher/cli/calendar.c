/* gres calendar */
#include <stdio.h>

#include "launcher/cli/cli.h"
#include "launcher/show/agenda_export.h"
#include "launcher/show/agenda_text.h"
#include "launcher/util/moment.h"
#include "pam_gres/base/quantity.h"

#define FEWEST_DAYS 3
#define MOST_USUAL_DAYS 15
#define MOST_DAYS 366

enum { OPTION_ICS = OPTION_FIRST };

/* Enough to have the last booking and the maintenance. */
static int days_needed(const struct calendar *calendar, int64_t now)
{
    int64_t last = calendar->maintenance.at + 1;
    int days = FEWEST_DAYS;

    EACH (booking, calendar->bookings, calendar->n_bookings)
        last = max_of(last, booking->end);
    while (days < MOST_USUAL_DAYS && moment_hour(now, days, 0) < last)
        days += FEWEST_DAYS;
    return days;
}

static int show(struct cli *cli, int days, bool ics)
{
    struct all_records records;
    struct calendar calendar;
    struct view view;

    int r = cli_load_node(cli, &view);
    if (r >= 0 && !has_leases(view.node.source))
        return fail(&cli->error, EPERM,
                    "%s hands out the GRES of %s, so it has no calendar; see gres status",
                    scheduler_info(view.node.source)->title, view.node.name);
    /* In this order, a booking that begins meanwhile is seen twice, and not missed. */
    if (r < 0 || (r = calendar_load(&view, &calendar, &cli->error)) < 0 ||
        (r = all_records_load(&view.store, &records, &cli->error)) < 0)
        return r;
    EACH_GRANT (lease, &records)
        if (KIND(lease)->outlasts_reboot && calendar_find(&calendar, lease->id))
            calendar_remove(&calendar, calendar_find(&calendar, lease->id));

    int64_t now = time(NULL);
    struct timetable timetable = timetable_of(&view, &records, &calendar, outages_find(&view), now);
    int drawn = days ? days : days_needed(&calendar, now);
    int64_t until = moment_hour(now, drawn, 0);
    /* The chart has a limit, but no booking is left out unasked. */
    EACH (booking, calendar.bookings, days ? 0 : calendar.n_bookings)
        until = max_of(until, booking->end);
    struct agenda agenda = agenda_of(&timetable, &calendar,
                                     days ? until : max_of(until, calendar.maintenance.at + 86400));
    struct screen screen = screen_open(cli->pool);
    if (cli->json)
        json_print(agenda_json(&agenda));
    else if (ics)
        (void)fputs(agenda_ics(&agenda), stdout);
    else
        agenda_draw(&screen, &agenda, drawn, getuid());
    screen_print(&screen);
    return 0;
}

static int run_calendar(struct cli *cli)
{
    int64_t days = 0;
    bool ics = false;

    for (int option; (option = cli_option(cli)) >= 0;) {
        ics |= option == OPTION_ICS;
        if (option == 'd' && (!parse_number(optarg, MOST_DAYS, &days) || !days))
            cli_usage(cli, "--days takes 1 to %d, not '%.60s'", MOST_DAYS, optarg);
    }
    cli_expect_arguments(cli, 0, 0);
    if (ics && cli->json)
        cli_usage(cli, "--ics does not go with --json");
    return show(cli, (int)days, ics) < 0 ? cli_fail(cli) : 0;
}

const struct command calendar_command = {
    .name = "calendar",
    .summary = "show who has what when, and the gaps to book",
    .help =
        "Usage: gres calendar [--days N] [--json | --ics]\n\n"
        "Draws the coming days by the hour, and lists the leases, the bookings, the maintenance\n"
        "and the gaps. A booking is drawn on the GPUs that are planned for it, and may get\n"
        "others of its type. gres reserve makes one.\n\n"
        "  -d, --days N   so many days from today on (default: up to the last booking)\n"
        "  --json         print JSON\n"
        "  --ics          print iCalendar, for a calendar program\n\n"
        "Example:\n  gres calendar --days 7\n",
    .letters = "d:",
    .options = (const struct option[]){{"days", required_argument, NULL, 'd'},
                                       {"ics", no_argument, NULL, OPTION_ICS},
                                       {0}},
    .reports = true,
    .run = run_calendar,
};
