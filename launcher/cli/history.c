/* gres history */
#include <stdio.h>
#include <stdlib.h>

#include "launcher/cli/moment.h"
#include "launcher/cli/period.h"
#include "launcher/show/csv.h"
#include "launcher/show/json.h"
#include "launcher/state/history.h"
#include "pam_gres/base/quantity.h"

enum { OPTION_INDEX = OPTION_AFTER_PERIOD };

static void print_json(const struct history *history)
{
    json_t *object = json_object(), *grants = json_array();

    EACH (entry, history->entries, history->n_entries) {
        json_t *row = json_object();
        json_put(row, "id", json_text(entry->id));
        json_put(row, "name", json_text(entry->name));
        json_put(row, "user", json_text(entry->user));
        json_put(row, "uid", json_integer(entry->uid));
        json_put(row, "gres", json_text(entry->gres));
        json_put(row, "gpus", json_ids(&entry->gpus));
        json_put(row, "start", json_integer(entry->start));
        json_put(row, "end", json_amount(entry->end));
        json_put(row, "state", json_text(history_state_names[entry->state]));
        json_put(row, "reason", json_text(entry->reason));
        json_put(row, "status",
                 entry->status ? json_integer(strtol(entry->status, NULL, 10)) : json_null());
        json_push(grants, row);
    }
    json_put(object, "since", json_integer(history->since));
    json_put(object, "until", json_integer(history->until));
    json_put(object, "journal_start", json_amount(history->begins));
    json_put(object, "grants", grants);
    json_put(object, "left_out", json_integer(history->left_out));
    json_print(object);
}

static const char *end_of(struct pool *pool, const struct history_entry *entry)
{
    return entry->end ? moment_format(pool, entry->end) : NULL;
}

static void print_csv(struct pool *pool, const struct history *history)
{
    struct text csv = {.pool = pool};

    CSV_ROW(&csv, "id", "user", "gres", "start", "end", "state", "status", "reason");
    EACH (entry, history->entries, history->n_entries)
        CSV_ROW(&csv, entry->name, entry->user, entry->gres, moment_format(pool, entry->start),
                end_of(pool, entry), history_state_names[entry->state], entry->status,
                entry->reason);
    (void)fputs(text_get(&csv), stdout);
    period_warn_of_beginning(pool, history->since, history->begins);
}

static void print_text(struct pool *pool, const struct history *history)
{
    struct table table = {
        .headings = {"ID", "USER", "GRES", "START", "END", ">HELD", ">EXIT", "WHY IT ENDED"}};
    struct screen screen = screen_open(pool);

    screen_line(&screen, BOLD, "%s from %s to %s", geteuid() == 0 ? "Grants" : "Your grants",
                moment_format(pool, history->since), moment_format(pool, history->until));
    screen_end_line(&screen);
    EACH (entry, history->entries, history->n_entries) {
        struct cell *cell = table_add_row(pool, &table);
        bool live = entry->state == HISTORY_LIVE;
        int64_t end = live ? time(NULL) : entry->end;
        cell++->text = entry->name;
        cell++->text = entry->user;
        cell++->text = entry->gres;
        cell++->text = moment_format(pool, entry->start);
        *cell++ =
            live ? (struct cell){"still held", GREEN} : (struct cell){end_of(pool, entry), PLAIN};
        cell++->text = end ? format_duration(pool, max_of(end - entry->start, 0)) : NULL;
        cell++->text = entry->status;
        cell->text = entry->reason;
    }
    screen_add_table(&screen, &table);
    if (!history->n_entries)
        screen_line(&screen, PLAIN, "None.");
    period_note_beginning(&screen, history->since, history->begins);
    screen_print(&screen);
}

static bool is_own_name(struct cli *cli, const char *user)
{
    struct account account;

    return account_by_name(cli->pool, user, &account, &cli->error) >= 0 && account.uid == geteuid();
}

/* The history has the name that the directory gave, which may be a longer one than is typed. */
static const char *name_on_record(struct cli *cli, const char *user)
{
    struct account account;

    return user && account_by_name(cli->pool, user, &account, &cli->error) >= 0 ? account.name
                                                                                : user;
}

static int run_history(struct cli *cli)
{
    struct period period = {.default_days = 7};
    struct idset gpus = {0};
    const char *user = NULL;
    struct history history;
    struct record rows;
    struct reply reply;

    for (int option; (option = period_option(cli, &period)) >= 0;) {
        if (!*optarg)
            cli_usage(cli, "an option has an empty value");
        if (option == 'u')
            user = optarg;
        else if (idset_parse(optarg, &gpus, &cli->error) < 0)
            cli_usage(cli, "--index: %s", cli->error.text);
    }
    struct call call = period_call(cli, &period);
    if (user && geteuid() != 0 && !is_own_name(cli, user)) {
        cli_say("only root can see the history of other users");
        return EXIT_REFUSED;
    }
    call.user = geteuid() == 0 ? name_on_record(cli, user) : NULL;
    call.request.indexes = gpus;
    if (cli_call(cli, "History", &call, &reply, &rows) < 0 ||
        history_read(&rows, &history, &cli->error) < 0)
        return cli_fail(cli);

    if (cli->json)
        print_json(&history);
    else
        (period.csv ? print_csv : print_text)(cli->pool, &history);
    if (history.left_out)
        cli_say("these are the newest %d of %d; for older ones, give --until", HISTORY_LIMIT,
                HISTORY_LIMIT + history.left_out);
    return 0;
}

const struct command history_command = {
    .name = "history",
    .summary = "list who held what and when, and why it ended",
    .help =
        "Usage: gres history [--user USER] [--index LIST] [--since TIME] [--until TIME]\n"
        "                    [--csv | --json]\n\n"
        "Lists the jobs and leases that this node had in the period. You see your own,\n"
        "and root sees everyone's.\n\n"
        "  -u, --user USER    only this user's\n"
        "  --index LIST       only those that held one of these GPUs, or shards or a share of it\n"
        "  -S, --since TIME   the start (default: 7 days before the end)\n" PERIOD_HELP "Example:\n"
        "  sudo gres history --index 2 --since yesterday\n",
    .letters = PERIOD_LETTERS "u:",
    .options = (const struct option[]){PERIOD_OPTIONS,
                                       {"user", required_argument, NULL, 'u'},
                                       {"index", required_argument, NULL, OPTION_INDEX},
                                       {0}},
    .reports = true,
    .run = run_history,
};
