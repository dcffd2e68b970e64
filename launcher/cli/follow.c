/* gres logs and gres wait */
#include <fcntl.h>
#include <stdio.h>

#include "launcher/cli/changes.h"
#include "launcher/cli/launch.h"
#include "launcher/cli/request.h"
#include "launcher/state/stalls.h"
#include "launcher/util/fatal_pool.h"

static int describe_run(struct cli *cli, const char *id, struct run *ret)
{
    struct record rows;
    struct reply reply;

    int r = cli_call(cli, "Run", &(struct call){.id = id}, &reply, &rows);
    /* The bus allows each user only so many connections. */
    cli->bus = sd_bus_close_unref(cli->bus);
    return r < 0 ? r : run_read(&rows, ret, &cli->error);
}

/* Prints what is new in the log. One that is not there yet has nothing. */
static int copy_log(struct cli *cli, const char *path, off_t *done)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    char buffer[1 << 16];
    ssize_t size = 0;

    while (fd >= 0 && (size = pread(fd, buffer, sizeof(buffer), *done)) > 0 &&
           fwrite(buffer, (size_t)size, 1, stdout) == 1)
        *done += size;
    if (fd < 0 || size < 0)
        return fail_errno(&cli->error, "cannot read %s", path);
    return fflush(stdout) == 0 && !size ? 0 : fail(&cli->error, EIO, "cannot write the output");
}

/* Returns once the run has neither a ticket nor a lease. `log` may be NULL. */
static int await_records(struct cli *cli, const char *id, const char *log, off_t *done)
{
    for (;;) {
        FATAL_POOL(pool);
        struct store store = {&pool, STATE_DIRECTORY};
        const char *ticket = ticket_path(&store, id),
                   *lease = store_user_path(&store, getuid(), "grant.", id);
        /* The lease is written before the ticket goes. */
        bool waits = access(ticket, F_OK) == 0, lacks_log = log && !waits && access(log, F_OK) < 0;
        AUTO_FD int watch = changes_watch(waits ? ARGV(ticket) : ARGV(lease, log));
        int r = log ? copy_log(cli, log, done) : 0;
        if (r < 0 && r != -ENOENT)
            return r;
        if (access(waits ? ticket : lease, F_OK) == 0)
            (void)changes_await(watch, lacks_log ? monotonic_usec() + USEC_PER_SEC / 4 : 0, NULL);
        else if (!waits)
            return 0;
    }
}

static int await_run(struct cli *cli, struct run *run, const char *log, off_t *done)
{
    const char *id = run->ticket.id;

    for (int round = 0;; round++) {
        int r = await_records(cli, id, log, done);
        /* The store may be out of reach for a while, and the outcome is worth the wait. */
        if (r >= 0 && !run->end && (r = describe_run(cli, id, run)) == -EREMOTEIO &&
            ends_with(cli->error.text, RETRY_ADVICE)) {
            if (!round)
                cli_say("waiting for the outcome of run %s: %s", id, cli->error.text);
            r = 0;
        }
        if (r < 0 || run->end)
            return r;
        /* It may also be on its way back into the queue. */
        (void)sleep((unsigned)min_of(round, 10));
    }
}

static const char *describe_state(struct pool *pool, const struct run *run)
{
    struct store store = {pool, STATE_DIRECTORY};
    struct ticket ticket;

    if (run->end)
        return pool_printf(pool, "%s: %s", run->start ? "has ended" : "never started",
                           or_else(run->reason, "it is over"));
    if (run->start)
        return "is running";
    if (ticket_load(&store, run->ticket.id, &ticket, &(struct error){0}) < 0)
        ticket = run->ticket;
    struct stalls stalls = stalls_list(&store);
    (void)stalls_explain(&store, &stalls, &ticket);
    return pool_printf(pool, "waits for %s", ticket_describe_wait(pool, &ticket, time(NULL)));
}

static int logs(struct cli *cli)
{
    bool follows = false;
    struct run run;
    off_t done = 0;

    while (cli_option(cli) == 'f')
        follows = true;
    cli_expect_arguments(cli, 0, 1);
    if (describe_run(cli, id_argument(cli, cli->argv[optind]), &run) < 0)
        return cli_fail(cli);

    const char *id = run.ticket.id, *log = log_path(cli->pool, run.log, id);
    if (follows && !run.start && !run.end)
        cli_say("run %s %s", id, describe_state(cli->pool, &run));
    int r = follows ? await_run(cli, &run, log, &done) : 0;
    if (r >= 0 && run.start)
        r = copy_log(cli, log, &done);
    if (r < 0 && (r != -ENOENT || run.end))
        cli_say("%s", cli->error.text);
    cli_say("run %s %s", id, describe_state(cli->pool, &run));
    return r < 0 && (r != -ENOENT || run.end) ? EXIT_REFUSED : 0;
}

static int wait_for_runs(struct cli *cli)
{
    struct run *runs = NULL;
    size_t count = 0;
    int result = 0;

    (void)cli_option(cli);
    /* All are looked up first, so that a mistyped id does not show only in the morning. */
    do {
        if (describe_run(cli, id_argument(cli, cli->argv[optind]), PUSH(cli->pool, runs, count)) <
            0)
            return cli_fail(cli);
    } while (++optind < cli->argc);

    EACH (run, runs, count) {
        if (await_run(cli, run, NULL, NULL) < 0)
            return cli_fail(cli);
        int status = run->has_status ? run->status : EXIT_LAUNCHER;
        if (status || !after_prefix(run->reason, "its command"))
            cli_say("run %s %s", run->ticket.id, describe_state(cli->pool, run));
        result = result ? result : status;
    }
    return result;
}

const struct command logs_command = {
    .name = "logs",
    .summary = "print the output of a submitted run",
    .help = "Usage: gres logs [-f] [ID]\n\n"
            "Prints the log of a run of yours, by default the newest, and then how it stands.\n\n"
            "  -f, --follow   go on until the run has ended\n\n"
            "Example:\n  gres logs -f L12\n",
    .letters = "f",
    .options = (const struct option[]){{"follow", no_argument, NULL, 'f'}, {0}},
    .run = logs,
};

const struct command wait_command = {
    .name = "wait",
    .summary = "wait for submitted runs, and exit with their status",
    .help =
        "Usage: gres wait [ID...]\n\n"
        "Waits until these runs of yours have ended, by default the newest. The exit status is\n"
        "that of the first that failed; 125 if it has none, as after a cancellation or a "
        "reboot.\n\n"
        "Example:\n  gres wait $(gres submit -G1 ./train) && ./evaluate\n",
    .launches = true,
    .run = wait_for_runs,
};
