/* gres history */
#include <stdio.h>
#include <stdlib.h>

#include "launcher/cli/period.h"
#include "launcher/show/csv.h"
#include "launcher/show/json.h"
#include "launcher/state/history.h"
#include "launcher/util/moment.h"
#include "pam_gres/base/quantity.h"

enum { OPTION_INDEX = OPTION_AFTER_PERIOD, OPTION_FAILED };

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
        json_put(row, "command", json_text(entry->command));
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

    CSV_ROW(&csv, "id", "user", "gres", "start", "end", "state", "status", "reason", "command");
    EACH (entry, history->entries, history->n_entries)
        CSV_ROW(&csv, entry->name, entry->user, entry->gres, moment_format(pool, entry->start),
                end_of(pool, entry), history_state_names[entry->state], entry->status,
                entry->reason, entry->command);
    (void)fputs(text_get(&csv), stdout);
    period_warn_of_beginning(pool, history->since, history->begins);
}

/* What the line has already is left out, to make room for the command. */
static const char *brief_end(struct pool *pool, const struct history_entry *entry)
{
    const char *end = end_of(pool, entry), *clock = end ? strchr(end, ' ') : NULL;

    return clock && strncmp(end, moment_format(pool, entry->start), (size_t)(clock - end)) == 0
               ? clock + 1
               : end;
}

static const char *brief_reason(const struct history_entry *entry)
{
    const char *status =
        after_prefix(or_else(entry->reason, ""), "its command exited with status ");

    return status && streq(status, entry->status) ? NULL : entry->reason;
}

static void print_text(struct pool *pool, const struct history *history, bool only_failed)
{
    static const char *const titles[2][2] = {{"Your grants", "Grants"},
                                             {"Your failed runs", "Failed runs"}};
    struct table table = {.headings = {"ID", "USER", "GRES", "START", "END", ">HELD", ">EXIT",
                                       "WHY IT ENDED", "COMMAND"}};
    struct screen screen = screen_open(pool);

    screen_line(&screen, BOLD, "%s from %s to %s", titles[only_failed][geteuid() == 0],
                moment_format(pool, history->since), moment_format(pool, history->until));
    screen_end_line(&screen);
    EACH (entry, history->entries, history->n_entries) {
        struct cell *cell = table_add_row(pool, &table);
        bool live = entry->state == HISTORY_LIVE;
        int64_t end = live ? time(NULL) : entry->end;
        cell++->text = entry->name;
        cell++->text = geteuid() == 0 ? entry->user : NULL;
        cell++->text = entry->gres;
        cell++->text = moment_format(pool, entry->start);
        *cell++ = live ? (struct cell){"still held", GREEN}
                       : (struct cell){brief_end(pool, entry), PLAIN};
        cell++->text = end ? format_duration(pool, max_of(end - entry->start, 0)) : NULL;
        cell++->text = entry->status;
        cell++->text = brief_reason(entry);
        cell->text = entry->command;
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
    bool only_failed = false;
    struct history history;
    struct record rows;
    struct reply reply;

    for (int option; (option = period_option(cli, &period)) >= 0;) {
        if (option == OPTION_FAILED)
            only_failed = true;
        else if (!*optarg)
            cli_usage(cli, "an option has an empty value");
        else if (option == 'u')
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
    call.failed = only_failed;
    if (cli_call(cli, "History", &call, &reply, &rows) < 0 ||
        history_read(&rows, &history, &cli->error) < 0)
        return cli_fail(cli);

    if (cli->json)
        print_json(&history);
    else if (period.csv)
        print_csv(cli->pool, &history);
    else
        print_text(cli->pool, &history, only_failed);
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
        "                    [--failed] [--csv | --json]\n\n"
        "Lists the jobs and leases that this node had in the period, with their commands.\n"
        "You see your own, and root sees everyone's.\n\n"
        "  --failed           only the submitted runs that went wrong\n"
        "  -u, --user USER    only this user's\n"
        "  --index LIST       only those that held one of these GPUs, or shards or a share of it\n"
        "  -S, --since TIME   the start (default: 7 days before the end)\n" PERIOD_HELP "Example:\n"
        "  sudo gres history --index 2 --since yesterday\n",
    .letters = PERIOD_LETTERS "u:",
    .options = (const struct option[]){PERIOD_OPTIONS,
                                       {"user", required_argument, NULL, 'u'},
                                       {"index", required_argument, NULL, OPTION_INDEX},
                                       {"failed", no_argument, NULL, OPTION_FAILED},
                                       {0}},
    .reports = true,
    .run = run_history,
};
