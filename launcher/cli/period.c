#include "launcher/cli/period.h"

#include "launcher/util/moment.h"

int period_option(struct cli *cli, struct period *period)
{
    for (;;) {
        int option = cli_option(cli);
        if (option == OPTION_CSV)
            period->csv = true;
        else if (option == OPTION_MONTH)
            period->month = optarg;
        else if (option == 'S' || option == 'U')
            *(option == 'S' ? &period->since : &period->until) = optarg;
        else
            return option;
    }
}

struct call period_call(struct cli *cli, const struct period *period)
{
    int64_t now = time(NULL), until = now;

    cli_expect_arguments(cli, 0, 0);
    if (period->csv && cli->json)
        cli_usage(cli, "--csv does not go with --json");
    if (period->until && moment_parse(period->until, now, PAST, &until, &cli->error) < 0)
        cli_usage(cli, "%s", cli->error.text);

    int64_t since = min_of(until, now) - (int64_t)period->default_days * 24 * 3600;
    if (period->since && moment_parse(period->since, now, PAST, &since, &cli->error) < 0)
        cli_usage(cli, "%s", cli->error.text);
    if (period->month && (period->since || period->until))
        cli_usage(cli, "give --month, or --since and --until, and not both");
    if (period->month && month_parse(period->month, now, &since, &until, &cli->error) < 0)
        cli_usage(cli, "%s", cli->error.text);
    if (period->month && since > now)
        cli_usage(cli, "the month '%.60s' has not begun", period->month);
    if (since > min_of(until, now) || until <= 0)
        cli_usage(cli,
                  "the period is empty: --since must be before --until, and not in the future");
    /* Without an end gresd takes its own "now", which no grant has started after. */
    return (struct call){.since = since, .until = until < now ? until : 0};
}

#define BEGINNING "history begins at %s; grants that ended before are missing"

void period_warn_of_beginning(struct pool *pool, int64_t since, int64_t begins)
{
    if (begins > since)
        cli_say("the " BEGINNING, moment_format(pool, begins));
}

void period_note_beginning(struct screen *screen, int64_t since, int64_t begins)
{
    if (begins > since)
        screen_line(screen, DIM, "The " BEGINNING ".", moment_format(screen->text.pool, begins));
}
