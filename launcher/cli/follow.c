/* gres logs and gres wait */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "launcher/cli/changes.h"
#include "launcher/cli/runs.h"
#include "launcher/state/id_ranges.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

enum { OPTION_LAST = OPTION_FIRST };

/* Prints what is new in the log, up to the offset `end`. */
static int copy_log(struct cli *cli, const char *path, off_t *done, off_t end)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    char buffer[1 << 16];
    ssize_t size = 0;

    while (fd >= 0 &&
           (size = pread(fd, buffer, (size_t)min_of(sizeof(buffer), end - *done), *done)) > 0 &&
           fwrite(buffer, (size_t)size, 1, stdout) == 1)
        *done += size;
    if (fd < 0 || size < 0)
        return fail_errno(&cli->error, "cannot read %s", path);
    return fflush(stdout) == 0 && !size ? 0 : fail(&cli->error, EIO, "cannot write the output");
}

/* Returns once the run has neither a ticket nor a lease. `log` may be NULL. */
static int await_records(struct cli *cli, const struct run *run, const char *log, off_t *done)
{
    const char *id = run->ticket.id;

    for (;;) {
        FATAL_POOL(pool);
        struct store store = {&pool, STATE_DIRECTORY};
        const char *ticket = ticket_path(&store, id),
                   *lease = store_user_path(&store, run->ticket.uid, "grant.", id);
        /* The lease is written before the ticket goes. That of a run that yields stays. */
        bool waits = access(ticket, F_OK) == 0, may_run = !waits || run->ticket.request.yields;
        bool lacks_log = log && may_run && access(log, F_OK) < 0;
        AUTO_FD int watch = changes_watch(ARGV(waits ? ticket : lease, may_run ? log : NULL));
        int r = log ? copy_log(cli, log, done, INT64_MAX) : 0;
        if (r < 0 && r != -ENOENT)
            return r;
        if (access(waits ? ticket : lease, F_OK) == 0)
            (void)changes_await(watch, lacks_log ? monotonic_usec() + USEC_PER_SEC / 4 : 0, NULL);
        else if (!waits)
            return 0;
    }
}

static int compare_runs(const void *a, const void *b)
{
    return compare_numbers(lease_number(((const struct run *)a)->ticket.id),
                           lease_number(((const struct run *)b)->ticket.id));
}

/* Asks again about those that have not ended. Returns how many still have not. */
static int renew(struct cli *cli, const struct runs *runs)
{
    struct id_range span = {INT64_MAX, 0};
    struct runs fresh = {0};
    int open = 0;

    EACH (run, runs->at, runs->n) {
        int64_t number = lease_number(run->ticket.id);
        if (!run->end)
            span = (struct id_range){min_of(span.first, number), max_of(span.last, number)};
    }
    int r = span.last
                ? runs_fetch(cli, &(struct call){.id = id_range_format(cli->pool, span)}, &fresh)
                : 0;
    EACH (run, runs->at, r < 0 ? 0 : runs->n) {
        const struct run *now = run->end || !fresh.n
                                    ? NULL
                                    : bsearch(run, fresh.at, fresh.n, sizeof(*run), compare_runs);
        *run = now ? *now : *run;
        open += !run->end;
    }
    return r < 0 ? r : open;
}

/* `log` is for a single run. */
static int await_runs(struct cli *cli, const struct runs *runs, const char *log, off_t *done)
{
    for (int round = 0;; round++) {
        int r = 0;
        EACH (run, runs->at, runs->n)
            if (r >= 0 && (log || !run->end))
                r = await_records(cli, run, log, done);
        /* The store may be out of reach for a while, and the outcome is worth the wait. */
        if (r >= 0 && (r = renew(cli, runs)) == -EREMOTEIO &&
            ends_with(cli->error.text, RETRY_ADVICE)) {
            if (!round)
                cli_say("waiting for the outcome of run %s: %s", runs->at->ticket.id,
                        cli->error.text);
            r = 1;
        }
        if (r <= 0)
            return r;
        /* One may also be on its way back into the queue. */
        (void)sleep((unsigned)min_of(round, 10));
    }
}

/* `last` is the bytes to print of what is there now, or 0 for all. */
static int print_log(struct cli *cli, struct run *run, bool follows, int64_t last)
{
    const char *id = run->ticket.id, *log = run_log(cli->pool, run);
    struct stat status;

    /* Its user could make the path any file, and the text would reach root's terminal. */
    if (run->ticket.uid != getuid()) {
        cli_say("run %s is %s's; gres show %s names its log", id, run->ticket.user, id);
        return EXIT_REFUSED;
    }
    off_t done = last && stat(log, &status) == 0 ? max_of(status.st_size - last, 0) : 0;
    if (follows && !run->start && !run->end)
        cli_say("run %s %s", id, run_describe_state(cli->pool, run));
    int r = follows ? await_runs(cli, &(struct runs){run, 1}, log, &done) : 0;
    if (r >= 0 && (run->start || run->restarts))
        r = copy_log(cli, log, &done, last && !follows ? done + last : INT64_MAX);
    bool has_failed = r < 0 && (r != -ENOENT || run->end);
    if (has_failed)
        cli_say("%s", cli->error.text);
    cli_say("run %s %s", id, run_describe_state(cli->pool, run));
    return has_failed ? EXIT_REFUSED : 0;
}

static int logs(struct cli *cli)
{
    bool follows = false;
    struct runs runs;
    int64_t last = 0;
    int status = 0;

    for (int option; (option = cli_option(cli)) >= 0;) {
        follows |= option == 'f';
        /* A bare number would be MiB here, and is lines or bytes to other programs. */
        if (option == OPTION_LAST && (parse_number(optarg, INT64_MAX, &last) ||
                                      parse_size(optarg, &last, &cli->error) < 0 || !last))
            cli_usage(cli, "--last takes a size with its unit, such as 64K, not '%.60s'", optarg);
    }
    if (runs_fetch(cli, &(struct call){.id = ids_of_arguments(cli)}, &runs) < 0)
        return cli_fail(cli);
    EACH (run, runs.at, runs.n) {
        if (runs.n > 1 && !follows && !run->start && !run->end && !run->restarts)
            continue;
        if (runs.n > 1)
            printf("%s==> %s <==\n", run == runs.at ? "" : "\n", run->ticket.id);
        status |= print_log(cli, run, follows, last);
    }
    return status;
}

static int wait_for_runs(struct cli *cli)
{
    struct call call = {0};
    struct runs runs;
    int result = 0, held = 0;

    while (cli_option(cli) == 'a')
        call.all = true;
    call.id = ids_of_arguments(cli);
    if (call.all && call.id)
        cli_usage(cli, "give ids or --all, and not both");
    /* All are looked up first, so that a mistyped id does not show only in the morning. */
    if (runs_fetch(cli, &call, &runs) < 0)
        return cli_fail(cli);
    EACH (run, runs.at, runs.n)
        if (run_state_of(run) == RUN_HELD && !held++)
            cli_say("run %s is held; this waits until it has been unheld and has ended",
                    run->ticket.id);
    if (await_runs(cli, &runs, NULL, NULL) < 0)
        return cli_fail(cli);

    EACH (run, runs.at, runs.n) {
        int status = run->has_status ? run->status : EXIT_LAUNCHER;
        if (run_state_of(run) != RUN_SUCCEEDED)
            cli_say("run %s %s", run->ticket.id, run_describe_state(cli->pool, run));
        result = result ? result : status;
    }
    return result;
}

const struct command logs_command = {
    .name = "logs",
    .summary = "print the output of a submitted run",
    .help = "Usage: gres logs [-f] [--last=SIZE] [ID...]\n\n"
            "Prints the log of a run of yours, by default the newest, and then how it stands.\n"
            "Of several runs or a range, it prints one log after the other.\n\n"
            "  -f, --follow   go on until the run has ended\n"
            "  --last=SIZE    begin this far before the end, as in 64K\n\n"
            "Example:\n  gres logs -f L12\n",
    .letters = "f",
    .options = (const struct option[]){{"follow", no_argument, NULL, 'f'},
                                       {"last", required_argument, NULL, OPTION_LAST},
                                       {0}},
    .run = logs,
};

const struct command wait_command = {
    .name = "wait",
    .summary = "wait for submitted runs, and exit with their status",
    .help =
        "Usage: gres wait [ID... | --all]\n\n"
        "Waits until these runs of yours have ended, by default the newest. The exit status is\n"
        "that of the first that failed; 125 if it has none, as after a cancellation or a "
        "reboot.\n\n"
        "  -a, --all   all that wait or run now, with the rest of their arrays\n\n"
        "Example:\n  gres wait $(gres submit -G1 ./train) && ./evaluate\n",
    .letters = "a",
    .options = (const struct option[]){{"all", no_argument, NULL, 'a'}, {0}},
    .launches = true,
    .run = wait_for_runs,
};
